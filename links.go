package canvass

import (
	"errors"
	"fmt"
	"time"

	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/snapshot"
)

const (
	maxRequestBytes = 256 << 10
	// streamSilence is how long a stream may make no progress. It allows for the
	// other end having to copy and compress a large database first.
	streamSilence = 10 * time.Minute
	// requestSilence is how long a stream may take to say what it is for.
	requestSilence = 10 * time.Second
)

// links hands what arrives on the mesh to the cluster that it is for.
type links struct{ node *Node }

func (h links) LinkUp(link *mesh.Link) {
	for _, c := range h.node.Clusters() {
		c.greet(link)
	}
	h.node.finder.wake()
}

func (h links) LinkDown(link *mesh.Link) {
	for _, c := range h.node.Clusters() {
		c.part(link)
	}
	h.node.finder.wake()
}

func (h links) Frame(link *mesh.Link, raw []byte) {
	var f pb.Frame
	if err := f.UnmarshalVTUnsafe(raw); err != nil {
		link.Close("malformed message: " + err.Error())
		return
	}
	c := h.node.clusterByID(f.Cluster)
	switch {
	case c != nil:
		c.receive(link, &f)
	case f.Sync.GetHello():
		refuse(link, &f, h.node.Name()+" is not in this cluster: it is still joining, has left, or was recovered into a new one", false)
	}
}

func refuse(link *mesh.Link, f *pb.Frame, why string, removed bool) {
	sendFrame(link, &pb.Frame{Cluster: f.Cluster, From: f.To, To: f.From, Refusal: why, Removed: removed})
}

func sendFrame(link *mesh.Link, f *pb.Frame) {
	raw, err := f.MarshalVT()
	if err != nil {
		link.Close("cannot encode a message: " + err.Error())
		return
	}
	link.Send(raw)
}

func (h links) Stream(link *mesh.Link, stream mesh.Stream) {
	defer stream.Close()
	var req pb.Request
	if err := pb.Read(patient{stream, requestSilence}, &req, maxRequestBytes); err != nil {
		return
	}
	out := patient{stream, streamSilence}
	var err error
	switch {
	case req.Join != nil:
		err = pb.Write(out, h.node.admit(link, req.Join))
	case req.Snapshot != nil:
		if c := h.node.clusterByID(req.Snapshot.Claim.GetCluster()); c != nil {
			err = c.serveSnapshot(link, out, req.Snapshot)
		} else {
			err = snapshot.Refuse(out, fmt.Errorf("%s is not in this cluster", h.node.Name()))
		}
	default:
		err = errors.New("unknown request; the other node may be of a newer release")
	}
	if err != nil {
		h.node.log.Debug("request failed", "from", link.Remote(), "error", err)
	}
}

// SetLinkFilter closes and refuses links with the members, by name, that allow
// denies, as if they were out of range. Call it again whenever allow would
// answer differently. Nil allows all.
func (n *Node) SetLinkFilter(allow func(member string) bool) {
	if allow == nil {
		n.mesh.SetFilter(nil)
		return
	}
	n.mesh.SetFilter(func(key mesh.Key) bool {
		for _, c := range n.Clusters() {
			if m := c.roster().ByKey(key[:]); m != nil {
				return allow(m.Name)
			}
		}
		return true
	})
}

// patient is a stream that gives up only after a spell with no progress.
type patient struct {
	mesh.Stream
	silence time.Duration
}

func (p patient) Read(b []byte) (int, error) {
	_ = p.SetDeadline(time.Now().Add(p.silence))
	return p.Stream.Read(b)
}

func (p patient) Write(b []byte) (int, error) {
	_ = p.SetDeadline(time.Now().Add(p.silence))
	return p.Stream.Write(b)
}
