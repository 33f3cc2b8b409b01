package guard

import (
	"context"
	"errors"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// Reader is a read-only, bounded connection, for one goroutine at a time.
type Reader struct{ handle }

// OpenReader opens an existing database.
func OpenReader(o Options) (*Reader, error) {
	r := &Reader{handle{options: o, readOnly: true}}
	if err := r.ready(); err != nil {
		return nil, err
	}
	return r, nil
}

// Query runs statements on one snapshot. A failure is in that statement's
// result, as is "query timeout" when ctx's deadline passes. Our own tables are
// left out of listings. An error is ctx's cancellation or a local fault.
func (r *Reader) Query(ctx context.Context, stmts []*pb.Statement) ([]*pb.Result, error) {
	return r.query(ctx, stmts)
}

// Own is as Writer.Own.
func (r *Reader) Own(sql string, row func(*sqlite3.Stmt) error, args ...any) error {
	return r.own(sql, row, args)
}

// ReadOnly reports whether all of sql compiles, only reads, and does not call
// assert(). An error is a local fault.
func (h *handle) ReadOnly(sql string) (bool, error) {
	if err := h.ready(); err != nil {
		return false, err
	}
	c := h.c
	c.enter(context.Background(), reading, 0)
	err := c.compileAll(sql)
	c.leave()
	h.tidy()
	if _, rejected := asRejection(err); rejected || errors.As(err, new(exhaustion)) {
		return false, nil
	}
	return err == nil && !c.asserts, err
}

func (c *conn) compileAll(script string) (err error) {
	defer c.rescue(&err)
	// Compiling alone does not notice that a table has been dropped or replaced.
	if err := c.control("SELECT 1 FROM sqlite_master LIMIT 1"); err != nil {
		return err
	}
	forget(c.queries) // the authorizer must see each statement
	c.asserts = false
	for script = skipEmpty(script); script != ""; {
		var s *statement
		if s, script, err = c.compile(script); err != nil {
			return err
		}
		if s != nil && !s.cached {
			s.Close()
		}
	}
	return nil
}

// query runs stmts, and again with the whole heap if they need it.
func (h *handle) query(ctx context.Context, stmts []*pb.Statement) ([]*pb.Result, error) {
	if err := h.ready(); err != nil {
		return nil, err
	}
	defer h.tidy()
	// A new connection would not see the transaction that the caller has open.
	canRetry := h.c.sqlite.GetAutocommit()
	results, err := h.c.queryAll(ctx, stmts)
	if errors.Is(err, errHeap) && canRetry {
		if err := h.reopen(MaxHeap); err != nil {
			return nil, err
		}
		results, err = h.c.queryAll(ctx, stmts)
	}
	var exhausted exhaustion
	switch {
	case errors.As(err, &exhausted):
		return failRest(results, stmts, rejection(exhausted)), nil
	case errors.Is(err, context.DeadlineExceeded):
		return failRest(results, stmts, errTimeout), nil
	case err != nil:
		return nil, err
	}
	return results, nil
}

// failRest gives a result to each Statement that has none.
func failRest(results []*pb.Result, stmts []*pb.Statement, why rejection) []*pb.Result {
	n := 0
	for _, s := range stmts {
		if s.GetSql() == "" {
			continue
		}
		if n++; n > len(results) {
			results = append(results, &pb.Result{Error: string(why)})
		}
	}
	return results
}

// queryAll returns the results so far even with an error.
func (c *conn) queryAll(ctx context.Context, stmts []*pb.Statement) (results []*pb.Result, err error) {
	c.enter(ctx, reading, MaxQueryResult)
	defer c.leave()
	defer c.rescue(&err)
	c.dice.reset(nil, 0, 0, true)

	// Outside a transaction, the savepoint starts one, and so holds a snapshot.
	if err := c.control("SAVEPOINT query"); err != nil {
		return nil, err
	}
	err = c.queryEach(stmts, &results)
	if c.sqlite.GetAutocommit() { // SQLite has rolled back after a fault
		return results, err
	}
	if err := c.control("RELEASE query"); err != nil {
		c.broken = true
		return nil, err
	}
	return results, err
}

func (c *conn) queryEach(stmts []*pb.Statement, results *[]*pb.Result) error {
	for _, s := range stmts {
		if s.GetSql() == "" {
			continue
		}
		if err := c.ctx.Err(); err != nil {
			return err
		}
		result, room := &pb.Result{}, c.room
		err := c.runScript(s, result)
		if why, ok := asRejection(err); ok {
			result, c.room = &pb.Result{Error: string(why)}, room
		} else if err != nil {
			return err
		}
		*results = append(*results, result)
	}
	return nil
}
