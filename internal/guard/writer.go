package guard

import (
	"context"
	"errors"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

var (
	errNoBatch   = errors.New("no batch is open")
	errBatchOpen = errors.New("a batch is already open")
)

// Writer is a guarded read-write connection, for one goroutine at a time.
type Writer struct {
	handle
	batch   bool // the caller has a batch open
	keysOff bool // for a migrate transaction
	lessons map[lessonKey]*lesson
	blank   lesson // for a first attempt
}

// lessonKey includes the seed and time, because a tentative transaction that is
// refused gives up its Key to the next.
type lessonKey struct {
	key  [2]uint64
	seed string
	time int64
}

func (t *Txn) lessonKey() lessonKey { return lessonKey{t.Key, string(t.Body.Seed), t.Body.Time} }

// OpenWriter opens or creates the database.
func OpenWriter(o Options) (*Writer, error) {
	w := &Writer{handle: handle{options: o}, lessons: map[lessonKey]*lesson{}}
	if err := w.ready(); err != nil {
		return nil, err
	}
	return w, nil
}

// Begin opens a batch: one SQLite transaction for many user transactions.
func (w *Writer) Begin() error {
	if w.batch {
		return errBatchOpen
	}
	if err := w.ready(); err != nil {
		return err
	}
	w.batch = true
	err := w.c.begin()
	if err != nil {
		w.Rollback()
	}
	return err
}

func (c *conn) begin() (err error) {
	defer c.rescue(&err)
	if err := c.control("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	return c.checkSchema()
}

// intact checks that the caller's batch is still open. If it is not, it is ended.
func (w *Writer) intact() error {
	if !w.batch {
		return errNoBatch
	}
	if w.c == nil || w.c.broken || w.c.sqlite.GetAutocommit() {
		w.Rollback()
		return ErrBatchLost
	}
	return nil
}

// Commit ends the batch. On error it has been rolled back.
func (w *Writer) Commit() error {
	if err := w.intact(); err != nil {
		return err
	}
	if err := w.own("COMMIT", nil, nil); err != nil {
		w.Rollback()
		return err
	}
	w.endBatch()
	return nil
}

// Rest gives back the page cache of a writer that has been busy and no longer is.
func (w *Writer) Rest() {
	if !w.batch && w.c != nil && len(w.c.Buf) > restingHeap {
		w.drop()
	}
}

// Rollback drops the batch, if one is open.
func (w *Writer) Rollback() {
	if !w.batch {
		return
	}
	if c := w.c; c != nil && !c.broken {
		if !c.sqlite.GetAutocommit() && w.own("ROLLBACK", nil, nil) != nil {
			c.broken = true
		} else if c.schema.edits != c.schema.settled {
			c.schemaChanged(true)
		}
	}
	w.endBatch()
}

func (w *Writer) endBatch() {
	w.batch = false
	w.tidy()
	if w.c != nil {
		w.c.schema.settled = w.c.schema.edits
		if w.keysOff && w.c.enforceKeys(true) != nil {
			w.drop()
		}
	}
	w.keysOff = false
}

func (c *conn) enforceKeys(on bool) error {
	c.forgetStatements()
	_, err := c.sqlite.Config(sqlite3.DBCONFIG_ENABLE_FKEY, on)
	return err
}

// Run runs one transaction inside the open batch. A rejection is an outcome,
// the same on every replica whatever the batching. An error is ErrBatchLost,
// ErrAlone, ctx's, or a local fault; never a result. After any error but
// ErrAlone the batch has been rolled back.
func (w *Writer) Run(ctx context.Context, t Txn) (*pb.Outcome, error) {
	if err := w.intact(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		w.Rollback()
		return nil, err
	}
	// After RunAlone the connection may have the whole heap, or keys off.
	if t.Body.Migrate || t.More != nil || w.keysOff || w.c.heap != usualHeap ||
		len(w.lessons) > 0 && w.lessons[t.lessonKey()] != nil {
		return nil, ErrAlone
	}
	// An overlay holds a long batch, which is dear to lose.
	hasty := w.options.VFS == ""
	w.blank = lesson{}
	outcome, err := w.c.attempt(ctx, t, &w.blank, hasty)
	if err == nil {
		return outcome, nil
	}
	w.Rollback()
	if !errors.Is(err, errRestart) {
		return nil, err
	}
	if len(w.lessons) >= maxLessons {
		clear(w.lessons)
	}
	learned := w.blank
	w.lessons[t.lessonKey()] = &learned
	return nil, ErrBatchLost
}

// RunAlone runs a transaction that needs a SQLite transaction (and perhaps a
// fresh connection) of its own. No batch may be open. On success it leaves a
// batch open, holding the transaction's effects if any, to which the caller adds
// only its own bookkeeping before Commit. It never returns ErrBatchLost or
// ErrAlone.
func (w *Writer) RunAlone(ctx context.Context, t Txn) (*pb.Outcome, error) {
	if w.batch {
		return nil, errBatchOpen
	}
	l := w.lessons[t.lessonKey()]
	if delete(w.lessons, t.lessonKey()); l == nil {
		l = &lesson{}
	}
	for l.outcome == nil {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := w.beginAlone(l.fresh, t.Body.Migrate); err != nil {
			return nil, err
		}
		outcome, err := w.c.attempt(ctx, t, l, false)
		if err == nil {
			return outcome, nil
		}
		if w.Rollback(); !errors.Is(err, errRestart) {
			return nil, err
		}
	}
	if err := w.Begin(); err != nil {
		return nil, err
	}
	return l.outcome, nil
}

func (w *Writer) beginAlone(fresh, migrate bool) (err error) {
	if fresh {
		err = w.reopen(MaxHeap)
	} else {
		err = w.ready()
	}
	if err != nil {
		return err
	}
	if w.keysOff = migrate; migrate {
		if err := w.c.enforceKeys(false); err != nil {
			return err
		}
	}
	return w.Begin()
}

// Own runs our own SQL, free of the authorizer and unseen by the Observer and
// by users' changes() and last_insert_rowid(), from a statement cache of its
// own. Arguments are int64, string, []byte or nil. row, if not nil, is called
// for each result row. Panics in SQLite become errors.
func (w *Writer) Own(sql string, row func(*sqlite3.Stmt) error, args ...any) error {
	if w.batch {
		// Otherwise the statement would commit by itself.
		if err := w.intact(); err != nil {
			return err
		}
	}
	return w.own(sql, row, args)
}

// Query runs read-only statements on the writer's own connection, as
// Reader.Query does, seeing the open batch. The tentative view uses it. Only a
// query that runs out of memory or stack loses the batch: it fails in its
// result, and the next use of the batch gives ErrBatchLost.
func (w *Writer) Query(ctx context.Context, stmts []*pb.Statement) ([]*pb.Result, error) {
	if w.batch {
		if err := w.intact(); err != nil {
			return nil, err
		}
	}
	return w.query(ctx, stmts)
}

// Columns names a table's columns in the order of an Observer's rows. It is
// cached, and may not be called from an Observer.
func (w *Writer) Columns(table string) ([]string, error) {
	if err := w.ready(); err != nil {
		return nil, err
	}
	return w.c.storedColumns(table)
}
