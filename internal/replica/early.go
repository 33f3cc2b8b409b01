package replica

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// Bounds on what waits in early. Past them things are dropped and asked for again.
const (
	maxEarlyBytes  = 64 << 20
	maxEarlyRounds = 16
	maxEarlyMarks  = 4096
)

// early holds what arrived before something that it depends on, as happens
// when lanes come over different links. The node does not know these things
// yet: it neither stores, counts nor forwards them.
type early struct {
	txns  map[lane.ID]*lane.Txn
	lanes set // those with something in txns
	bytes int
	// count is how many of txns each lane has.
	count     table[int]
	decisions map[uint64]earlyDecision
	ballots   map[uint64]*earlyBallots
	// forked is the lanes in which a peer has shown another record than the one held.
	forked set
}

type earlyDecision struct {
	rec   *pb.Decision
	agent *agent
	from  uint32
}

type earlyBallots struct {
	agents []*agent
	marks  []hvu.Mark
}

func (e *early) arriving(round uint64) bool {
	b := e.ballots[round]
	return b != nil && len(b.agents) > 0
}

// takeTxns adds what it can to the log, and keeps the rest for later.
func (r *Replica) takeTxns(txns []*lane.Txn) {
	e := &r.early
	for _, t := range txns {
		if t.Lane == r.cfg.Self {
			r.checkOwn(lane.Place{ID: t.ID, Hash: t.Hash})
			continue
		}
		if !errors.Is(r.addTxn(t), lane.ErrEarly) || e.txns[t.ID] != nil {
			continue
		}
		if e.txns == nil {
			e.txns = map[lane.ID]*lane.Txn{}
		}
		e.txns[t.ID] = t
		e.lanes.add(t.Lane)
		*e.count.at(t.Lane)++
		e.bytes += len(t.Raw)
	}
	r.adoptTxns()
	if e.bytes > maxEarlyBytes {
		r.forgetEarly()
	}
}

func (r *Replica) addTxn(t *lane.Txn) error {
	err := r.log.Add(t)
	switch {
	case err == nil:
		r.took(t)
		r.heardFrom(t.Lane)
	case errors.Is(err, lane.ErrFork):
		r.early.forked.add(t.Lane)
	}
	// A copy that came early is needless now.
	if e := &r.early; e.count.get(t.Lane) > 0 && !errors.Is(err, lane.ErrEarly) && e.txns[t.ID] != nil {
		e.bytes -= len(e.txns[t.ID].Raw)
		e.count[t.Lane]--
		delete(e.txns, t.ID)
	}
	return err
}

// nextEarly returns a lane's next transaction, if it has arrived.
func (r *Replica) nextEarly(n uint32) *lane.Txn {
	return r.early.txns[lane.ID{Lane: n, Seq: r.log.Head(n).Seq + 1}]
}

func (r *Replica) adoptTxns() {
	e := &r.early
	for progress := len(e.lanes.list) > 0; progress; {
		progress = false
		for _, n := range e.lanes.list {
			for t := r.nextEarly(n); t != nil && r.addTxn(t) == nil; t = r.nextEarly(n) {
				progress = true
			}
		}
	}
	e.lanes.keep(func(n uint32) bool { return e.count[n] > 0 })
}

// forgetEarly drops all that came early, and asks every peer to start over.
func (r *Replica) forgetEarly() {
	r.early = early{forked: r.early.forked}
	for _, p := range r.peers {
		p.lost = true
	}
}

func (r *Replica) takeDecision(d *pb.Decision, a *agent, from uint32) {
	if d.Round <= r.Decided() || d.Round > r.Decided()+2*maxRoundsAhead {
		return
	}
	for _, m := range d.Votes {
		r.checkOwnMark(d.Round, decodeMark(m))
	}
	if r.early.decisions == nil {
		r.early.decisions = map[uint64]earlyDecision{}
	}
	r.early.decisions[d.Round] = earlyDecision{d, a, from}
}

// adoptDecision decides the open round on another member's word, if it can.
func (r *Replica) adoptDecision() bool {
	e := &r.early
	delete(e.decisions, r.Decided())
	delete(e.ballots, r.Decided())
	d, ok := e.decisions[r.open.number]
	if !ok || !r.log.Holds(d.agent.cut) {
		return false
	}
	r.pressDecision(d.from)
	r.decide(d.rec, d.agent.cut)
	return true
}

func (r *Replica) takeBallots(b *pb.Ballots, agents []*agent, from uint32) {
	if b.GetRound() <= r.Decided() {
		return
	}
	e := r.earlyBallots(b.Round)
	for _, a := range agents {
		if b.Round == r.open.number && r.open.Knows(a.id) {
			for _, member := range a.route {
				findAgent(r.open.agents, a.id).visit(member)
			}
		} else if findAgent(e.agents, a.id) == nil && len(e.agents) < maxEarlyMarks {
			e.agents = append(e.agents, a)
		}
	}
	for _, rec := range b.Marks {
		m := decodeMark(rec)
		r.checkOwnMark(b.Round, m)
		if !slices.Contains(e.marks, m) && len(e.marks) < maxEarlyMarks {
			e.marks = append(e.marks, m)
		}
		// Whoever carries a mark has had its agent.
		if a := findAgent(r.open.agents, m.Agent); a != nil && b.Round == r.open.number {
			a.visit(m.Voter)
			a.visit(from)
		}
	}
}

func (r *Replica) earlyBallots(round uint64) *earlyBallots {
	e := &r.early
	if e.ballots == nil {
		e.ballots = map[uint64]*earlyBallots{}
	}
	if e.ballots[round] == nil {
		// A peer sends its marks once, so the round that each is in must be kept.
		// For any other, a decision is on its way.
		if len(e.ballots) >= maxEarlyRounds+len(r.peers) {
			maps.DeleteFunc(e.ballots, func(kept uint64, _ *earlyBallots) bool {
				return kept != r.open.number && !slices.ContainsFunc(r.peers, func(p *peer) bool { return p.news.round == kept })
			})
		}
		e.ballots[round] = &earlyBallots{}
	}
	return e.ballots[round]
}

// adoptBallots learns the agents whose transactions are now held, and their marks.
func (r *Replica) adoptBallots() {
	e := r.early.ballots[r.open.number]
	if e == nil {
		return
	}
	e.agents = slices.DeleteFunc(e.agents, func(a *agent) bool {
		if !r.log.Holds(a.cut) {
			return false
		}
		r.addAgent(a)
		return true
	})
	e.marks = slices.DeleteFunc(e.marks, func(m hvu.Mark) bool {
		if r.addMark(m) {
			r.heardFrom(m.Voter)
		}
		return m.Agent == hvu.None || r.open.Knows(m.Agent)
	})
}

const cloned = "this folder was restored from a copy, or is a copy: "

// checkOwn stops this member if another holds a record of its lane that it does not.
func (r *Replica) checkOwn(p lane.Place) {
	switch head := r.log.Head(r.cfg.Self).Seq; {
	case p.Seq > head:
		r.stop(pb.Halt_FORKED, fmt.Sprintf(cloned+"another member holds its transaction %s, and it has only %d", p.ID, head))
	case r.log.Contradicts(p):
		r.stop(pb.Halt_FORKED, fmt.Sprintf(cloned+"another member holds a different transaction %s", p.ID))
	}
}

// checkOwnMark stops this member if it is shown a mark of its own that it
// lacks, in a round that it has not decided.
func (r *Replica) checkOwnMark(round uint64, m hvu.Mark) {
	if m.Voter == r.cfg.Self && (round > r.open.number || !slices.Contains(r.open.Marks(), m)) {
		r.stop(pb.Halt_FORKED, fmt.Sprintf(cloned+"another member holds a vote or ack of its own in round %d that it lacks", round))
	}
}
