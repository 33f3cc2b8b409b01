package canvass

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/snapshot"
)

// hold keeps the finder from closing a link until release is called.
func (n *Node) hold(link *mesh.Link) (release func()) {
	token := new(int)
	n.held.Store(token, link)
	return func() { n.held.Delete(token) }
}

func (n *Node) busy(link *mesh.Link) (busy bool) {
	n.held.Range(func(_, held any) bool {
		busy = held == link
		return !busy
	})
	return busy
}

func (c *Cluster) serveSnapshot(link *mesh.Link, w io.Writer, req *pb.SnapshotRequest) error {
	if err := errors.Join(c.verify(link, req.Claim.GetNumber(), req.Claim.GetChain()), c.driver.Readable()); err != nil {
		return errors.Join(err, snapshot.Refuse(w, err))
	}
	link.Trust()
	defer c.node.hold(link)()
	return c.shelf.Serve(c.ctx, w, req)
}

// fetchSnapshot takes one over a link, going on from what dir has of it.
func (n *Node) fetchSnapshot(ctx context.Context, link *mesh.Link, dir string, claim *pb.Claim, least uint64) (snapshot.Fetched, error) {
	defer n.hold(link)()
	stream, err := link.Open(ctx)
	if err != nil {
		return snapshot.Fetched{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	return snapshot.Fetch(ctx, patient{stream, streamSilence}, dir, claim, least)
}

// repair copies a snapshot whenever this member is too far behind to catch up
// by rounds, or its database is wrong.
func (c *Cluster) repair() {
	const retry, tidy = 500 * time.Millisecond, 30 * time.Second
	var last string
	for attempt := 0; ; {
		ailing, wait := c.driver.Signals.Ailing.Next(), tidy
		if need, ok := c.driver.Need(); ok {
			ailing, wait = nil, retry
			switch err := c.copySnapshot(need, attempt); {
			case err == nil:
				wait = rest
			case err.Error() != last && c.ctx.Err() == nil:
				last = err.Error()
				c.log.Warn("cannot copy a snapshot yet", "error", err)
				fallthrough
			default:
				attempt++
			}
		}
		select {
		case <-c.ctx.Done():
			return
		case <-ailing:
		case <-time.After(wait):
			c.shelf.Tidy()
		}
	}
}

func (c *Cluster) copySnapshot(need driver.Need, attempt int) error {
	if need.Repair {
		c.shelf.Clear()
	}
	sources := slices.DeleteFunc(c.sessions.all(), func(s *session) bool { return !slices.Contains(need.From, s.member) })
	if len(sources) == 0 {
		return errors.New("no member that has one is linked")
	}
	// Keeping to one source lets a broken transfer resume; a run of failures moves on.
	slices.SortFunc(sources, func(a, b *session) int { return int(a.member) - int(b.member) })
	source := sources[attempt/3%len(sources)]
	got, err := c.node.fetchSnapshot(c.ctx, source.link, c.paths.Snapshots, c.claim, need.Least)
	if err != nil {
		return err
	}
	return c.driver.Install(got.Base, got.Path)
}
