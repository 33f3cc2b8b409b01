package sqlstate

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Apply runs consecutive rounds, the first being Position().Round+1. It does
// not sync, and may put off the commit: the journal can replay them. An error is
// always a local fault: the caller retries from Position().Round+1, which may
// have advanced; Applied then covers the rounds that did go in. With no rounds
// it reports, and tries to mend, a fault of a commit that was put off. Ending
// ctx abandons the work promptly.
func (s *Store) Apply(ctx context.Context, rounds []Round) (Applied, error) {
	db, err := s.current()
	if err != nil {
		return Applied{Position: s.Position()}, err
	}
	before := s.lead()
	db.log.writing.Lock()
	defer db.log.writing.Unlock()
	p, refusal, err := s.resume(db, rounds)
	for err == nil && len(p.remaining()) > 0 {
		if err = p.advance(ctx); !p.open && len(p.remaining()) > 0 {
			db.log.writing.Unlock()
			db.log.checkpointIfDue()
			db.log.writing.Lock()
		}
	}
	db.log.checkpointIfDue()
	if p.open {
		s.showLead(db.machine)
		s.hold(db, p)
	}

	after := s.lead()
	if s.owed = nil; after.Round > db.machine.saved.Round {
		s.owed = p.rounds[:after.Round+1-p.firstRound]
	}
	a := Applied{
		Position: after.position(), FirstIndex: before.Index - before.Done + 1,
		Wrote: p.wrote || db.machine.effects.wrote, LocksChanged: p.relocked,
	}
	if after.Round > before.Round {
		a.Outcomes = slices.Clip(p.outcomes[a.FirstIndex-p.firstIndex : after.Index-after.Done+1-p.firstIndex])
	}
	if err = s.setFault(db, err); err != nil {
		return a, err
	}
	return a, refusal
}

// resume returns the pass that takes rounds: the held one, or a new one that
// starts with any rounds whose batch was lost after they had been answered.
func (s *Store) resume(db *database, rounds []Round) (p *pass, refusal, err error) {
	m := db.machine
	if p, db.holding.pass = db.holding.pass, nil; p != nil {
		rounds, refusal = m.runnable(rounds)
		p.rounds, p.wrote, p.relocked = append(p.rounds, rounds...), false, false
		m.effects.wrote = false
		return p, refusal, nil
	}
	for len(s.owed) > 0 && s.owed[0].Number <= m.Round {
		s.owed = s.owed[1:]
	}
	rounds, refusal = m.runnable(slices.Concat(s.owed, rounds))
	p = newPass(m, rounds, func() error {
		db.holding.since = time.Time{}
		if err := db.log.commit(m.w); err != nil {
			return err
		}
		p.wrote, p.relocked = p.wrote || m.effects.wrote, p.relocked || m.locksChanged
		s.publish(m)
		m.effects.reset()
		return nil
	})
	p.mayHold = func() bool { return s.mayHold(db) }
	if m.Done > 0 && len(rounds) > 0 {
		p.outcomes, err = m.doneOutcomes()
	}
	return p, refusal, err
}

// setFault notes why the last batch did not commit, or with nil that it did.
func (s *Store) setFault(db *database, err error) error {
	if err != nil {
		db.doubted.Store(true)
		err = fmt.Errorf("cannot apply round %d to %s: %w", db.machine.Round+1, s.path, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = err
	return err
}

// runnable returns the leading rounds that can be applied, and why the next cannot.
func (m *machine) runnable(rounds []Round) ([]Round, error) {
	for i := range rounds {
		r, want := &rounds[i], m.Round+1+uint64(i)
		switch {
		case r.Number != want:
			return rounds[:i], fmt.Errorf("round %d was given to be applied in the place of round %d", r.Number, want)
		case r.Engine > Engine:
			return rounds[:i], fmt.Errorf("%w: round %d needs version %d and this one has %d; upgrade Canvass", ErrEngine, r.Number, r.Engine, Engine)
		case i == 0 && m.Done > 0 && m.Done >= uint64(len(r.Entries)):
			return nil, fmt.Errorf("round %d has %d transactions, but more were given before", r.Number, len(r.Entries))
		}
	}
	return rounds, nil
}

// Committed returns the last round that is in the file, rather than in a held batch.
func (s *Store) Committed() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.Round
}

// Sync makes the committed rounds survive power loss, and returns the last of
// them. It does not hold up Apply.
func (s *Store) Sync() (uint64, error) {
	s.swap.RLock()
	defer s.swap.RUnlock()
	if s.db == nil {
		return 0, s.down
	}
	round := s.Committed()
	return round, s.db.log.sync()
}
