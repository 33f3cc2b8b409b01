package sqlstate

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/canvassdb/canvass/internal/sqlstate/locks"
)

// Store is one open database. Apply, Release, Rest, Install and Close are called by one
// goroutine at a time; everything else is safe from any goroutine at any time,
// also during Install.
type Store struct {
	path string
	lim  limits

	// swap is held for reading while db is in use, and for writing to replace it.
	swap sync.RWMutex
	db   *database
	// down is why db is nil.
	down error

	// owed is the rounds that Apply has answered and the file may lack.
	owed []Round

	mu    sync.Mutex
	shown shown
	// fault is why the last batch did not commit, and readAt the last use of the file.
	fault  error
	readAt time.Time
}

// shown is the committed state that is served from memory.
type shown struct {
	header
	// lead is the header after all that Apply has answered, committed or held.
	// heads and digests go with it.
	lead  header
	heads map[uint32]uint64
	locks []locks.Request
	// digests are those of the newest rounds.
	digests [][16]byte
	feed    feed
	// moved, if not nil, is closed at the next commit.
	moved chan struct{}
}

// Open opens or creates the database at path (mode 0600). It costs the same for
// any size of database. A damaged file gives an error that wraps ErrDamaged,
// here or from whichever later call meets the damage.
func Open(path string) (*Store, error) { return open(path, defaultLimits()) }

func open(path string, lim limits) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	removeTemps(path)
	s := &Store{path: path, lim: lim}
	if err := s.attach(); err != nil {
		return nil, err
	}
	return s, nil
}

// attach opens the file, and shows its state. Nobody else may be using s.db.
func (s *Store) attach() error {
	if s.db, s.down = openDatabase(s.path, s.lim); s.down != nil {
		return s.down
	}
	db, m := s.db, s.db.machine
	db.log.release = func() { s.release(db) }
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.shown
	old.wake()
	s.shown = shown{header: m.header, lead: m.header, heads: m.heads(), locks: m.locks.List(), digests: [][16]byte{m.Digest}}
	if len(s.owed) > 0 && old.lead.Round > m.Round {
		s.shown.lead, s.shown.heads, s.shown.digests = old.lead, old.heads, old.digests
	}
	s.shown.feed.floor = m.Round + min(m.Done, 1)
	return nil
}

// detach interrupts all use of the file, and closes it. It returns with s.swap locked.
func (s *Store) detach() error {
	if s.db == nil {
		s.swap.Lock()
		return nil
	}
	s.db.interrupt()
	s.swap.Lock()
	db := s.db
	s.db = nil
	return db.close()
}

// Close closes the store and its views, leaving no goroutine.
func (s *Store) Close() error {
	err := s.detach()
	s.down = ErrClosed
	s.swap.Unlock()
	return err
}

// current returns the database to the goroutine that may replace it. It opens
// the file again if an Install could not, or if a fault left it ahead of memory.
func (s *Store) current() (*database, error) {
	ahead := false
	if db := s.db; db != nil && db.doubted.Load() {
		db.log.writing.Lock()
		h, err := loadHeader(db.machine.w)
		db.log.writing.Unlock()
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", s.path, err)
		}
		ahead = h != db.machine.header
		db.doubted.Store(ahead)
	}
	if s.db == nil && !errors.Is(s.down, ErrClosed) || ahead {
		// Whatever kept it from closing cleanly will show again if it matters.
		_ = s.detach()
		defer s.swap.Unlock()
		if err := s.attach(); err != nil {
			return nil, err
		}
	}
	return s.db, s.down
}

// use calls do with the database. If Install interrupts it, do starts again on the new one.
func (s *Store) use(ctx context.Context, do func(context.Context, *database) error) error {
	for {
		interrupted, err := s.useOnce(ctx, do)
		if interrupted == nil {
			return err
		}
		<-interrupted.closed
	}
}

func (s *Store) useOnce(ctx context.Context, do func(context.Context, *database) error) (interrupted *database, err error) {
	s.swap.RLock()
	defer s.swap.RUnlock()
	db := s.db
	if db == nil {
		return nil, s.down
	}
	joined, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(db.ctx, cancel)()
	if err = s.settle(joined, db); err == nil {
		err = do(joined, db)
	}
	if err != nil && db.ctx.Err() != nil && ctx.Err() == nil {
		return db, err
	}
	return nil, err
}

// publish shows the batch that m has just committed.
func (s *Store) publish(m *machine) {
	var list []locks.Request
	if m.locksChanged {
		list = m.locks.List()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sh := &s.shown
	sh.header = m.header
	sh.advance(m, s.lim.digests)
	if m.locksChanged {
		sh.locks = list
	}
	sh.feed.add(m.effects.pieces, s.lim.feedBytes)
	sh.wake()
}

// showLead shows the batch that m is holding open.
func (s *Store) showLead(m *machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown.advance(m, s.lim.digests)
}

// advance moves the lead up to m, unless m is running answered rounds again.
func (sh *shown) advance(m *machine, digests int) {
	if m.Index < sh.lead.Index || m.Round < sh.lead.Round {
		return
	}
	for lane := range m.savedLanes {
		sh.heads[lane] = m.lanes[lane].Head
	}
	batch := m.effects.digests
	sh.digests = append(sh.digests, batch[len(batch)-int(m.Round-sh.lead.Round):]...)
	sh.digests = sh.digests[max(0, len(sh.digests)-digests):]
	sh.lead = m.header
}

func (s *Store) lead() header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.lead
}

func (sh *shown) wake() {
	if sh.moved != nil {
		close(sh.moved)
		sh.moved = nil
	}
}

// nextCommit returns a channel that the next commit closes.
func (s *Store) nextCommit() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shown.moved == nil {
		s.shown.moved = make(chan struct{})
	}
	return s.shown.moved
}

// Position returns the last applied round. It is cheap.
func (s *Store) Position() Position { return s.lead().position() }

// Head returns the last applied sequence number of a lane, which may be in a
// round that is only partly applied. It is cheap.
func (s *Store) Head(lane uint32) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.heads[lane]
}

// Digest returns the digest after a recent round, if it is still kept. None is
// kept from before the round that Open or Install found.
func (s *Store) Digest(round uint64) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sh := &s.shown
	if round > sh.lead.Round || sh.lead.Round-round >= uint64(len(sh.digests)) {
		return nil, false
	}
	digest := sh.digests[len(sh.digests)-1-int(sh.lead.Round-round)]
	return digest[:], true
}

// IndexRange returns the first Index from which all records are kept, and the last Index applied.
func (s *Store) IndexRange() (oldest, newest uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.lead.Oldest, s.shown.lead.Index
}

// Locks returns the grants by token, then the waiting requests in the order of
// service. Each one's items are sorted.
func (s *Store) Locks() []Lock {
	s.mu.Lock()
	requests := s.shown.locks
	s.mu.Unlock()
	list := make([]Lock, len(requests))
	for i, r := range requests {
		list[i] = showLock(r)
	}
	return list
}
