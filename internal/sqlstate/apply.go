package sqlstate

import (
	"context"
	"fmt"
)

// Apply runs consecutive rounds, the first being Position().Round+1. It does
// not sync: the journal can replay them. An error is always a local fault: the
// caller retries from Position().Round+1, which may have advanced; Applied then
// covers the rounds that did go in. Ending ctx abandons the work promptly.
func (s *Store) Apply(ctx context.Context, rounds []Round) (Applied, error) {
	db, err := s.current()
	if err != nil {
		return Applied{Position: s.Position()}, err
	}
	m := db.machine
	rounds, refusal := m.runnable(rounds)
	var a Applied
	p := newPass(m, rounds, func() error {
		if err := db.log.commit(m.w); err != nil {
			return err
		}
		a.Wrote, a.LocksChanged = a.Wrote || m.effects.wrote, a.LocksChanged || m.locksChanged
		s.publish(m)
		m.effects.reset()
		return nil
	})
	if m.Done > 0 && len(rounds) > 0 {
		p.outcomes, err = m.doneOutcomes()
	}
	for err == nil && len(p.remaining()) > 0 {
		db.log.writing.Lock()
		err = p.advance(ctx)
		db.log.writing.Unlock()
		db.log.checkpointIfDue()
	}
	a.Position, a.FirstIndex = m.position(), p.firstIndex
	a.Outcomes = p.outcomes[:m.Index-m.Done+1-p.firstIndex]
	if err != nil {
		db.doubted = true
		return a, fmt.Errorf("cannot apply round %d to %s: %w", m.Round+1, s.path, err)
	}
	return a, refusal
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

// Sync makes all that was applied survive power loss, and returns that round.
func (s *Store) Sync() (uint64, error) {
	db, err := s.current()
	if err != nil {
		return 0, err
	}
	// Whatever has left the write-ahead log was synced by its checkpoint.
	if err := db.log.file.Sync(); err != nil {
		return 0, err
	}
	return db.machine.Round, nil
}
