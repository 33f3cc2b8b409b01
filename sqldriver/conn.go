package sqldriver

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"

	"github.com/canvassdb/canvass"
)

// conn holds no connection of its own, only the Tx in progress. So it is never
// bad, and database/sql has no cause to retry on another.
type conn struct {
	*connector
	tx *tx
}

func (c *conn) Close() error { return nil }

func (c *conn) Ping(ctx context.Context) error {
	_, err := c.cluster.Query(ctx, canvass.Local, "SELECT 1")
	return err
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	s := statement(query, args)
	if c.tx != nil {
		return c.tx.add(s), nil
	}
	results, err := c.write(ctx, s)
	if err != nil {
		return nil, err
	}
	return &result{of: &results[0]}, nil
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.tx != nil {
		return nil, errReadInTx
	}
	s := statement(query, args)
	// Only a write with RETURNING has rows, so most reads are spared the question.
	if strings.Contains(strings.ToLower(query), "returning") {
		readOnly, err := c.cluster.ReadOnly(ctx, query)
		if err != nil {
			return nil, err
		}
		if !readOnly {
			results, err := c.write(ctx, s)
			if err != nil {
				return nil, err
			}
			return &rows{of: results[0]}, nil
		}
	}
	r, err := c.cluster.Query(ctx, c.level, s.SQL, s.Args...)
	if err != nil {
		return nil, err
	}
	return &rows{of: *r}, nil
}

// write commits stmts atomically, and returns a result for each.
func (c *conn) write(ctx context.Context, stmts ...canvass.Statement) ([]canvass.Result, error) {
	w, _ := ctx.Value(writeKey{}).(canvass.Write)
	w.Statements, w.Separate = stmts, false
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	send := c.cluster.Execute
	if c.queue {
		send = c.cluster.Submit
	}
	t, err := send(ctx, w)
	if err != nil {
		return nil, err
	}
	results := make([]canvass.Result, len(stmts))
	copy(results, t.Results)
	return results, nil
}

func statement(query string, args []driver.NamedValue) canvass.Statement {
	s := canvass.Statement{SQL: query, Args: make([]any, len(args))}
	for i, arg := range args {
		s.Args[i] = arg.Value
		if blob, ok := arg.Value.([]byte); ok {
			s.Args[i] = bytes.Clone(blob) // The caller may reuse it before Commit.
		}
		if arg.Name != "" {
			s.Args[i] = sql.Named(arg.Name, s.Args[i])
		}
	}
	return s
}

// Prepare only keeps the text: the node caches compiled statements itself.
func (c *conn) Prepare(query string) (driver.Stmt, error) { return &stmt{c, query}, nil }

type stmt struct {
	conn  *conn
	query string
}

func (s *stmt) Close() error  { return nil }
func (s *stmt) NumInput() int { return -1 }

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
}

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), positional(args))
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), positional(args))
}

func positional(values []driver.Value) []driver.NamedValue {
	args := make([]driver.NamedValue, len(values))
	for i, v := range values {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: v}
	}
	return args
}
