package httpapi

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// life is how a Server tells its requests that it is stopping. They find it in
// their context; under any other server there is none.
type life struct {
	// draining ends first, and with it streams and open-ended waits.
	draining context.Context
	drain    context.CancelFunc
	// running ends once writes have had a moment to be decided.
	running context.Context
	stop    context.CancelFunc

	mu     sync.Mutex
	shared atomic.Pointer[sharedDeadline]
}

type lifeKey struct{}

func newLife() *life {
	l := &life{}
	l.running, l.stop = context.WithCancel(context.WithValue(context.Background(), lifeKey{}, l))
	l.draining, l.drain = context.WithCancel(l.running)
	return l
}

// sharingWindow is how much longer than defaultTimeout a write may wait.
const sharingWindow = 100 * time.Millisecond

// sharedDeadline is one context for all the writes that begin within
// sharingWindow, which saves each of them a timer and four allocations.
type sharedDeadline struct {
	ctx context.Context
	// cancel is never needed: ctx ends at its deadline, or with life.running.
	cancel context.CancelFunc
	made   time.Time
}

func (l *life) defaultDeadline() context.Context {
	fresh := func(d *sharedDeadline) bool { return d != nil && time.Since(d.made) < sharingWindow }
	if d := l.shared.Load(); fresh(d) {
		return d.ctx
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.shared.Load()
	if !fresh(d) {
		d = &sharedDeadline{made: time.Now()}
		d.ctx, d.cancel = context.WithTimeout(l.running, defaultTimeout+sharingWindow)
		l.shared.Store(d)
	}
	return d.ctx
}

func (rq *request) life() *life {
	l, _ := rq.r.Context().Value(lifeKey{}).(*life)
	return l
}

// writeContext bounds the wait for a write's outcome.
func (rq *request) writeContext(timeout time.Duration) (context.Context, context.CancelFunc) {
	if l := rq.life(); l != nil && timeout == defaultTimeout {
		return l.defaultDeadline(), func() {}
	}
	return context.WithTimeout(rq.r.Context(), timeout)
}

// waitContext ends when the client leaves, the server starts to shut down, or
// the timeout passes, unless that is zero.
func (rq *request) waitContext(timeout time.Duration) (context.Context, context.CancelFunc) {
	var ctx context.Context
	var cancel context.CancelFunc
	if timeout > 0 {
		ctx, cancel = context.WithTimeout(rq.r.Context(), timeout)
	} else {
		ctx, cancel = context.WithCancel(rq.r.Context())
	}
	l := rq.life()
	if l == nil {
		return ctx, cancel
	}
	forget := context.AfterFunc(l.draining, cancel)
	return ctx, func() {
		forget()
		cancel()
	}
}
