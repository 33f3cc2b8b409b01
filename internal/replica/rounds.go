package replica

import (
	"fmt"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

// Round is a decided round. It never changes.
type Round struct {
	Number uint64
	// Time is the winning agent's, in Unix milliseconds.
	Time int64
	// Engine is the SQL engine version in force.
	Engine   uint32
	Entries  []Entry
	Decision *pb.Decision

	cut    lane.Cut
	roster *roster.Roster // after it
	bytes  int64
}

// Entry is a transaction in its place in the order.
type Entry struct {
	*lane.Txn
	// Role is its origin's.
	Role pb.Role
	// Refusal, if set, is why the roster rejects it.
	Refusal string
	// Note describes a roster change.
	Note string
}

// advanceRounds learns, votes and commits until nothing more follows.
func (r *Replica) advanceRounds() {
	for r.halt == nil {
		if r.adoptDecision() {
			continue
		}
		r.adoptBallots()
		if id, ballot, ok := r.open.Committed(); ok {
			r.commit(findAgent(r.open.agents, id), ballot)
			continue
		}
		r.updateReach()
		if !r.act() {
			return
		}
	}
}

// act takes this voter's next step in the open round, if one is due.
func (r *Replica) act() bool {
	if r.catchingUp() {
		return false
	}
	pending, _ := r.log.Pending()
	if pending > 0 && r.open.MayDispatch(r.cfg.Self, r.log.Ceiling()) && r.shouldDispatch() {
		cut := r.log.PendingCut()
		if r.cfg.OnePerAgent {
			first := r.log.Order(cut)[0]
			cut = lane.Cut{{ID: first.ID, Hash: first.Hash}}
		}
		r.addAgent(r.newAgent(cut, r.log.Ceiling()))
	}
	m, ok := r.open.Next(r.cfg.Self)
	if !ok || m.Ack && m.Agent == hvu.None && !r.shouldAckNone(m.Ballot) {
		return false
	}
	return r.addMark(m)
}

// commit decides the open round from the marks known here.
func (r *Replica) commit(a *agent, ballot uint32) {
	tally, _ := r.open.Votes(ballot)
	d := &pb.Decision{
		Round:  r.open.number,
		Agent:  a.encode(),
		Ballot: ballot,
		Win:    pb.Decision_Win(hvu.How(tally, len(r.open.Voters()))),
	}
	for _, m := range r.open.Marks() {
		if !m.Ack && m.Ballot == ballot {
			d.Votes = append(d.Votes, encodeMark(m))
		}
	}
	r.pressDecision(0)
	r.decide(d, a.cut)
}

// decide commits a cut that the log holds, and opens the next round.
func (r *Replica) decide(d *pb.Decision, cut lane.Cut) {
	const roundOverhead, entryOverhead = 512, 192
	txns := r.log.Commit(cut)
	round := &Round{
		Number: d.Round, Time: d.Agent.Time, Engine: r.roster.Engine(), Decision: d,
		Entries: make([]Entry, len(txns)), cut: cut, roster: r.roster, bytes: roundOverhead,
	}
	for i, t := range txns {
		round.Entries[i], round.roster = judge(round.roster, t, round)
		round.bytes += int64(len(t.Raw)) + entryOverhead
	}
	r.history.add(round)
	w := r.write()
	w.Decisions = append(w.Decisions, d)
	r.won(hvu.AgentID(d.Agent.Id).Home(), cut)
	if round.roster != r.roster {
		r.setRoster(round.roster, min(round.Time, r.now.Wall))
	}
	r.openNext()
}

// judge holds a transaction against the roster at its place in the order, and
// returns the roster after it.
func judge(before *roster.Roster, t *lane.Txn, round *Round) (Entry, *roster.Roster) {
	e, origin := Entry{Txn: t}, before.Member(t.Lane)
	e.Role = origin.GetRole()
	if t.Roster != nil {
		e.Note = before.Describe(t.Roster)
	}
	if origin == nil || origin.Removed && t.Roster.GetKind() != pb.RosterChange_RECOVER {
		e.Refusal = fmt.Sprintf("%s %v", before.Name(t.Lane), roster.ErrRemoved)
		return e, before
	}
	if t.Roster == nil {
		return e, before
	}
	after, err := before.Apply(t.Roster, roster.At{Origin: t.Lane, Round: round.Number, Time: round.Time})
	if err != nil {
		e.Refusal = err.Error()
	}
	return e, after
}

// setRoster puts a roster in force. Its new members were last seen at wall, or 0 if that is unknown.
func (r *Replica) setRoster(next *roster.Roster, wall int64) {
	known := 0
	if r.roster != nil {
		known = len(r.roster.Encode().Members)
	}
	r.roster = next
	for _, m := range next.Members() {
		if int(m.Number) > known {
			r.sightings.admit(m, wall)
		}
	}
	r.reach.stale = true
	if next.Member(r.cfg.Self).GetRemoved() {
		r.stop(pb.Halt_REMOVED, fmt.Sprintf("%s %v", next.Name(r.cfg.Self), roster.ErrRemoved))
	}
}
