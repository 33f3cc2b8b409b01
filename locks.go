package canvass

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sqlstate"
	"github.com/canvassdb/canvass/internal/sqlstate/locks"
)

// LockRequest asks for named locks on all its items at once. No request passes
// one of higher priority that waits for any of its items, and equals are served in order.
type LockRequest struct {
	Items    []string
	Priority int
	// TTL is how long a grant lasts unless it is renewed. The default is DefaultLockTTL.
	TTL time.Duration
	// Owner, if set, names the holder, who must release before asking again.
	Owner string
}

// Lock is a grant or, with Token zero, a request that waits.
type Lock struct {
	// Token rises with each grant. Put it in Write.Lock to fence a write.
	Token    uint64        `json:"token"`
	Items    []string      `json:"items"`
	Priority int           `json:"priority"`
	TTL      time.Duration `json:"-"`
	Owner    string        `json:"owner,omitempty"`
	// Member made the request, in transaction Txn.
	Member string `json:"member"`
	Txn    string `json:"txn"`
}

// Locks lists the grants and the waiting requests, in the order of service.
func (c *Cluster) Locks() []Lock {
	list := []Lock{}
	for _, l := range c.state.Locks() {
		list = append(list, c.showLock(l))
	}
	return list
}

func (c *Cluster) showLock(l sqlstate.Lock) Lock {
	return Lock{
		Token: l.Token, Items: slices.Clone(l.Items), Priority: int(l.Priority), TTL: time.Duration(l.TTLMs) * time.Millisecond,
		Owner: l.Owner, Member: c.roster().Name(l.Request.Lane), Txn: formatID(lane.ID(l.Request)),
	}
}

func (c *Cluster) lockOp(ctx context.Context, op *pb.LockOp, priority int, needMajority bool) (*Txn, error) {
	if c.role == pb.Role_READER && op.Kind != pb.LockOp_EXPIRE {
		return nil, errorOf(ErrForbidden, "%s is a reader in %s, and cannot take locks", c.node.Name(), c.Name())
	}
	body := c.newBody()
	body.LockOp = op
	return c.submitBody(ctx, body, priority, needMajority)
}

// Acquire waits for a grant. It needs a majority in reach. If ctx ends first,
// the request is withdrawn and the error is ctx's.
func (c *Cluster) Acquire(ctx context.Context, r LockRequest) (*Lock, error) {
	switch {
	case len(r.Items) == 0 || slices.Contains(r.Items, ""):
		return nil, errorOf(ErrInvalid, "a lock request needs one or more items, none of them empty")
	case r.Priority < 0 || r.Priority > MaxPriority:
		return nil, errorOf(ErrInvalid, "priority %d is not between 0 and %d", r.Priority, MaxPriority)
	case r.TTL < 0:
		return nil, errorOf(ErrInvalid, "a lock's time to live cannot be negative")
	case r.TTL.Milliseconds() > locks.MaxTTLMs:
		return nil, errorOf(ErrLimit, "a lock's time to live is at most 30 days")
	case len(r.Items) > locks.MaxItems:
		return nil, errorOf(ErrLimit, "a lock request names at most %d items, and this one has %d", locks.MaxItems, len(r.Items))
	case len(r.Owner) > locks.MaxName || slices.ContainsFunc(r.Items, func(item string) bool { return len(item) > locks.MaxName }):
		return nil, errorOf(ErrLimit, "the name of a lock's item or owner has at most %d bytes", locks.MaxName)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	op := &pb.LockOp{Kind: pb.LockOp_ACQUIRE, Items: r.Items, Owner: r.Owner, TtlMs: max(cmp.Or(r.TTL, DefaultLockTTL).Milliseconds(), 1)}
	txn, err := c.lockOp(ctx, op, r.Priority, true)
	if pending, ok := errors.AsType[*PendingError](err); ok {
		err = cmp.Or(pending.Cause, ErrClosed)
	} else if err != nil {
		return nil, err
	}
	request, _ := parseID(txn.ID)
	for err == nil {
		changed := c.driver.Signals.Locks.Next()
		l, ok := c.state.Lock(sqlstate.ID(request))
		if !ok {
			return nil, errorOf(ErrUnavailable, "lock request %s was granted and expired before this node heard of it", txn.ID)
		}
		if l.Token != 0 {
			return new(c.showLock(l)), nil
		}
		err = c.await(ctx, changed)
	}
	// If this cannot be stored, the grant will expire like any dead holder's.
	_, _ = c.lockOp(ctx, &pb.LockOp{Kind: pb.LockOp_CANCEL, Request: &pb.Ref{Lane: request.Lane, Seq: request.Seq}}, 0, false)
	return nil, err
}

// Renew restarts a grant's time to live. It returns as Execute does, so with a
// *RejectedError if the lock is no longer held.
func (c *Cluster) Renew(ctx context.Context, token uint64) error {
	_, err := c.lockOp(ctx, &pb.LockOp{Kind: pb.LockOp_RENEW, Token: token}, 0, true)
	return err
}

// Release gives up a grant. It is stored even when cut off, and returns as Submit does.
func (c *Cluster) Release(ctx context.Context, token uint64) error {
	_, err := c.lockOp(ctx, &pb.LockOp{Kind: pb.LockOp_RELEASE, Token: token}, 0, false)
	return err
}

// releasePatience is how long WithLock waits for its release, once stored, to commit.
const releasePatience = 5 * time.Second

// WithLock acquires a lock, runs fn while renewing it, and releases it. fn's
// context ends if the lock may have been lost; only Write.Lock makes sure. If
// fn returns that context's error, WithLock returns its cause.
func (c *Cluster) WithLock(ctx context.Context, r LockRequest, fn func(ctx context.Context, l *Lock) error) (err error) {
	lock, err := c.Acquire(ctx, r)
	if err != nil {
		return err
	}
	live, stop := either(ctx, c.ctx)
	defer stop()
	held, lose := context.WithCancelCause(live)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		lose(c.keepRenewing(held, lock.Token, lock.TTL))
	}()
	defer func() {
		if ctx.Err() == nil && held.Err() != nil && errors.Is(err, context.Canceled) && !errors.Is(err, ErrPending) {
			err = context.Cause(held)
		}
		lose(nil)
		<-renewing
		release, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(lock.TTL, releasePatience))
		defer cancel()
		if failed := c.Release(release, lock.Token); !errors.Is(failed, ErrPending) {
			err = cmp.Or(err, failed)
		}
	}()
	return fn(held, lock)
}

// keepRenewing returns when ctx ends, or a lock has gone unrenewed for its time to live.
func (c *Cluster) keepRenewing(ctx context.Context, token uint64, ttl time.Duration) error {
	until, pause := time.Now().Add(ttl), ttl/3
	for sleep(ctx, min(pause, time.Until(until))) {
		asked := time.Now()
		attempt, cancel := context.WithDeadline(ctx, until)
		err := c.Renew(attempt, token)
		cancel()
		switch {
		case errors.Is(err, ErrClosed):
			return ErrClosed
		case err == nil:
			until, pause = asked.Add(ttl), ttl/3
		case errors.Is(err, ErrRejected) || !time.Now().Before(until):
			// A renewal's kind is left out, or it would pass for that of the caller's own write.
			return errorOf(ErrUnavailable, "lock %d may have been lost: %s", token, err.Error())
		default:
			pause = ttl / 10
		}
	}
	return nil
}

// expireLocks ends the grants that have outlived their time, while this node is
// light server. Every member times them from when it saw them by its own
// monotonic clock, so a successor is ready, and never early.
func (c *Cluster) expireLocks() {
	type lease struct{ token, renewal uint64 }
	var due map[lease]time.Time
	for {
		changed, light := c.driver.Signals.Locks.Next(), false
		c.driver.Inspect(func(r *replica.Replica) { light = r.LightServer() == r.Self() && r.Majority() })
		next, wait := map[lease]time.Time{}, time.Hour
		for _, l := range c.state.Locks() {
			if l.Token == 0 {
				continue
			}
			key := lease{l.Token, l.Renewal}
			at, seen := due[key]
			if !seen {
				at = time.Now().Add(time.Duration(l.TTLMs) * time.Millisecond)
			}
			if light && !time.Now().Before(at) {
				c.expire(l)
				at = time.Now().Add(5 * time.Second)
			}
			if next[key] = at; light {
				wait = min(wait, time.Until(at))
			}
		}
		due = next
		select {
		case <-c.ctx.Done():
			return
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// expire submits the light server's act. If it fails, it is tried again.
func (c *Cluster) expire(l sqlstate.Lock) {
	body := c.newBody()
	body.LockOp = &pb.LockOp{Kind: pb.LockOp_EXPIRE, Token: l.Token, Renewal: l.Renewal}
	if raw, err := body.MarshalVT(); err == nil {
		_, _ = c.driver.Submit(lane.Draft{Body: raw}, true)
	}
}
