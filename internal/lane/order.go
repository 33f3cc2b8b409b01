package lane

import (
	"cmp"
	"slices"
)

// Order returns the undecided transactions up to a cut that the log holds, in
// commit order: take the first unplaced one by (highest priority, stamp,
// origin); before it, place whatever unplaced ones it comes after, by the same
// rule. So urgent work overtakes concurrent work, and lends its priority to
// what it depends on. It writes scratch in the log, so it is not a mere read.
func (g *Log) Order(c Cut) []*Txn {
	for _, n := range g.open {
		l := g.lanes[n]
		l.placed = l.committed
	}
	goals := make([]ID, len(c))
	for i, p := range c {
		goals[i] = p.ID
	}
	txns := g.unplaced(goals)
	return g.place(txns, make([]*Txn, 0, len(txns)))
}

// place appends txns, which include all their unplaced ancestors, to order.
// The ancestors of the first unplaced one all have a lower priority, so the
// recursion is at most MaxPriority deep.
func (g *Log) place(txns, order []*Txn) []*Txn {
	slices.SortFunc(txns, func(a, b *Txn) int {
		if a.Priority != b.Priority {
			return cmp.Compare(b.Priority, a.Priority)
		}
		if a.Stamp != b.Stamp {
			return cmp.Compare(a.Stamp, b.Stamp)
		}
		return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Seq, b.Seq))
	})
	var goals []ID
	for _, t := range txns {
		l := g.lanes[t.Lane]
		if t.Seq <= l.placed {
			continue
		}
		goals = append(append(goals[:0], ID{t.Lane, t.Seq - 1}), t.After...)
		if first := g.unplaced(goals); len(first) > 0 {
			order = g.place(first, order)
		}
		l.placed = t.Seq
		order = append(order, t)
	}
	return order
}

// unplaced returns the unplaced transactions at or before the goals, and all
// that those come after. It uses up goals.
func (g *Log) unplaced(goals []ID) []*Txn {
	var found []*Txn
	for len(goals) > 0 {
		goal := goals[len(goals)-1]
		goals = goals[:len(goals)-1]
		l := g.line(goal.Lane)
		for seq := l.passed() + 1; seq <= goal.Seq; seq++ {
			t := l.at(seq)
			found = append(found, t)
			l.reached = seq
			for _, dep := range t.After {
				if dep.Seq > g.line(dep.Lane).passed() {
					goals = append(goals, dep)
				}
			}
		}
	}
	for _, t := range found {
		g.lanes[t.Lane].reached = 0
	}
	return found
}

// passed is how far unplaced has no more to look in a lane, which may be empty.
func (l *line) passed() uint64 {
	if l == nil {
		return 0
	}
	return max(l.committed, l.placed, l.reached)
}

// ByStamp orders transactions oldest first, in which order a log can add them.
func ByStamp(a, b *Txn) int {
	return cmp.Or(cmp.Compare(a.Stamp, b.Stamp), cmp.Compare(a.Lane, b.Lane))
}
