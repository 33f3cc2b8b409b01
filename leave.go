package canvass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

// handOverPatience is how long a leaver waits for another member to have its removal.
const handOverPatience = 3 * time.Second

// Departure is what Leave set aside.
type Departure struct {
	// Dir is where the node's copy now is.
	Dir string `json:"dir"`
	// Pending counts the node's own undecided transactions in that copy, which it
	// will never resubmit. Only a member that had stopped leaves any.
	Pending int `json:"pending"`
}

// Leave takes this node off a cluster's roster, and moves its copy to retired/
// in the data folder. It needs a majority in reach, unless the node has stopped
// being a member already or is the only one. The last voter and the last admin
// cannot leave others behind.
func (n *Node) Leave(ctx context.Context, name string) (Departure, error) {
	ctx, cancel := n.bound(ctx)
	defer cancel()
	n.entering.Lock()
	defer n.entering.Unlock()
	if n.ctx.Err() != nil {
		return Departure{}, ErrClosed
	}
	c, err := n.Cluster(name)
	if err != nil {
		return Departure{}, err
	}
	if err := c.resign(ctx); err != nil {
		return Departure{}, fmt.Errorf("leaving %s: %w", c.Name(), err)
	}
	left := Departure{Pending: c.Status().PendingOwn, Dir: n.folder.Retired(c.entry)}
	if left.Pending > 0 {
		c.log.Warn("leaving with undecided work, which stays in the retired copy", "transactions", left.Pending, "dir", left.Dir)
	}
	list := slices.DeleteFunc(n.Clusters(), func(other *Cluster) bool { return other == c })
	if err := n.folder.Update(func(m *folder.Manifest) { m.Clusters = entriesOf(list) }); err != nil {
		return Departure{}, err
	}
	n.setClusters(list)
	n.retire(c)
	return left, nil
}

// resign takes this member off the roster, if anyone else is on it.
func (c *Cluster) resign(ctx context.Context) error {
	switch halt := c.halt(); {
	case halt.GetCause() == pb.Halt_REMOVED:
		c.handOver(ctx)
		return nil
	case halt != nil || len(c.roster().Members()) == 1:
		return nil
	}
	change := &pb.RosterChange{Kind: pb.RosterChange_REMOVE, Member: &pb.Member{Number: c.entry.Number}}
	_, err := c.changeRoster(ctx, change, true)
	// Another member's word may stop this one before it has the decision itself.
	if err != nil && (!errors.Is(err, ErrPending) || c.halt().GetCause() != pb.Halt_REMOVED) {
		return err
	}
	if !c.handOver(ctx) {
		return errorOf(ErrUnavailable, "this node is off the roster, but no other member has heard, and they may be unable "+
			"to decide anything until one does; keep it running until it has met one, then leave again")
	}
	return nil
}

// handOver reports whether the decision that removed this node soon reaches
// another member, which may be unable to decide that round without it.
func (c *Cluster) handOver(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, handOverPatience)
	defer cancel()
	for {
		flushed := c.driver.Signals.Flushed.Next()
		c.sessions.mu.Lock()
		known := len(c.sessions.dismissed) > 0
		c.sessions.mu.Unlock()
		c.driver.Inspect(func(r *replica.Replica) {
			for _, m := range r.Roster().Members() {
				round, _ := r.Seen(m.Number)
				known = known || round >= r.Decided()
			}
		})
		if known || c.await(ctx, flushed) != nil {
			return known
		}
	}
}
