package canvass

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/overlay"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

// session is one cluster's use of a link whose peer has been shown to be a
// member. Nothing of the cluster's goes over a link without one.
type session struct {
	link   *mesh.Link
	claim  *pb.Claim
	member uint32
	// chain is what showed that, if the roster did not have the member yet.
	chain []*pb.Admission
	// refusal is why the member will not talk, until it does.
	refusal atomic.Pointer[string]
}

func (s *session) RTT() time.Duration { return s.link.RTT() }

func (s *session) Send(m *pb.Sync) {
	f := &pb.Frame{Cluster: s.claim.Cluster, From: s.claim.Number, To: s.member, Sync: m}
	if m.Hello {
		f.Chain = s.claim.Chain
	}
	sendFrame(s.link, f)
}

// sessions is a cluster's open sessions. Its lock is taken before the driver's.
type sessions struct {
	mu     sync.Mutex
	byLink map[*mesh.Link]*session // nil unless the cluster is running
	// chosen is the members that the overlay wants links with.
	chosen []uint32
	// dismissed is the members that know that this node was removed.
	dismissed map[uint32]bool
}

func (s *sessions) open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byLink, s.dismissed = map[*mesh.Link]*session{}, map[uint32]bool{}
}

func (s *sessions) closeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byLink = nil
}

func (s *sessions) on(link *mesh.Link) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byLink[link]
}

func (s *sessions) all() []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.byLink))
}

// refusal returns a reason that a linked member gives not to talk, if any does.
func (s *sessions) refusal() (reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.byLink {
		if why := open.refusal.Load(); why != nil {
			reason = max(reason, *why)
		}
	}
	return reason
}

// greet opens a session on a link if the roster knows its key, and there is none.
func (c *Cluster) greet(link *mesh.Link) {
	if c.sessions.on(link) != nil {
		return
	}
	key := link.Key()
	if m := c.roster().ByKey(key[:]); m != nil && !m.Removed {
		c.meet(link, m.Number, nil)
	}
}

// meet opens a session with a member, unless this node has links enough.
func (c *Cluster) meet(link *mesh.Link, member uint32, chain []*pb.Admission) *session {
	s := &c.sessions
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.byLink[link]
	switch {
	case old != nil && old.member == member:
		return old
	// A link that has ended may have had its LinkDown already.
	case s.byLink == nil || link.Err() != nil || s.dismissed[member] || c.halt().GetCause() == pb.Halt_FORKED:
		return nil
	case !overlay.Accept(len(s.byLink)) && !slices.Contains(s.chosen, member):
		return nil
	case old != nil:
		c.driver.LinkDown(old.member, old)
	}
	// The driver has one link for a member, so an earlier session would be deaf.
	maps.DeleteFunc(s.byLink, func(_ *mesh.Link, other *session) bool { return other.member == member })
	link.Trust()
	next := &session{link: link, claim: c.claim, member: member, chain: chain}
	s.byLink[link] = next
	c.driver.LinkUp(member, next)
	return next
}

func (c *Cluster) part(link *mesh.Link) {
	s := &c.sessions
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.byLink[link]; old != nil {
		delete(s.byLink, link)
		c.driver.LinkDown(old.member, old)
	}
}

// verify checks that a link's peer is the member that it claims to be.
func (c *Cluster) verify(link *mesh.Link, number uint32, chain []*pb.Admission) error {
	key := link.Key()
	return c.roster().Verify(c.entry.ID, key[:], number, chain)
}

// verifyDurably is verify by a roster that is on disk. Told that it was removed,
// a member stops for good, and a failed write may yet undo the roster in memory.
func (c *Cluster) verifyDurably(link *mesh.Link, f *pb.Frame) error {
	var now *roster.Roster
	err := c.driver.Settle(c.ctx, func(r *replica.Replica) error {
		now = r.Roster()
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s cannot talk just now: %w", c.node.Name(), err)
	}
	key := link.Key()
	return now.Verify(c.entry.ID, key[:], f.From, f.Chain)
}

func (c *Cluster) receive(link *mesh.Link, f *pb.Frame) {
	s := c.sessions.on(link)
	if f.Sync == nil {
		if s != nil && s.member == f.From && f.To == c.entry.Number {
			c.refused(s, f)
		}
		return
	}
	// A hello is checked even on an open session: its member may have been removed since.
	if s == nil || s.member != f.From || f.Sync.Hello {
		if err := c.verify(link, f.From, f.Chain); err != nil {
			if errors.Is(err, roster.ErrRemoved) {
				err = c.verifyDurably(link, f)
			}
			if removed := errors.Is(err, roster.ErrRemoved); removed || err != nil && f.Sync.Hello {
				c.log.Debug("refused a peer", "from", link.Remote(), "reason", err)
				refuse(link, f, err.Error(), removed)
			}
			return
		}
		if s = c.meet(link, f.From, f.Chain); s == nil {
			return
		}
		s.refusal.Store(nil)
	}
	// Otherwise it is meant for an earlier membership of this key.
	if f.To == c.entry.Number {
		if err := c.driver.Receive(s.member, f.Sync); err != nil {
			link.Close("malformed message: " + err.Error())
		}
	}
}

// refused acts on a member's word that it will not talk.
func (c *Cluster) refused(s *session, f *pb.Frame) {
	if !f.Removed {
		s.refusal.Store(new(strings.Clone(f.Refusal)))
		return
	}
	c.sessions.mu.Lock()
	c.sessions.dismissed[s.member] = true
	c.sessions.mu.Unlock()
	c.driver.Update(func(r *replica.Replica) { r.Dismiss(f.Refusal) })
	c.part(s.link)
	c.node.finder.wake()
}

// review brings the sessions into line with the roster.
func (c *Cluster) review(links []*mesh.Link) {
	for _, s := range c.sessions.all() {
		var gone bool
		c.driver.Inspect(func(r *replica.Replica) {
			// The replica lets go of a removed member once it has sent it the decision.
			gone = !r.Linked(s.member) && r.Roster().Member(s.member).GetRemoved() || r.Halted().GetCause() == pb.Halt_FORKED
		})
		// The roster may have overtaken a chain: the number went to another key, or the sponsor was removed first.
		if err := c.verify(s.link, s.member, s.chain); gone || err != nil && !errors.Is(err, roster.ErrRemoved) {
			c.part(s.link)
		}
	}
	for _, link := range links {
		c.greet(link)
	}
}
