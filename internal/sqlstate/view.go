package sqlstate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/sqlstate/overlay"
)

// View is the tentative view: the committed state at one round, plus pending
// transactions. It never holds up Apply for long, and one more Try or Query
// costs the same however many came before. It is for one goroutine at a time.
// It pins the write-ahead log, so the caller closes it when idle, and before
// opening the next. After Install its calls fail with ErrStale.
type View struct {
	store *Store
	round uint64
	heads map[uint32]uint64

	// db is nil once the view is released.
	db      *database
	pin     *guard.Reader
	overlay *overlay.VFS
	machine *machine
}

// View opens a view of the committed state as it is now.
func (s *Store) View() (v *View, err error) {
	err = s.use(context.Background(), func(_ context.Context, db *database) error {
		db.log.catchUp()
		v = &View{store: s, db: db}
		db.viewsMu.Lock()
		db.views[v] = true
		db.viewsMu.Unlock()
		err := v.open()
		if err != nil {
			v.release()
			v = nil
		}
		return err
	})
	return v, err
}

func (v *View) open() error {
	o, err := v.freeze()
	if err != nil {
		return err
	}
	path := v.db.path
	o.MemoryPages, o.Spill = v.store.lim.viewMemory, func() (*os.File, error) { return createTemp(path) }
	v.overlay = overlay.New(o)
	w, err := guard.OpenWriter(guard.Options{Path: path, VFS: v.overlay.Name(), Setup: func(c *sqlite3.Conn) error {
		return c.Exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = OFF`)
	}})
	if err != nil {
		return err
	}
	v.machine = &machine{w: w, lim: v.store.lim}
	if err := v.machine.load(w); err != nil {
		return err
	}
	v.round, v.heads = v.machine.Round, v.machine.heads()
	return nil
}

// freeze pins the last commit, and returns it as the base of an overlay.
func (v *View) freeze() (o overlay.Options, err error) {
	log := v.db.log
	if v.pin, err = v.db.readers.begin(); err != nil {
		return o, err
	}
	log.pins.Add(1)
	log.committing.Lock()
	_, err = scan(v.pin, `PRAGMA schema_version`, nil)
	mark, err := log.mark, errors.Join(err, log.markErr)
	log.committing.Unlock()
	if err != nil {
		return o, err
	}
	if _, err := scan(v.pin, `PRAGMA page_count`, nil, &o.Size); err != nil {
		return o, err
	}
	o.Size *= overlay.PageSize
	image, err := log.index.Freeze(verified{v.db.file}, log.file, mark)
	o.Base = signed{image}
	return o, err
}

// Round returns the committed round that the view builds on.
func (v *View) Round() uint64 { return v.round }

// Head returns how far a lane was committed in the state that the view builds on.
func (v *View) Head(lane uint32) uint64 { return v.heads[lane] }

// Add runs pending entries in order, as if in a round at this time, and keeps
// their effects. The same rules hold as in Apply (id keys, requires, expires,
// lock, migrate, roles); lock and import operations do nothing. An entry that is
// already in the view is skipped, so after an error it may be called again.
func (v *View) Add(ctx context.Context, now int64, entries []Entry) error {
	return v.use(ctx, func(ctx context.Context) error {
		held := func(e Entry) bool { return e.Seq <= v.machine.lanes[e.Lane].Head }
		if slices.ContainsFunc(entries, held) {
			entries = slices.DeleteFunc(slices.Clone(entries), held)
		}
		_, err := v.run(ctx, Round{Time: now, Entries: entries}, false)
		return err
	})
}

// Try runs one more entry and returns its outcome. Its ID is the place that it
// will have if stored; its Hash is zero. A rejected one leaves no trace, not
// even its id key; any other is kept, as by Add.
func (v *View) Try(ctx context.Context, now int64, e Entry) (out *pb.Outcome, err error) {
	err = v.use(ctx, func(ctx context.Context) error {
		outcomes, err := v.run(ctx, Round{Time: now, Entries: []Entry{e}}, true)
		if err != nil && !errors.Is(err, errRefused) {
			return err
		}
		out = outcomes[0]
		return nil
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

func (v *View) run(ctx context.Context, r Round, trial bool) (outcomes []*pb.Outcome, err error) {
	m := v.machine
	m.Done, m.saved.Done = 0, 0
	m.passes++
	p := newPass(m, []Round{r}, m.w.Commit)
	p.trial = trial
	for err == nil && len(p.remaining()) > 0 {
		err = p.advance(ctx)
	}
	return p.outcomes, err
}

// Query is Store.Query on the view.
func (v *View) Query(ctx context.Context, stmts []*pb.Statement) (results []*pb.Result, err error) {
	err = v.use(ctx, func(ctx context.Context) (err error) {
		results, err = v.machine.w.Query(ctx, stmts)
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// ReadOnly is Store.ReadOnly on the view's schema.
func (v *View) ReadOnly(ctx context.Context, sql string) (only bool, err error) {
	err = v.use(ctx, func(context.Context) (err error) {
		only, err = v.machine.w.ReadOnly(sql)
		return err
	})
	return only, err
}

func (v *View) use(ctx context.Context, do func(context.Context) error) error {
	return v.store.use(ctx, func(ctx context.Context, _ *database) error {
		if v.db == nil {
			return ErrStale
		}
		err := do(ctx)
		if fault := v.overlay.Err(); fault != nil {
			// SQLite's account of a failed disk may have passed for an outcome.
			v.release()
			return fmt.Errorf("the tentative view failed: %w", fault)
		}
		return err
	})
}

// Close drops the view.
func (v *View) Close() error {
	v.store.swap.RLock()
	defer v.store.swap.RUnlock()
	v.release()
	return nil
}

// release needs store.swap held, in either way.
func (v *View) release() {
	db := v.db
	if db == nil {
		return
	}
	if v.machine != nil {
		v.machine.w.Close()
	}
	if v.overlay != nil {
		v.overlay.Close()
	}
	if v.pin != nil {
		db.readers.end(v.pin)
		db.log.pins.Add(-1)
	}
	v.db, v.pin, v.overlay, v.machine = nil, nil, nil, nil
	db.viewsMu.Lock()
	delete(db.views, v)
	db.viewsMu.Unlock()
}
