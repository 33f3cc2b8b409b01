package replica

import (
	"time"

	"github.com/canvassdb/canvass/internal/bully"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

const (
	maxCallHops   = 64
	maxCallsQueue = 4096
	// lostAfter is how long a voter may go unheard of before it is swapped out.
	lostAfter = 24 * time.Hour
	// reviewEvery is the most often that the light server looks at the voters.
	reviewEvery = 100 * time.Millisecond
)

// duty is the light server's care of the voters.
type duty struct {
	// act is this member's last roster transaction. It makes one at a time.
	act uint64
	// caughtUp is the round that a member must have decided to be promoted.
	caughtUp uint64
	// behind is set while a member in reach has not, so that news of it prompts a review.
	behind   bool
	reach    uint64
	reviewAt time.Duration
}

// LightServer returns the member that holds the role, as far as is known here, or 0.
func (r *Replica) LightServer() uint32 {
	if r.halt != nil {
		return 0
	}
	return r.election.Holder()
}

// elect runs the election's timers and routes its messages.
func (r *Replica) elect() {
	if at, ok := r.election.Deadline(); ok && at <= r.now.Mono {
		r.election.Tick(r.now.Mono)
	}
	for _, s := range r.election.Drain() {
		r.route(&pb.Call{From: r.cfg.Self, To: s.To, Payload: s.Message.Encode()})
	}
	if at, ok := r.election.Deadline(); ok {
		r.wake = min(r.wake, at)
	}
}

func (r *Replica) takeCall(c *pb.Call) {
	r.updateReach()
	if c.GetTo() != r.cfg.Self {
		r.route(&pb.Call{From: c.GetFrom(), To: c.GetTo(), Hops: c.GetHops() + 1, Payload: c.GetPayload()})
		return
	}
	if m, err := bully.Decode(c.Payload); err == nil {
		r.election.Receive(r.now.Mono, c.From, m)
	}
}

func (r *Replica) route(c *pb.Call) {
	if p := r.peer(r.reach.hop.get(c.To)); p != nil && c.Hops < maxCallHops && len(p.calls) < maxCallsQueue {
		p.calls = append(p.calls, c)
	}
}

// onDuty reports whether this member is the light server, and free to act.
func (r *Replica) onDuty() bool {
	return r.LightServer() == r.cfg.Self && r.Majority() && r.log.Committed(r.cfg.Self) >= r.duty.act
}

// remindDuty asks for another Flush if the rounds of this one have left the voters to be reviewed.
func (r *Replica) remindDuty() {
	if !r.onDuty() {
		return
	}
	if r.duty.reach != r.reach.version {
		r.duty.reviewAt = r.now.Mono
	}
	r.wake = min(r.wake, max(r.duty.reviewAt, r.now.Mono))
}

// keepVoters is the light server's work on the roster. Its act is an ordinary
// transaction that names the version it expects, so a stale one is rejected.
func (r *Replica) keepVoters() {
	d := &r.duty
	if !r.onDuty() {
		return
	}
	if d.reach != r.reach.version {
		d.reach, d.caughtUp, d.reviewAt = r.reach.version, r.Decided(), r.now.Mono
	}
	if !r.due(d.reviewAt) {
		return
	}
	d.behind = false
	voters, ok := r.roster.PlanVoters(func(member uint32) roster.Standing {
		switch s := r.sighting(member); {
		case r.InReach(member) && s.round >= d.caughtUp:
			return roster.Ready
		case r.InReach(member):
			d.behind = true
		case s.time == 0:
			// The day of a member that nobody has a sighting of starts now.
			r.sightings.of.at(member).time = r.now.Wall / 1000
		case r.now.Wall/1000-s.time >= int64(lostAfter/time.Second):
			return roster.Lost
		}
		return roster.Away
	})
	switch {
	case ok:
		change := &pb.RosterChange{Kind: pb.RosterChange_VOTERS, Voters: voters, Expect: r.roster.Version()}
		if t, err := r.Submit(lane.Draft{Priority: lane.MaxPriority, Roster: change}); err == nil {
			d.act = t.Seq
		}
		d.reviewAt = r.now.Mono + reviewEvery
	case r.reach.voters < len(r.roster.Voters()):
		d.reviewAt = r.now.Mono + lostAfter/24
	default:
		d.reviewAt = never
	}
	r.wake = min(r.wake, d.reviewAt)
}
