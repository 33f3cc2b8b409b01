package httpapi

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func (rq *request) listLocks() error {
	var locks []wire.Lock
	for _, l := range rq.c.Locks() {
		locks = append(locks, wire.LockOf(l))
	}
	return list(rq, "locks", locks)
}

func (rq *request) acquire() error {
	var in wire.LockRequest
	timeout := rq.q.wait("timeout", time.Minute)
	if err := rq.decode(&in); err != nil {
		return err
	}
	ctx, cancel := rq.waitContext(timeout)
	defer cancel()
	l, err := rq.c.Acquire(ctx, canvass.LockRequest{Items: in.Items, Priority: in.Priority, TTL: time.Duration(in.TTL), Owner: in.Owner})
	if errors.Is(err, context.DeadlineExceeded) {
		return wire.Errorf(context.DeadlineExceeded, "the lock was not granted within %s; the request is withdrawn", timeout.Round(time.Millisecond))
	}
	if err != nil {
		return err
	}
	return rq.reply(wire.LockOf(*l), nil)
}

// onLock makes the handler of an act on the lock that the path names.
func onLock(act func(*canvass.Cluster, context.Context, uint64) error) func(*request) error {
	return func(rq *request) error {
		token, err := strconv.ParseUint(rq.arg, 10, 64)
		if err != nil {
			return wire.Invalid("a lock's token is the number that acquiring it gave")
		}
		return rq.transact(func(ctx context.Context) (*canvass.Txn, error) { return nil, act(rq.c, ctx, token) })
	}
}
