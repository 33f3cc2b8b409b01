package client

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// firstWait bounds the request that stores a write. A longer wait goes on by
// the transaction's ID, so that a broken connection no longer hides it.
const firstWait = 8 * time.Second

func statements(path string, query url.Values, stmts []canvass.Statement) (call, error) {
	body, err := wire.Form{Exact: true}.AppendStatements(nil, stmts)
	return call{method: http.MethodPost, path: path, query: query, body: bytes.NewReader(body)}, err
}

func writeCall(path string, w canvass.Write, flags ...string) (call, error) {
	q := url.Values{}
	set := func(name, value string, on bool) {
		if on {
			q.Set(name, value)
		}
	}
	for _, flag := range flags {
		q.Set(flag, "")
	}
	set("transaction", "", !w.Separate)
	set("separate", "", w.Separate)
	set("force", "", w.Force)
	set("migrate", "", w.Migrate)
	set("priority", strconv.Itoa(w.Priority), w.Priority != 0)
	set("id", w.Key, w.Key != "")
	set("requires", w.Requires, w.Requires != "")
	set("expires", w.Expires.String(), w.Expires != 0)
	set("lock", strconv.FormatUint(w.Lock, 10), w.Lock != 0)
	r, err := statements(path, q, w.Statements)
	r.stores = true
	return r, err
}

// Execute is canvass.Cluster.Execute. A node run with --queue-writes treats it as Submit.
func (c *Client) Execute(ctx context.Context, w canvass.Write) (*canvass.Txn, error) {
	r, err := writeCall("/db/execute", w)
	if err != nil {
		return nil, err
	}
	return c.transact(ctx, r)
}

// Submit is canvass.Cluster.Submit.
func (c *Client) Submit(ctx context.Context, w canvass.Write) (*canvass.Txn, error) {
	r, err := writeCall("/db/execute", w, "queue", "wait")
	if err != nil {
		return nil, err
	}
	return c.transact(ctx, r)
}

// Queue is canvass.Cluster.Queue.
func (c *Client) Queue(ctx context.Context, w canvass.Write) (*canvass.Txn, error) {
	r, err := writeCall("/db/execute", w, "queue")
	if err != nil {
		return nil, err
	}
	var a wire.Answer
	if err := c.timed(ctx, r, "timeout", maxWait, &a); err != nil {
		return nil, err
	}
	t, err := c.settle(ctx, &a)
	if errors.Is(err, canvass.ErrPending) {
		err = nil
	}
	return t, err
}

// Request is QueryAll if every statement of w only reads, and then the Txn is
// nil. Otherwise it is Submit, and the results are the Txn's.
func (c *Client) Request(ctx context.Context, level canvass.Level, w canvass.Write) ([]canvass.Result, *canvass.Txn, error) {
	r, err := writeCall("/db/request", w, "queue", "wait")
	if err != nil {
		return nil, nil, err
	}
	r.query.Set("level", string(level))
	var a wire.Answer
	if err := c.timed(ctx, r, "timeout", firstWait, &a); err != nil {
		return nil, nil, err
	}
	if a.Txn == nil && a.Error == "" {
		results, err := wire.DecodeResults(a.Results)
		return results, nil, err
	}
	t, err := c.settle(ctx, &a)
	if t == nil {
		return nil, nil, err
	}
	return t.Results, t, err
}

// transact sends a request that makes a transaction, and waits for its outcome.
func (c *Client) transact(ctx context.Context, r call) (*canvass.Txn, error) {
	var a wire.Answer
	if err := c.timed(ctx, r, "timeout", firstWait, &a); err != nil {
		return nil, err
	}
	return c.settle(ctx, &a)
}

// settle turns an answer into the library's, waiting on if the node's wait ran out before ctx.
func (c *Client) settle(ctx context.Context, a *wire.Answer) (*canvass.Txn, error) {
	if a.Txn == nil && a.Error == "" {
		return nil, nil
	}
	if a.Txn == nil {
		a.Txn = &wire.Txn{State: canvass.Rejected, Error: a.Error}
	}
	if a.Results != nil {
		a.Txn.Results = a.Results
	}
	t, err := a.Txn.Decode()
	if err != nil {
		return nil, err
	}
	if !a.TimedOut {
		return t, outcome(t, nil)
	}
	decided, err := c.Wait(ctx, t.ID)
	if decided == nil {
		return t, &canvass.PendingError{Txn: t, Cause: err}
	}
	decided.Statements = nil
	return decided, err
}

func outcome(t *canvass.Txn, cause error) error {
	switch t.State {
	case canvass.Committed:
		return nil
	case canvass.Pending:
		return &canvass.PendingError{Txn: t, Cause: cause}
	default:
		return &canvass.RejectedError{Txn: t}
	}
}

// Query is canvass.Cluster.Query.
func (c *Client) Query(ctx context.Context, level canvass.Level, sql string, args ...any) (*canvass.Result, error) {
	results, err := c.QueryAll(ctx, level, []canvass.Statement{{SQL: sql, Args: args}})
	if err != nil {
		return nil, err
	}
	if len(results) == 0 {
		return nil, wire.Invalid("no statements") // An empty statement has no result.
	}
	if results[0].Error != "" {
		return nil, &canvass.QueryError{Message: results[0].Error}
	}
	return &results[0], nil
}

// QueryAll is canvass.Cluster.QueryAll.
func (c *Client) QueryAll(ctx context.Context, level canvass.Level, stmts []canvass.Statement) ([]canvass.Result, error) {
	r, err := statements("/db/query", url.Values{"level": {string(level)}}, stmts)
	if err != nil {
		return nil, err
	}
	var a wire.Answer
	if err := c.do(ctx, r, &a); err != nil {
		return nil, err
	}
	return wire.DecodeResults(a.Results)
}

// ReadOnly is canvass.Cluster.ReadOnly.
func (c *Client) ReadOnly(ctx context.Context, sql string) (bool, error) {
	r, err := statements("/db/classify", nil, []canvass.Statement{{SQL: sql}})
	if err != nil {
		return false, err
	}
	var a struct {
		ReadOnly [1]bool `json:"read_only"`
	}
	err = c.do(ctx, r, &a)
	return a.ReadOnly[0], err
}
