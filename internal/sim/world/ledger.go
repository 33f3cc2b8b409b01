package world

import (
	"bytes"
	"errors"
	"slices"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

// The guarantees that are checked all the time. World.Err wraps one of them.
var (
	ErrAgreement = errors.New("members disagree")
	ErrOnce      = errors.New("a transaction ran twice")
	ErrOrder     = errors.New("a transaction ran before one that it comes after")
	ErrLost      = errors.New("an acknowledged transaction was lost")
	ErrRemoved   = errors.New("a removed member committed")
	ErrHalted    = errors.New("an honest member stopped itself")
)

// Flaw breaks what a replica relies on, to show that the checks can fail.
type Flaw int

const (
	// Sound is no flaw.
	Sound Flaw = iota
	// DiskForgets makes a crash lose the last write that was reported durable.
	DiskForgets
	// SendsEarly lets messages leave before the write that they rest on.
	SendsEarly
)

// ledger is the one true history: each round as it was first applied anywhere.
type ledger struct {
	// states is the state after each round, from round 0.
	states []state
	roster *roster.Roster
	// heads is how far each lane has run, and places counts all transactions.
	heads  map[uint32]uint64
	places int
	// promised is the acknowledged writes that have not run.
	promised map[lane.ID][]promise
	// admitted is the members whose nodes have yet to start.
	admitted []*pb.Member
}

type promise struct {
	*Write
	by *Node
}

func newLedger(first *roster.Roster) ledger {
	return ledger{states: []state{{}}, roster: first, heads: map[uint32]uint64{}, promised: map[lane.ID][]promise{}}
}

// Rounds counts the rounds that any member has applied.
func (w *World) Rounds() uint64 { return uint64(len(w.ledger.states) - 1) }

// Committed counts the transactions in them.
func (w *World) Committed() int { return w.ledger.places }

func (g *ledger) promise(n *Node, write *Write) {
	g.promised[write.ID] = append(g.promised[write.ID], promise{write, n})
}

// witness checks a round that a node has just applied.
func (w *World) witness(n *Node, round *replica.Round) {
	g := &w.ledger
	if round.Number <= w.Rounds() {
		if n.state != g.states[round.Number] {
			w.Violate("%w: member %d has another round %d", ErrAgreement, n.Number, round.Number)
		}
		return
	}
	g.states = append(g.states, n.state)
	for _, e := range round.Entries {
		w.checkPlace(e)
		w.checkOrigin(e, round)
		w.fulfil(e, round.Number)
	}
	if w.OnRound != nil {
		w.OnRound(round)
	}
}

func (w *World) checkPlace(e replica.Entry) {
	g := &w.ledger
	switch head := g.heads[e.Lane]; {
	case e.Seq <= head:
		w.Violate("%w: %s", ErrOnce, e.ID)
	case e.Seq > head+1:
		w.Violate("%w: %s, when its lane was at %d", ErrOrder, e.ID, head)
	}
	for _, dep := range e.After {
		if g.heads[dep.Lane] < dep.Seq {
			w.Violate("%w: %s before %s", ErrOrder, e.ID, dep)
		}
	}
	g.heads[e.Lane] = e.Seq
	g.places++
}

// checkOrigin follows the roster, and holds each transaction against it.
func (w *World) checkOrigin(e replica.Entry, round *replica.Round) {
	g := &w.ledger
	if e.Refusal != "" {
		return
	}
	if g.roster.Member(e.Lane).GetRemoved() && e.Roster.GetKind() != pb.RosterChange_RECOVER {
		w.Violate("%w: %s", ErrRemoved, e.ID)
	}
	if e.Roster == nil {
		return
	}
	next, err := g.roster.Apply(e.Roster, roster.At{Origin: e.Lane, Round: round.Number, Time: round.Time})
	if err != nil {
		w.Violate("%w: %s should have been rejected: %w", ErrAgreement, e.ID, err)
	}
	w.Logf("round %d: %s", round.Number, e.Note)
	g.admitted = append(g.admitted, next.Encode().Members[len(g.roster.Encode().Members):]...)
	g.roster = next
}

func (w *World) fulfil(e replica.Entry, round uint64) {
	g := &w.ledger
	for _, p := range g.promised[e.ID] {
		if p.Hash == e.Hash {
			p.Round, p.Place, p.Refusal = round, g.places, e.Refusal
		} else if !p.by.copied {
			w.Violate("%w: another %s took its place", ErrLost, e.ID)
		}
	}
	delete(g.promised, e.ID)
}

// checkKept is called on a replica that has just been restored.
func (n *Node) checkKept() {
	if len(n.undecided) == 0 {
		return
	}
	last := n.undecided[len(n.undecided)-1]
	if !n.replica.Log().Holds(lane.Cut{{ID: last.ID, Hash: last.Hash}}) {
		n.w.Violate("%w: %s is gone after a restart", ErrLost, last.ID)
	}
}

// checkHalt allows a fork to be reported only once a folder has been copied.
func (n *Node) checkHalt() {
	halt := n.replica.Halted()
	if halt.GetCause() == pb.Halt_FORKED && !slices.ContainsFunc(n.w.Nodes, func(n *Node) bool { return n.copied }) {
		n.w.Violate("%w: member %d: %s", ErrHalted, n.Number, halt.Reason)
	}
}

func (w *World) checkDigest(d replica.Digest) {
	if d.Round > w.Rounds() || !bytes.Equal(d.Digest, w.ledger.states[d.Round].digest()) {
		w.Violate("%w: member %d reports another digest of round %d", ErrAgreement, d.Member, d.Round)
	}
}
