package replica

import (
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// basePatience is how long a member in reach may stay silent, beyond what the
// links' delay explains, before others stop waiting for it.
const basePatience = 20 * time.Millisecond

// pacing decides when a voter takes a step that the rules allow. None of it
// bears on safety. Except for the random wait, all of it only saves work.
type pacing struct {
	// first is the last winner, which dispatches first if contended.
	first     uint32
	contended bool
	// streak counts the rounds in a row that it has won with only its own writes.
	streak int
	// deferring runs while a dispatch is left to another voter, and holding
	// while an ack of none is put off.
	deferring, holding timer
	// suspects are in reach, but stayed silent when something was due from them.
	suspects set
	// carriedIn is set while a file's meeting is being acted on.
	carriedIn bool
}

// timer is a deadline that belongs to one ballot, or one awaited voter.
type timer struct {
	running bool
	key     uint32
	since   time.Duration
	at      time.Duration
}

// won notes the winner of the open round.
func (r *Replica) won(home uint32, cut lane.Cut) {
	p := &r.pacing
	p.contended = len(cut) > 1 || len(r.open.agents) > 1
	if p.streak++; home != p.first || p.contended || len(cut) == 0 || cut[0].Lane != home {
		p.streak = 0
	}
	p.first = home
}

// bystander reports whether nothing waits on what a peer learns of this round.
// That is so while one voter does all the writing, and has enough voters linked
// to it to commit by their first replies. The peer then gets each decision with
// the next agent, which saves it a message and a disk write.
func (r *Replica) bystander(p *peer) bool {
	// On a slow link the wait would show, should the peer be the next to write.
	const streak, slowLink = 3, basePatience / 2
	home := r.pacing.first
	if r.pacing.streak < streak || p.number == home || p.delay > slowLink ||
		home != r.cfg.Self && !r.hearsDirectly(p, home) || len(r.open.agents) > 1 ||
		slices.ContainsFunc(r.log.PendingLanes(), func(n uint32) bool { return n != home }) {
		return false
	}
	voters, replies := r.roster.Voters(), 0
	for _, v := range voters {
		if v == home || r.awaited(v) && slices.Contains(r.reach.adverts.get(home).GetLinks(), v) {
			replies++
		}
	}
	// Where two are a majority, the first reply holds an ack.
	return replies >= hvu.FastQuorum(len(voters)) || replies >= 2 && hvu.Majority(len(voters)) == 2
}

// patience is how long to wait for a member in reach.
func (r *Replica) patience() time.Duration {
	var delay time.Duration
	for _, p := range r.peers {
		if p.live() && (delay == 0 || slices.Contains(r.roster.Voters(), p.number)) {
			delay = max(delay, p.delay)
		}
	}
	return basePatience + 2*delay*time.Duration(r.reach.depth)
}

// awaited reports whether a member is worth waiting for.
func (r *Replica) awaited(member uint32) bool {
	return r.InReach(member) && !r.pacing.suspects.has(member)
}

func (r *Replica) suspect(member uint32) {
	if member != r.cfg.Self && !r.pacing.suspects.has(member) {
		r.pacing.suspects.add(member)
		r.feeds.stale = true
	}
}

// heardFrom clears a suspicion.
func (r *Replica) heardFrom(member uint32) {
	if r.pacing.suspects.has(member) {
		r.pacing.suspects.remove(member)
		r.feeds.stale = true
	}
}

// catchingUp reports whether this voter should take in more before it acts: a
// linked member has decided the open round, or no meeting has yet handed over
// its transactions, without which priority would see only one side's work.
func (r *Replica) catchingUp() bool {
	if r.pacing.carriedIn || len(r.roster.Voters()) == 1 && len(r.peers) == 0 {
		return false
	}
	linked, settled := false, false
	for _, p := range r.peers {
		if !p.live() {
			continue
		}
		if p.decided > r.Decided() {
			return true
		}
		linked, settled = true, r.settled(p) || settled
	}
	return linked && !settled && len(r.roster.Voters()) > 1
}

// shouldDispatch reports whether a voter that may dispatch does so now.
func (r *Replica) shouldDispatch() bool {
	if len(r.roster.Voters()) == 1 || r.pacing.carriedIn {
		return true
	}
	// Alone, it would spend its vote before it had seen anyone else's work.
	if !slices.ContainsFunc(r.peers, (*peer).live) {
		return false
	}
	// An agent in the lock table has a lower ceiling, or rule 1 would not allow this.
	if len(r.open.agents) > 0 {
		return true
	}
	lanes := r.log.PendingLanes()
	arriving := r.early.arriving(r.open.number)
	if !r.pacing.contended && !arriving && len(lanes) == 1 && lanes[0] == r.cfg.Self {
		return true
	}
	// Two agents split the vote and cost a ballot, so one voter goes first.
	t, patience := &r.pacing.deferring, r.patience()
	for {
		first := r.firstDispatcher()
		if first == r.cfg.Self && !arriving {
			return true
		}
		if !t.running {
			*t = timer{running: true, since: r.now.Mono}
		}
		if t.key != first {
			t.key, t.at = first, r.now.Mono+patience
		}
		if r.due(t.since + 2*patience) {
			return true
		}
		if !r.due(t.at) {
			return false
		}
		if first == r.cfg.Self {
			return true
		}
		r.suspect(first)
	}
}

// DispatchesFirst reports whether the next round most likely starts here.
func (r *Replica) DispatchesFirst() bool { return r.pacing.first == r.cfg.Self }

// firstDispatcher is the last winner or, failing that, the lowest voter worth waiting for.
func (r *Replica) firstDispatcher() uint32 {
	voters := r.roster.Voters()
	if slices.Contains(voters, r.pacing.first) && r.awaited(r.pacing.first) {
		return r.pacing.first
	}
	return voters[slices.IndexFunc(voters, r.awaited)]
}

// shouldAckNone reports whether a voter that sees no winner has waited enough.
func (r *Replica) shouldAckNone(ballot uint32) bool {
	t := &r.pacing.holding
	if ballot == 0 {
		late := slices.DeleteFunc(slices.Clone(r.open.Voters()), func(v uint32) bool {
			return r.open.Marked(false, 0, v) || !r.awaited(v)
		})
		if !t.running {
			*t = timer{running: true, at: r.now.Mono + r.patience()}
		}
		if len(late) > 0 && !r.due(t.at) {
			return false
		}
		for _, v := range late {
			r.suspect(v)
		}
		return true
	}

	// Termination needs this wait to be random, and to grow.
	if r.Majority() {
		if !t.running || t.key != ballot {
			span := int64(r.patience()) * int64(ballot)
			*t = timer{running: true, key: ballot, at: r.now.Mono + time.Duration(r.cfg.Rand.Int64N(span))}
		}
		return r.due(t.at)
	}
	// A timer randomises nothing between meetings that are hours apart.
	if r.open.wait.GetBallot() != ballot {
		r.setWait(ballot, r.cfg.Rand.Uint32N(ballot+1))
	}
	return r.open.wait.Meetings == 0
}

func (r *Replica) setWait(ballot, meetings uint32) {
	r.open.wait = &pb.Wait{Round: r.open.number, Ballot: ballot, Meetings: meetings}
	r.write().Wait = r.open.wait
}

// countMeeting is called as a link opens or a file is taken in.
func (r *Replica) countMeeting() {
	if w := r.open.wait; w.GetMeetings() > 0 {
		r.setWait(w.Ballot, w.Meetings-1)
	}
}
