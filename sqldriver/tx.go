package sqldriver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/canvassdb/canvass"
)

var (
	errReadInTx = fmt.Errorf("canvass: %w: a Tx cannot return rows, since nothing runs until Commit; "+
		"query outside it, or guard the write with assert(condition, message)", errors.ErrUnsupported)
	errReadOnlyTx = fmt.Errorf("canvass: %w: a read-only Tx cannot keep one snapshot between queries; "+
		"use one query, or Cluster.QueryAll", errors.ErrUnsupported)
	errNoResult = fmt.Errorf("canvass: %w: a statement in a Tx has no result until Commit succeeds; "+
		"within it, use last_insert_rowid() or changes() in the SQL", errors.ErrUnsupported)
)

// tx collects statements until Commit.
type tx struct {
	conn *conn
	// ctx is BeginTx's, which database/sql lets govern Commit.
	ctx     context.Context
	stmts   []canvass.Statement
	results []*result
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

// BeginTx takes any isolation level, since every transaction is strictly serializable.
func (c *conn) BeginTx(ctx context.Context, o driver.TxOptions) (driver.Tx, error) {
	if o.ReadOnly {
		return nil, errReadOnlyTx
	}
	c.tx = &tx{conn: c, ctx: ctx}
	return c.tx, nil
}

func (t *tx) add(s canvass.Statement) *result {
	if s.SQL == "" {
		return &result{of: &canvass.Result{}} // The node would give it no slot.
	}
	r := &result{}
	t.stmts, t.results = append(t.stmts, s), append(t.results, r)
	return r
}

func (t *tx) Commit() error {
	t.conn.tx = nil
	if len(t.stmts) == 0 {
		return nil
	}
	results, err := t.conn.write(t.ctx, t.stmts...)
	for i := range results {
		t.results[i].of = &results[i]
	}
	return err
}

func (t *tx) Rollback() error {
	t.conn.tx = nil
	return nil
}

// result is of nothing until its statement has committed.
type result struct{ of *canvass.Result }

func (r *result) LastInsertId() (int64, error) {
	if r.of == nil {
		return 0, errNoResult
	}
	return r.of.LastInsertID, nil
}

func (r *result) RowsAffected() (int64, error) {
	if r.of == nil {
		return 0, errNoResult
	}
	return r.of.RowsAffected, nil
}
