package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func (rq *request) query() error {
	stmts, err := rq.statements()
	if err != nil {
		return err
	}
	return rq.read(stmts)
}

func (rq *request) read(stmts []canvass.Statement) error {
	start, level, form := rq.q.timings(), rq.q.level(), rq.q.form()
	timeout := rq.q.wait("db_timeout", 0)
	fresh := rq.q.duration("freshness", 0) > 0
	if rq.q.flag("freshness_strict") && !rq.q.flag("freshness") {
		rq.q.refuse("freshness_strict", "given with freshness")
	}
	if rq.q.err != nil {
		return rq.q.err
	}
	if fresh && level != canvass.Linearizable && !rq.c.Status().Majority {
		return rq.answerRead(failAll(stmts, "stale read"), form, start)
	}
	ctx := rq.r.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	results, err := rq.c.QueryAll(ctx, level, stmts)
	switch {
	case errors.Is(err, canvass.ErrNoMajority):
		return fmt.Errorf("%w; level=none reads this node's committed state without one", err)
	case errors.Is(err, context.DeadlineExceeded):
		// On an error status a stock client would run the slow query again.
		results = failAll(stmts, "query timeout")
	case err != nil:
		return err
	}
	return rq.answerRead(results, form, start)
}

// failAll gives each statement a slot with message, and makes at least one slot.
func failAll(stmts []canvass.Statement, message string) []canvass.Result {
	return slices.Repeat([]canvass.Result{{Error: message}}, max(1, len(stmts)))
}

func (rq *request) answerRead(results []canvass.Result, form wire.Form, start time.Time) error {
	if len(results) == 0 && !form.Exact {
		results = make([]canvass.Result, 1) // All were empty strings, but clients index the first.
	}
	for i := range results {
		if results[i].Columns == nil && !form.Exact {
			results[i].Columns = []string{} // gorqlite panics on a read without columns.
		}
	}
	rq.out = form.AppendResults(append(rq.out[:0], `{"results":`...), results)
	rq.out = append(appendTime(rq.out, start), "}\n"...)
	rq.send(http.StatusOK, rq.out)
	return nil
}

// unified serves /db/request. Reads beside a write run inside its transaction,
// so that they see it in order.
func (rq *request) unified() error {
	stmts, err := rq.statements()
	if err != nil {
		return err
	}
	for _, s := range stmts {
		readOnly, err := rq.c.ReadOnly(rq.r.Context(), s.SQL)
		if err != nil {
			return err
		}
		if !readOnly {
			if err := rq.require(mayExecute); err != nil {
				return err
			}
			return rq.store(stmts)
		}
	}
	return rq.read(stmts)
}

func (rq *request) classify() error {
	stmts, err := rq.statements()
	if err != nil {
		return err
	}
	readOnly := make([]bool, len(stmts))
	for i, s := range stmts {
		if readOnly[i], err = rq.c.ReadOnly(rq.r.Context(), s.SQL); err != nil {
			return err
		}
	}
	return list(rq, "read_only", readOnly)
}
