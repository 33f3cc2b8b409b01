package sqlstate

import (
	"context"
	"path/filepath"
	"time"
)

// Committing costs several times what small writes do, mostly for each page
// touched. The journal already makes a round durable, so Apply may give out its
// outcomes and hold the batch open for the next. Whoever is about to read the
// file has it committed first, so a read sees every Apply that has returned.
const (
	// A held batch is committed after a pause of holdIdle, or at holdAge or holdWeight.
	// Until then its rounds cannot be pruned, and stay in memory.
	holdIdle   = 100 * time.Millisecond
	holdAge    = 4 * time.Second
	holdWeight = 6 << 20
	// No batch is held for readersNear after a read, so that the next need not wait.
	readersNear = 250 * time.Millisecond
)

// holding is a database's open batch between calls of Apply. log.writing guards it.
type holding struct {
	pass  *pass
	since time.Time
	idle  *time.Timer
	// roomAt is when the disk last had room to spare.
	roomAt time.Time
}

// mayHold reports whether the batch that has reached the end of its rounds can stay open.
func (s *Store) mayHold(db *database) bool {
	h, m, now := &db.holding, db.machine, time.Now()
	if h.since.IsZero() {
		h.since = now
	}
	s.mu.Lock()
	calm := s.fault == nil && now.Sub(s.readAt) > readersNear
	s.mu.Unlock()
	if !calm || m.locksChanged || now.Sub(h.since) > holdAge || max(m.Weight-m.saved.Weight, m.bodies) > holdWeight {
		return false
	}
	// Reads fail while an answered round cannot be committed, so a filling disk ends the holding.
	if now.Sub(h.roomAt) > holdIdle {
		if freeSpace(filepath.Dir(db.path)) < s.lim.holdRoom {
			return false
		}
		h.roomAt = now
	}
	return true
}

// hold keeps a pass's open batch for the next Apply.
func (s *Store) hold(db *database, p *pass) {
	h := &db.holding
	if h.pass = p; h.idle != nil {
		h.idle.Reset(holdIdle)
		return
	}
	h.idle = time.AfterFunc(holdIdle, func() {
		db.log.writing.Lock()
		defer db.log.writing.Unlock()
		if db.holding.pass != nil {
			db.log.release()
			db.log.checkpointIfDue()
		}
	})
}

// Release commits all that Apply has answered, as far as the disk allows.
func (s *Store) Release() {
	if _, err := s.Apply(context.Background(), nil); err == nil {
		s.db.log.writing.Lock()
		defer s.db.log.writing.Unlock()
		s.release(s.db)
	}
}

// release commits the held batch, if there is one. The caller holds log.writing.
// If that fails, the next Apply runs its rounds again.
func (s *Store) release(db *database) {
	p := db.holding.pass
	if db.holding.pass = nil; p == nil {
		return
	}
	if err := p.commit(nil); err != nil {
		p.rollback()
		_ = s.setFault(db, err) // readers and the next Apply report it
	}
}

// settle waits until the file has every round that Apply has answered.
func (s *Store) settle(ctx context.Context, db *database) error {
	s.mu.Lock()
	s.readAt = time.Now()
	want := s.shown.lead.Round
	s.mu.Unlock()
	for {
		s.mu.Lock()
		settled, fault := s.shown.Round >= want, s.fault
		s.mu.Unlock()
		switch {
		case settled:
			return nil
		case fault != nil:
			return fault
		}
		moved := s.nextCommit()
		if db.log.writing.TryLock() {
			held := db.holding.pass != nil
			s.release(db)
			db.log.writing.Unlock()
			if held {
				continue
			}
		}
		// The Apply that is running will commit, unless it had just decided to hold.
		select {
		case <-moved:
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Rest gives back the memory that applying took. It is for after a quiet spell.
func (s *Store) Rest() {
	if db := s.db; db != nil && db.log.writing.TryLock() {
		defer db.log.writing.Unlock()
		if db.log.checkpointing.TryLock() {
			defer db.log.checkpointing.Unlock()
			db.machine.w.Rest()
			if db.holding.pass == nil {
				db.machine.effects.data = nil
			}
		}
	}
}
