package bully

import (
	"slices"
	"time"
)

// search is one pass down the ranks, a batch at a time, for a member that answers.
type search struct {
	batch []uint32 // asked and not yet answered, highest first
	rest  []uint32 // still to ask, highest first
	width int      // the size of the next batch
	best  uint32   // the highest of the batch that has answered
	// offered means that the batch was of one, and so needs no Appoint.
	offered bool
	// downward means that the first of the list is asking the others whether
	// one of them already holds the role.
	downward bool
}

func (s *search) running() bool { return s.width > 0 }

// begin starts a search among those who have a better claim than the holder
// and this member.
func (e *Election) begin(now time.Duration) {
	above := e.place(e.cfg.Self)
	if e.holder != 0 {
		above = min(above, e.place(e.holder))
	}
	s := search{rest: slices.Clone(e.ranked[:above]), width: 1}
	switch {
	case above == 0 && e.holder == 0 && e.silent == 0 && !e.patient:
		s = search{rest: slices.Clone(e.ranked[1:]), width: len(e.ranked), downward: true}
	case e.cfg.Strategy == Classic:
		if e.silent != 0 && !e.inReach(e.silent) {
			// Skipping the silent holder is the first saving of the greedy strategies.
			s.rest = slices.Insert(s.rest, 0, e.silent)
		}
		s.width = len(s.rest)
	}
	e.search = s
	e.advance(now)
}

// advance moves on from a batch of which nothing more is expected.
func (e *Election) advance(now time.Duration) {
	s := &e.search
	switch {
	case s.best != 0:
		if e.silent != 0 && !s.offered && e.cfg.Strategy != Classic {
			e.send(s.best, Message{Kind: Appoint, Silent: e.silent})
		}
		e.retry(now)
	case len(s.rest) > 0:
		e.ask(now)
	case s.downward && e.rumour != 0:
		// Links come up one by one, so the sitting holder may yet come into reach.
		e.search, e.patient = search{}, true
		e.arm(now + e.cfg.Takeover)
	case e.holder == 0 || e.outranks(e.cfg.Self, e.holder):
		e.take(now)
	default:
		e.retry(now)
	}
}

func (e *Election) retry(now time.Duration) {
	e.armed = false
	e.plan(now)
	e.repeats++
}

func (e *Election) ask(now time.Duration) {
	s := &e.search
	n := min(s.width, len(s.rest))
	s.batch, s.rest = s.rest[:n:n], s.rest[n:]
	s.offered = n == 1 && e.silent != 0 && e.cfg.Strategy != Classic
	if e.cfg.Strategy == Widening {
		s.width *= 2
	}
	m := Message{Kind: Ask, Silent: e.silent}
	if s.offered {
		m.Kind = Offer
	}
	for _, member := range s.batch {
		e.send(member, m)
	}
	e.arm(now + e.cfg.Timeout)
}

// answered notes that a member is there, and that it takes holder for the holder.
func (e *Election) answered(now time.Duration, from, holder uint32) {
	s := &e.search
	i := slices.Index(s.batch, from)
	if i < 0 {
		return
	}
	// A holder that was settled on for want of an answer yields to a higher one.
	yields := e.inReach(holder) && e.outranks(holder, from) && e.outranks(holder, e.holder)
	if (e.holder == 0 || yields) && holder != 0 && holder != e.silent {
		switch {
		case holder == e.cfg.Self:
			// This member restarted before the others missed it.
			e.take(now)
			return
		case e.inReach(holder):
			e.follow(now, holder)
			return
		}
		e.rumour = holder
	}
	switch {
	case s.downward:
		s.batch = slices.Delete(s.batch, i, i+1)
	case e.cfg.Strategy == Classic:
		s.best, s.batch = from, nil
	default:
		// Only the higher ones of the batch are still worth waiting for.
		s.best, s.batch = from, s.batch[:i]
	}
	if len(s.batch) == 0 {
		e.advance(now)
	}
}

// narrow stops the search from waiting for members that have left the list.
func (e *Election) narrow(now time.Duration) {
	s := &e.search
	gone := func(member uint32) bool { return !e.inReach(member) }
	s.batch, s.rest = slices.DeleteFunc(s.batch, gone), slices.DeleteFunc(s.rest, gone)
	switch {
	case s.best != 0 && gone(s.best), s.downward && e.ranked[0] != e.cfg.Self:
		e.begin(now)
	case len(s.batch) == 0:
		e.advance(now)
	}
}
