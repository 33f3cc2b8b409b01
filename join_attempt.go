package canvass

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/invite"
	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/snapshot"
)

// joinAttempt asks members in turn until one admits this node and gives it a snapshot.
type joinAttempt struct {
	node       *Node
	invitation *invite.Invitation
	entry      folder.Cluster
	// mayBeAdmitted is set once a roster may have this node's key.
	mayBeAdmitted bool
}

// errFinal marks a refusal that asking again will not change.
type errFinal struct{ error }

func (e errFinal) Unwrap() error { return e.error }

func (a *joinAttempt) run(ctx context.Context) (snapshot.Fetched, error) {
	deadline, received := time.Now().Add(joinPatience), int64(0)
	for {
		links, why := a.dial(ctx)
		refusals := 0
		for _, link := range links {
			got, err := a.through(ctx, link)
			if _, final := errors.AsType[errFinal](err); err == nil || final {
				return got, err
			}
			// One member that does not know the invitation may just be behind.
			if why = err; errors.Is(err, ErrInvalid) {
				refusals++
			}
		}
		if size := a.received(); size > received {
			deadline, received = time.Now().Add(joinPatience), size
		}
		if ctx.Err() != nil {
			return snapshot.Fetched{}, errors.Join(context.Cause(ctx), why)
		}
		if refusals > 0 && refusals == len(links) || time.Now().After(deadline) {
			return snapshot.Fetched{}, why
		}
		sleep(ctx, 300*time.Millisecond)
	}
}

// received is how much of a snapshot has arrived.
func (a *joinAttempt) received() (size int64) {
	if a.entry.Dir == "" {
		return 0
	}
	files, _ := os.ReadDir(a.node.folder.Paths(a.entry).Snapshots)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

// dial links with whichever members answer soon: those that the invitation
// names, the configured peers, and any that discovery finds.
func (a *joinAttempt) dial(ctx context.Context) ([]*mesh.Link, error) {
	n := a.node
	contacts := slices.Clone(a.invitation.Contacts)
	for _, addr := range n.cfg.Peers {
		contacts = append(contacts, &pb.Contact{Key: make([]byte, len(mesh.Key{})), Addrs: []string{addr}})
	}
	links, err := n.connectAll(ctx, contacts)
	if len(links) == 0 && n.finder.lan != nil {
		contacts = nil
		peers, _ := n.finder.lan.Browse(ctx)
		for _, p := range peers {
			named := slices.ContainsFunc(a.invitation.Contacts, func(c *pb.Contact) bool { return bytes.Equal(c.Key, p.Key[:]) })
			for _, c := range p.Clusters {
				named = named || bytes.Equal(c.ID[:], a.entry.ID)
			}
			if named {
				contacts = append(contacts, &pb.Contact{Key: p.Key[:], Addrs: p.Addrs})
			}
		}
		links, _ = n.connectAll(ctx, contacts)
	}
	if len(links) == 0 {
		return nil, errorOf(ErrUnavailable, "no member answered (%w); check that one is running and in reach, or name one with --peer", err)
	}
	return links, nil
}

// connectAll dials contacts at once. After the first answer the rest get only a moment.
func (n *Node) connectAll(ctx context.Context, contacts []*pb.Contact) ([]*mesh.Link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	links, errs, done := make([]*mesh.Link, len(contacts)), make([]error, len(contacts)), make(chan int)
	for i, contact := range contacts {
		go func() {
			links[i], errs[i] = n.mesh.Connect(ctx, mesh.Key(contact.Key), contact.Addrs)
			done <- i
		}()
	}
	for range contacts {
		if i := <-done; errs[i] == nil {
			defer time.AfterFunc(200*time.Millisecond, cancel).Stop()
		}
	}
	links = slices.DeleteFunc(links, func(l *mesh.Link) bool { return l == nil })
	if len(errs) == 0 {
		return links, errors.New("the invitation names no address")
	}
	return links, errs[0]
}

// through asks one member for admission, and then for a snapshot.
func (a *joinAttempt) through(ctx context.Context, link *mesh.Link) (snapshot.Fetched, error) {
	n := a.node
	defer n.hold(link)()
	wasAdmitted := a.mayBeAdmitted
	a.mayBeAdmitted = true
	reply, err := a.ask(ctx, link)
	if err != nil {
		return snapshot.Fetched{}, errorOf(ErrUnavailable, "asking the member at %s: %w", link.Remote(), err)
	}
	member := link.Key()
	proven := a.invitation.Proven(n.publicKey(), member[:], reply.Proof)
	if reply.Final || !proven {
		a.mayBeAdmitted = wasAdmitted
	}
	switch {
	case reply.Final && proven:
		return snapshot.Fetched{}, errFinal{errorOf(ErrInvalid, "%s", reply.Error)}
	case reply.Final:
		return snapshot.Fetched{}, errorOf(ErrInvalid, "the node at %s says: %q", link.Remote(), reply.Error)
	case !proven:
		return snapshot.Fetched{}, errorOf(ErrInvalid, "the node at %s is not a member", link.Remote())
	case reply.Error != "":
		return snapshot.Fetched{}, errorOf(ErrUnavailable, "the member at %s cannot admit it: %s", link.Remote(), reply.Error)
	}

	link.Trust()
	a.entry.Number, a.entry.Dir, a.entry.Chain = reply.Number, folder.DirName(a.entry.ID, reply.Number), nil
	for _, admission := range reply.Chain {
		raw, err := admission.MarshalVT()
		if err != nil {
			return snapshot.Fetched{}, err
		}
		a.entry.Chain = append(a.entry.Chain, raw)
	}
	// A member that is behind may take a removed membership for a present one.
	if old := n.clusterByID(a.entry.ID); old != nil && reply.Number <= old.entry.Number {
		return snapshot.Fetched{}, errorOf(ErrUnavailable, "the member at %s has not heard yet that this node was removed", link.Remote())
	}
	paths := n.folder.Paths(a.entry)
	if err := paths.Prepare(); err != nil {
		return snapshot.Fetched{}, errFinal{err}
	}
	claim := &pb.Claim{Cluster: a.entry.ID, Number: reply.Number, Chain: reply.Chain}
	return n.fetchSnapshot(ctx, link, paths.Snapshots, claim, reply.Round)
}

func (a *joinAttempt) ask(ctx context.Context, link *mesh.Link) (*pb.JoinReply, error) {
	n := a.node
	stream, err := link.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	talk := patient{stream, askPatience + 2*time.Second}
	err = pb.Write(talk, &pb.Request{Join: &pb.JoinRequest{
		Cluster: a.entry.ID, Invitation: a.invitation.ID(), Signature: a.invitation.Sign(n.publicKey()),
		Name: n.Name(), Rank: int32(n.cfg.Rank), Addrs: n.addrs(),
	}})
	if err != nil {
		return nil, err
	}
	reply := &pb.JoinReply{}
	return reply, pb.Read(talk, reply, maxRequestBytes)
}
