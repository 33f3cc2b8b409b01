package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func lockPath(token uint64) string { return "/locks/" + strconv.FormatUint(token, 10) }

// Acquire is canvass.Cluster.Acquire.
func (c *Client) Acquire(ctx context.Context, r canvass.LockRequest) (*canvass.Lock, error) {
	req := change(http.MethodPost, "/locks", wire.LockRequest{Items: r.Items, Priority: r.Priority, TTL: wire.Duration(r.TTL), Owner: r.Owner})
	req.stores = false // The node withdraws a request whose connection breaks.
	var l wire.Lock
	if err := c.timed(ctx, req, "timeout", maxWait, &l); err != nil {
		return nil, err
	}
	return new(l.Decode()), nil
}

// Renew is canvass.Cluster.Renew.
func (c *Client) Renew(ctx context.Context, token uint64) error {
	_, err := c.transact(ctx, change(http.MethodPost, lockPath(token)+"/renew", nil))
	return err
}

// Release is canvass.Cluster.Release.
func (c *Client) Release(ctx context.Context, token uint64) error {
	_, err := c.transact(ctx, change(http.MethodDelete, lockPath(token), nil))
	return err
}

// Locks is canvass.Cluster.Locks.
func (c *Client) Locks(ctx context.Context) ([]canvass.Lock, error) {
	var a struct{ Locks []wire.Lock }
	err := c.do(ctx, get("/locks", nil), &a)
	locks := make([]canvass.Lock, len(a.Locks))
	for i, l := range a.Locks {
		locks[i] = l.Decode()
	}
	return locks, err
}
