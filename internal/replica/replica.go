// Package replica is one member's side of one cluster's protocol: it swaps
// lanes with the members that it meets, runs the rounds, works out the roster
// and elects the light server.
//
// It is pure. A driver tells it the time and what happened, then calls Flush
// and carries out the Effects: first the write, and only once that is on disk
// the sends. The node and the simulator are two such drivers.
package replica

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/canvassdb/canvass/internal/bully"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

// Config is what a replica is given for life.
type Config struct {
	// Self is this member's number.
	Self uint32
	// Rand draws the random waits and session names.
	Rand *rand.Rand
	// HistoryBytes bounds the decided rounds kept for absent members.
	HistoryBytes int64
	// OnePerAgent makes an agent carry a single transaction, as in the published
	// algorithm. It is there to be measured against.
	OnePerAgent bool
}

// Time is the driver's two clocks.
type Time struct {
	// Mono never goes back. It drives every timer.
	Mono time.Duration
	// Wall is Unix milliseconds, and may be wrong.
	Wall int64
}

// Effects is what a driver must do, in this order, before it carries out those
// of a later Flush. If the write fails, the replica must be restored from the journal.
type Effects struct {
	// Write, if not nil, goes to the journal.
	Write *pb.Batch
	// Sends leave once it is on disk. They share memory, so must not be changed.
	Sends []Send
	// Decided is the last round that may then be applied; see Rounds.
	Decided uint64
	// Digests are other members' reports, for the driver to compare with its own.
	Digests []Digest
}

// Send is a message for a linked member.
type Send struct {
	To      uint32
	Message *pb.Sync
}

// Digest is a member's digest after applying a round.
type Digest struct {
	Member uint32
	Round  uint64
	Digest []byte
}

// ErrHalted is returned for a write on a replica that has stopped itself.
var ErrHalted = errors.New("this member has stopped")

// Replica is the protocol state. It is for one goroutine at a time.
type Replica struct {
	cfg Config
	now Time

	log     *lane.Log
	roster  *roster.Roster
	history history
	open    openRound
	early   early
	halt    *pb.Halt

	peers     []*peer // in order of linking
	reach     reach
	feeds     feeds
	sightings sightings
	pacing    pacing
	election  *bully.Election
	duty      duty
	applied   Digest

	// moved is the lanes that grew since the last Flush.
	moved set
	out   Effects
	// wake is the earliest timer that the last Flush left running, or never.
	wake time.Duration
}

const never = time.Duration(1<<63 - 1)

// Advance sets the time of the events that follow.
func (r *Replica) Advance(now Time) { r.now = now }

// Submit appends a transaction to this member's lane. It is stored once the
// next Flush has been carried out.
func (r *Replica) Submit(d lane.Draft) (*lane.Txn, error) {
	if r.halt != nil {
		return nil, ErrHalted
	}
	t, err := r.log.Append(r.cfg.Self, r.now.Wall, d)
	if err != nil {
		return nil, err
	}
	r.took(t)
	return t, nil
}

// took notes a transaction that has entered the log.
func (r *Replica) took(t *lane.Txn) {
	w := r.write()
	w.Txns = append(w.Txns, t.Raw)
	r.moved.add(t.Lane)
}

// Applied gives the digest that this member reports to others.
func (r *Replica) Applied(round uint64, digest []byte) {
	r.applied = Digest{r.cfg.Self, round, digest}
}

// Flush acts on all that has happened since the last one.
func (r *Replica) Flush() Effects {
	r.wake = never
	if r.halt == nil {
		r.checkLinks()
		r.updateReach()
		r.elect()
		r.keepVoters()
		r.advanceRounds()
	}
	if r.halt == nil {
		r.updateReach()
		r.chooseFeeds()
		r.remindDuty()
	}
	r.sendAll()
	r.sealWrite()
	out := r.out
	out.Decided = r.Decided()
	r.out = Effects{}
	r.moved.clear()
	return out
}

// Deadline is when Flush must be called again even if nothing happens.
func (r *Replica) Deadline() (time.Duration, bool) { return r.wake, r.wake != never }

// due reports whether a time has come, and if not keeps a timer running for it.
func (r *Replica) due(at time.Duration) bool {
	if at <= r.now.Mono {
		return true
	}
	r.wake = min(r.wake, at)
	return false
}

func (r *Replica) write() *pb.Batch {
	if r.out.Write == nil {
		r.out.Write = &pb.Batch{}
	}
	return r.out.Write
}

// sealWrite tells the journal how far the batch reaches.
func (r *Replica) sealWrite() {
	w := r.out.Write
	if w == nil {
		return
	}
	w.Reach = &pb.Positions{}
	for _, n := range r.moved.list {
		w.Reach.Lanes = append(w.Reach.Lanes, n)
		w.Reach.Seqs = append(w.Reach.Seqs, r.log.Head(n).Seq)
	}
	w.ReachRound = r.Decided()
	if w.Ballots != nil || w.Wait != nil {
		w.ReachRound++
	}
}

// stop halts this member for good.
func (r *Replica) stop(cause pb.Halt_Cause, reason string) {
	if r.halt == nil {
		r.halt = &pb.Halt{Cause: cause, Reason: reason}
		r.write().Halt = r.halt
		r.feeds = feeds{}
	}
}

// silenced reports whether this member may not even pass on what it holds. One
// that was removed takes nothing in, but goes on giving until its peers refuse
// it: it may have the only copy of the decision that removed it.
func (r *Replica) silenced() bool { return r.halt != nil && r.halt.Cause != pb.Halt_REMOVED }

// Dismiss stops this member on another's word that it was removed.
func (r *Replica) Dismiss(reason string) { r.stop(pb.Halt_REMOVED, reason) }
