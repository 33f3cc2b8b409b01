package canvass

import (
	"context"
	"errors"
	"time"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/pb"
)

// Query runs one read. SQL that fails gives a *QueryError.
func (c *Cluster) Query(ctx context.Context, level Level, sql string, args ...any) (*Result, error) {
	results, err := c.QueryAll(ctx, level, []Statement{{sql, args}})
	if err != nil {
		return nil, err
	}
	return onlyResult(results)
}

func onlyResult(results []Result) (*Result, error) {
	switch {
	case len(results) == 0:
		return nil, errorOf(ErrInvalid, "no statements")
	case results[0].Error != "":
		return nil, &QueryError{results[0].Error}
	}
	return &results[0], nil
}

// QueryAll runs reads on one snapshot. SQL that fails does so in its own Result.
func (c *Cluster) QueryAll(ctx context.Context, level Level, stmts []Statement) ([]Result, error) {
	encoded, err := encodeStatements(stmts)
	if err != nil {
		return nil, err
	}
	results, err := c.query(ctx, level, encoded)
	if err != nil {
		return nil, err
	}
	return decodeResults(results), nil
}

func (c *Cluster) query(ctx context.Context, level Level, stmts []*pb.Statement) ([]*pb.Result, error) {
	if err := c.driver.Readable(); err != nil {
		return nil, public(err)
	}
	ctx, cancel := either(ctx, c.ctx)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, MaxQueryTime)
	defer cancel()
	run := c.state.Query
	switch level {
	case "", Local:
	case Tentative:
		run = c.view.Query
	case Linearizable:
		if err := c.catchUp(ctx); err != nil {
			return nil, err
		}
	default:
		return nil, errorOf(ErrInvalid, "%q is not a level: use none, tentative or linearizable", level)
	}
	results, err := run(ctx, stmts)
	return results, c.failed(ctx, err)
}

// catchUp commits an empty transaction, after which this node has every write
// that was committed anywhere before. Polling a majority would not do: a round
// may be committed on the strength of marks that none of them has seen together.
func (c *Cluster) catchUp(ctx context.Context) error {
	barrier, err := c.driver.Barrier(true)
	if err != nil {
		return public(err)
	}
	return c.awaitWithMajority(ctx, barrier)
}

// awaitWithMajority waits for the outcome of a transaction that changes nothing
// that users see, and gives up if the majority goes out of reach.
func (c *Cluster) awaitWithMajority(ctx context.Context, ticket *driver.Ticket) error {
	check := time.NewTicker(250 * time.Millisecond)
	defer check.Stop()
	for {
		select {
		case <-ticket.Done:
			if ticket.Outcome == nil {
				return c.abandoned(ticket)
			}
			return nil
		case <-ctx.Done():
			return c.failed(ctx, ctx.Err())
		case <-check.C:
			if err := c.driver.Admits(0, true); err != nil && !errors.Is(err, driver.ErrBacklog) {
				return public(err)
			}
		}
	}
}

// ReadOnly reports whether sql only reads, without running it. SQL that compiles
// on neither the committed nor the tentative schema is not read-only.
func (c *Cluster) ReadOnly(ctx context.Context, sql string) (bool, error) {
	if err := c.driver.Readable(); err != nil {
		return false, public(err)
	}
	only, err := c.state.ReadOnly(ctx, sql)
	if err == nil && !only {
		only, err = c.view.ReadOnly(ctx, sql)
	}
	return only, c.failed(ctx, err)
}
