package replica

import (
	"slices"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// LeastSeen returns the last round that a member is known to have decided or,
// for member 0, that all the others are. Below Floor, a file needs a snapshot.
func (r *Replica) LeastSeen(member uint32) uint64 {
	round := r.Decided()
	for _, m := range r.roster.Members() {
		if member == 0 || m.Number == member {
			round = min(round, r.sighting(m.Number).round)
		}
	}
	return round
}

// Export returns one side of a meeting, for members that have decided a round
// no lower than Floor: everything after it. Like any message it may leave only
// once the next Flush has been carried out.
func (r *Replica) Export(after uint64) []*pb.Sync {
	// The first message shows a cloned receiver its own records before it takes anything in.
	msgs := []*pb.Sync{{
		Decided: r.Decided(), Floor: r.Floor(), Have: r.log.Heads().Encode(), Ballots: r.ballots(),
		Sightings: r.allSightings(), Applied: r.applied.Round, Digest: r.applied.Digest, Clock: r.now.Wall,
	}}
	m, size := &pb.Sync{}, 0
	add := func(t *lane.Txn) {
		if size >= messageBytes || len(m.Decisions) >= messageRounds {
			msgs, m, size = append(msgs, m), &pb.Sync{}, 0
		}
		m.Txns, size = append(m.Txns, t.Raw), size+len(t.Raw)
	}
	for _, round := range r.Rounds(after) {
		for _, e := range round.Entries {
			add(e.Txn)
		}
		m.Decisions = append(m.Decisions, round.Decision)
	}
	for _, t := range r.Pending() {
		add(t)
	}
	return append(msgs, m)
}

// Import takes in a meeting by file. Taking one in twice or late does no harm.
func (r *Replica) Import(from uint32, msgs []*Message) {
	if r.halt != nil {
		return
	}
	r.countMeeting()
	for _, m := range msgs {
		r.takeRecords(m, from)
		r.takeSightings(m.Sightings, nil)
		for r.halt == nil && r.adoptDecision() {
		}
	}
	// A voter that is still behind the sender has no business in this round.
	if !slices.ContainsFunc(msgs, func(m *Message) bool { return m.Decided > r.Decided() }) {
		r.pacing.carriedIn = true
		r.advanceRounds()
		r.pacing.carriedIn = false
	}
	if len(r.peers) == 0 {
		r.forgetEarly()
	}
}
