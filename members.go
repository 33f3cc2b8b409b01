package canvass

import (
	"context"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

// Remove takes a member off the roster. Its transactions that come later in the
// commit order are rejected, and its invitations are revoked. Like Promote and
// Demote it is stored even when cut off, and returns as Submit does.
func (c *Cluster) Remove(ctx context.Context, member string) (*Txn, error) {
	return c.changeMember(ctx, pb.RosterChange_REMOVE, member)
}

// Promote makes a member a voter. The light server leaves it one.
func (c *Cluster) Promote(ctx context.Context, member string) (*Txn, error) {
	return c.changeMember(ctx, pb.RosterChange_PROMOTE, member)
}

// Demote takes a member's vote. The light server does not give it back.
func (c *Cluster) Demote(ctx context.Context, member string) (*Txn, error) {
	return c.changeMember(ctx, pb.RosterChange_DEMOTE, member)
}

func (c *Cluster) member(name string) (*pb.Member, error) {
	r := c.roster()
	if m := r.ByName(name); m != nil {
		return m, nil
	}
	var names []string
	for _, m := range r.Members() {
		names = append(names, m.Name)
	}
	return nil, errorOf(ErrNotFound, "%s has no member named %q, only %s", c.Name(), name, joinNames(names, "and"))
}

func (c *Cluster) changeMember(ctx context.Context, kind pb.RosterChange_Kind, name string) (*Txn, error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	return c.changeRoster(ctx, &pb.RosterChange{Kind: kind, Member: &pb.Member{Number: m.Number}}, false)
}

func (c *Cluster) changeRoster(ctx context.Context, change *pb.RosterChange, needMajority bool) (*Txn, error) {
	r := c.roster()
	if err := r.Allows(c.entry.Number, change); err != nil {
		return nil, &kindError{ErrForbidden, err}
	}
	// The top priority puts a removal ahead of what a stolen device wrote meanwhile.
	draft := lane.Draft{Priority: MaxPriority, Roster: change}
	txn := &Txn{Origin: c.node.Name(), Time: time.Now(), Priority: MaxPriority, Note: r.Describe(change)}
	return c.submitDraft(ctx, draft, txn, needMajority)
}

// Sync returns nil once every member's earlier writes are decided here, or a
// *SyncError that names the members not heard from when ctx ends.
func (c *Cluster) Sync(ctx context.Context) error {
	// A member that has decided the barrier has reported its lane since Sync began.
	barrier, err := c.driver.Barrier(false)
	if err != nil {
		return public(err)
	}
	var round uint64
	heads := map[uint32]uint64{}
	for {
		select {
		case <-barrier.Done:
			if round = barrier.Round; barrier.Outcome == nil {
				return c.abandoned(barrier)
			}
		default:
		}
		missing := c.unsynced(round, heads)
		switch {
		case round > 0 && len(missing) == 0:
			return nil
		case c.ctx.Err() != nil:
			return ErrClosed
		case !sleep(ctx, 10*time.Millisecond):
			return &SyncError{Missing: missing}
		}
	}
}

// unsynced names the members whose writes from before a round may not be applied
// here. heads remembers where each one's lane ended when it was first seen past it.
func (c *Cluster) unsynced(round uint64, heads map[uint32]uint64) (missing []string) {
	var away []string
	c.driver.Inspect(func(r *replica.Replica) {
		for _, m := range r.Roster().Members() {
			if _, known := heads[m.Number]; !known && round > 0 {
				if seen, head := r.Seen(m.Number); seen >= round {
					heads[m.Number] = head
				}
			}
			if head, known := heads[m.Number]; m.Number != r.Self() && (!known || c.state.Head(m.Number) < head) {
				missing = append(missing, m.Name)
			}
			if !r.InReach(m.Number) {
				away = append(away, m.Name)
			}
		}
	})
	// Until the barrier is decided nobody can be past it, and those out of reach are why.
	if round == 0 && len(away) > 0 {
		return away
	}
	return missing
}
