package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func txnPath(id string) string { return "/txns/" + url.PathEscape(id) }

// Txn is canvass.Cluster.Txn.
func (c *Client) Txn(ctx context.Context, id string) (*canvass.Txn, error) {
	var t wire.Txn
	if err := c.do(ctx, get(txnPath(id), nil), &t); err != nil {
		return nil, err
	}
	return t.Decode()
}

// Wait is canvass.Cluster.Wait.
func (c *Client) Wait(ctx context.Context, id string) (*canvass.Txn, error) {
	var answer wire.Txn
	if err := c.timed(ctx, get(txnPath(id), url.Values{}), "wait", maxWait, &answer); err != nil {
		return nil, err
	}
	t, err := answer.Decode()
	if err != nil {
		return nil, err
	}
	// A node that ends the wait early is shutting down.
	cause := canvass.ErrClosed
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 50*time.Millisecond {
		cause = context.DeadlineExceeded
	}
	return t, outcome(t, cause)
}

// Retry is canvass.Cluster.Retry.
func (c *Client) Retry(ctx context.Context, id string) (*canvass.Txn, error) {
	return c.transact(ctx, change(http.MethodPost, txnPath(id)+"/retry", nil))
}

func filterQuery(f canvass.TxnFilter) url.Values {
	q := url.Values{"state": {string(f.State)}, "origin": {f.Origin}, "page": {f.Page}, "limit": {strconv.Itoa(f.Limit)}}
	if f.Newest {
		q.Set("newest", "")
	}
	return q
}

// Txns is canvass.Cluster.Txns.
func (c *Client) Txns(ctx context.Context, f canvass.TxnFilter) (*canvass.TxnPage, error) {
	var page wire.TxnPage
	if err := c.do(ctx, get("/txns", filterQuery(f)), &page); err != nil {
		return nil, err
	}
	out := &canvass.TxnPage{Next: page.Next}
	for _, item := range page.Txns {
		t, err := item.Decode()
		if err != nil {
			return nil, err
		}
		out.Txns = append(out.Txns, t)
	}
	return out, nil
}

// Cursor is canvass.Cluster.Cursor.
func (c *Client) Cursor(ctx context.Context) (uint64, error) {
	var page wire.TxnPage
	err := c.do(ctx, get("/txns", filterQuery(canvass.TxnFilter{Newest: true, Limit: 1})), &page)
	return page.Cursor, err
}

// Sync is canvass.Cluster.Sync.
func (c *Client) Sync(ctx context.Context) error {
	return c.timed(ctx, call{method: http.MethodPost, path: "/sync", query: url.Values{}}, "timeout", maxWait, &struct{}{})
}
