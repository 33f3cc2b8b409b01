package lane

import (
	"errors"
	"slices"

	"github.com/canvassdb/canvass/internal/pb"
)

// Why Add did not take a transaction.
var (
	ErrHeld  = errors.New("transaction is held already")
	ErrEarly = errors.New("transaction comes after one that is not held")
	ErrFork  = errors.New("transaction contradicts its lane")
)

// Log is all the lanes that a node holds. It holds a transaction only with all
// that the transaction comes after, so its heads are always a valid cut.
type Log struct {
	lanes   []*line  // by number; nil if empty
	numbers []uint32 // of the lanes that are not empty, ascending
	open    []uint32 // of the lanes with pending transactions, ascending
	stamp   uint64

	pending      [MaxPriority + 1]int
	pendingBytes int64
}

// line is one lane: pruned up to floor, committed up to committed, then pending.
type line struct {
	floor     Place
	head      Place
	committed uint64
	txns      []*Txn
	// barriers counts the pending ones that are empty.
	barriers int
	// declared is how far this node's own transactions are known to come after it.
	declared uint64
	// placed and reached are scratch for Order.
	placed, reached uint64
}

func (l *line) at(seq uint64) *Txn { return l.txns[seq-l.floor.Seq-1] }

// NewLog returns a log that has committed and pruned everything up to base.
func NewLog(base Cut, stamp uint64) *Log {
	g := &Log{stamp: stamp}
	for _, p := range base {
		l := g.ensure(p.Lane)
		l.floor, l.head, l.committed = p, p, p.Seq
	}
	return g
}

func (g *Log) line(n uint32) *line {
	if int(n) < len(g.lanes) {
		return g.lanes[n]
	}
	return nil
}

func (g *Log) ensure(n uint32) *line {
	if l := g.line(n); l != nil {
		return l
	}
	for int(n) >= len(g.lanes) {
		g.lanes = append(g.lanes, nil)
	}
	start := Place{ID: ID{Lane: n}}
	g.lanes[n] = &line{floor: start, head: start}
	g.numbers = insert(g.numbers, n)
	return g.lanes[n]
}

func insert(sorted []uint32, n uint32) []uint32 {
	i, _ := slices.BinarySearch(sorted, n)
	return slices.Insert(sorted, i, n)
}

// Head returns the last place held in a lane.
func (g *Log) Head(n uint32) Place {
	if l := g.line(n); l != nil {
		return l.head
	}
	return Place{ID: ID{Lane: n}}
}

// Committed returns how far a lane is decided.
func (g *Log) Committed(n uint32) uint64 {
	if l := g.line(n); l != nil {
		return l.committed
	}
	return 0
}

// Get returns a transaction, or nil if it is not held or is pruned.
func (g *Log) Get(id ID) *Txn {
	if l := g.line(id.Lane); l != nil && id.Seq > l.floor.Seq && id.Seq <= l.head.Seq {
		return l.at(id.Seq)
	}
	return nil
}

// Contradicts reports whether the log has another transaction at that place.
func (g *Log) Contradicts(p Place) bool {
	l := g.line(p.Lane)
	switch {
	case l == nil || p.Seq > l.head.Seq || p.Seq < l.floor.Seq:
		return false
	case p.Seq == l.head.Seq:
		return p.Hash != l.head.Hash
	case p.Seq == l.floor.Seq:
		return p.Hash != l.floor.Hash
	}
	return p.Hash != l.at(p.Seq).Hash
}

// Holds reports whether the log has every transaction of the cut.
func (g *Log) Holds(c Cut) bool {
	for _, p := range c {
		if p.Seq > g.Head(p.Lane).Seq || g.Contradicts(p) {
			return false
		}
	}
	return true
}

// Add takes a transaction as the next of its lane.
func (g *Log) Add(t *Txn) error {
	head := g.Head(t.Lane)
	switch {
	case g.Contradicts(Place{t.ID, t.Hash}), t.Seq == head.Seq+1 && t.Prev != head.Hash:
		return ErrFork
	case t.Seq <= head.Seq:
		return ErrHeld
	case t.Seq > head.Seq+1:
		return ErrEarly
	}
	for _, dep := range t.After {
		if dep.Seq > g.Head(dep.Lane).Seq {
			return ErrEarly
		}
	}
	l := g.ensure(t.Lane)
	if l.committed == l.head.Seq {
		g.open = insert(g.open, t.Lane)
	}
	l.txns = append(l.txns, t)
	l.head = Place{t.ID, t.Hash}
	g.stamp = max(g.stamp, t.Stamp)
	if t.Barrier() {
		l.barriers++
	}
	g.pending[t.Priority]++
	g.pendingBytes += int64(len(t.Raw))
	return nil
}

// Draft is what the origin of a transaction chooses.
type Draft struct {
	Priority uint8
	Body     []byte
	Roster   *pb.RosterChange
}

// Append makes the next transaction of this node's own lane, after all that
// the log holds. wall is the clock in Unix milliseconds.
func (g *Log) Append(self uint32, wall int64, d Draft) (*Txn, error) {
	const counterBits, lastWall = 16, 1<<47 - 1
	head := g.Head(self)
	rec := pb.Txn{
		Lane:     self,
		Seq:      head.Seq + 1,
		Stamp:    max(g.stamp+1, uint64(min(max(wall, 0), lastWall))<<counterBits),
		Prev:     head.Hash[:],
		Priority: uint32(d.Priority),
		Body:     d.Body,
		Roster:   d.Roster,
	}
	for _, n := range g.numbers {
		if l := g.lanes[n]; n != self && l.head.Seq > l.declared {
			rec.AfterLanes = append(rec.AfterLanes, n)
			rec.AfterSeqs = append(rec.AfterSeqs, l.head.Seq)
		}
	}
	raw, err := rec.MarshalVT()
	if err != nil {
		return nil, err
	}
	t, err := Parse(raw)
	if err != nil {
		return nil, err
	}
	for _, dep := range t.After {
		g.lanes[dep.Lane].declared = dep.Seq
	}
	return t, g.Add(t)
}

// Heads returns the last place held in every lane.
func (g *Log) Heads() Cut { return g.heads(g.numbers) }

// PendingCut returns the cut of all that is held, as a step from the last committed one.
func (g *Log) PendingCut() Cut { return g.heads(g.open) }

func (g *Log) heads(numbers []uint32) Cut {
	c := make(Cut, len(numbers))
	for i, n := range numbers {
		c[i] = g.lanes[n].head
	}
	return c
}

// PendingLanes returns the lanes with undecided transactions. The caller must not keep it.
func (g *Log) PendingLanes() []uint32 { return g.open }

// Pending counts the undecided transactions, and their bytes.
func (g *Log) Pending() (count int, bytes int64) {
	for _, n := range g.pending {
		count += n
	}
	return count, g.pendingBytes
}

// PendingWork counts a lane's undecided transactions that are not barriers.
func (g *Log) PendingWork(n uint32) int {
	if l := g.line(n); l != nil {
		return int(l.head.Seq-l.committed) - l.barriers
	}
	return 0
}

// Ceiling returns the highest priority among the undecided transactions.
func (g *Log) Ceiling() uint8 {
	for p := MaxPriority; p > 0; p-- {
		if g.pending[p] > 0 {
			return uint8(p)
		}
	}
	return 0
}

// Commit decides the transactions up to a cut that the log holds, and returns them in order.
func (g *Log) Commit(c Cut) []*Txn {
	txns := g.Order(c)
	for _, t := range txns {
		g.lanes[t.Lane].committed = t.Seq
		if t.Barrier() {
			g.lanes[t.Lane].barriers--
		}
		g.pending[t.Priority]--
		g.pendingBytes -= int64(len(t.Raw))
	}
	g.open = slices.DeleteFunc(g.open, func(n uint32) bool { return g.lanes[n].committed == g.lanes[n].head.Seq })
	return txns
}

// Prune forgets the committed transactions up to a cut.
func (g *Log) Prune(c Cut) {
	for _, p := range c {
		if l := g.line(p.Lane); l != nil && p.Seq > l.floor.Seq && p.Seq <= l.committed {
			l.txns = slices.Clone(l.txns[p.Seq-l.floor.Seq:])
			l.floor = p
		}
	}
}
