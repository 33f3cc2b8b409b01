// Package bench is the canvass bench command, and the closed-loop load and
// workloads that it shares with the comparison in the bench module.
package bench

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// drainTime is how long the writes in flight at the end may take to finish.
	drainTime = 30 * time.Second
	// retryPause keeps a client that is being refused from spinning.
	retryPause = 2 * time.Millisecond
)

// Writer is one client. It makes write number n, and returns nil only once
// that is acknowledged as committed.
type Writer func(ctx context.Context, n int64) error

// Load is a closed loop: each client starts a write when its last is answered.
type Load struct {
	Clients []Writer
	// Warmup comes before the measured window, which lasts Duration.
	Warmup, Duration time.Duration
	// First is the number of the first write, for a load that follows another.
	First int64
	// Persist carries on after failed writes. Otherwise the first ends the load.
	Persist bool
	// Opened and Closed, if set, are called at the two ends of the window.
	Opened, Closed func()
}

// Count is how many writes were tried, warm-up included.
type Count struct {
	// Acked writes must have been applied. Failed ones may have been.
	Acked, Failed int64
}

// Tried is the number of writes begun.
func (c Count) Tried() int64 { return c.Acked + c.Failed }

// Add adds other to c.
func (c *Count) Add(other Count) {
	c.Acked += other.Acked
	c.Failed += other.Failed
}

// Result is what a Load saw.
type Result struct {
	Count
	Window time.Duration
	// InWindow counts the writes that were acknowledged within the window.
	InWindow int64
	// Latencies, in rising order, has those and the writes in flight when the
	// window closed, so that a stall at the end is not hidden.
	Latencies []time.Duration
	// Pauses has each client's longest time without an acknowledgement.
	Pauses []time.Duration
}

// Rate is the writes acknowledged per second.
func (r *Result) Rate() float64 { return float64(r.InWindow) / r.Window.Seconds() }

// Millis is a quantile of the latencies in milliseconds: 0 the least, 1 the greatest.
func (r *Result) Millis(q float64) float64 { return Millis(Quantile(r.Latencies, q)) }

// running is what the clients of one Load share.
type running struct {
	persist     bool
	open, close time.Time
	next        atomic.Int64
	stop        context.Context
	fail        context.CancelCauseFunc
}

// Run runs the load. Even when ctx ends or a write fails, the writes in flight
// are given time to finish, so that none lands after the caller has cleaned up.
func (l Load) Run(ctx context.Context) (*Result, error) {
	r := &running{persist: l.Persist, open: time.Now().Add(l.Warmup)}
	r.close = r.open.Add(l.Duration)
	r.next.Store(l.First)
	r.stop, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	writing, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()

	parts := make([]Result, len(l.Clients))
	var clients sync.WaitGroup
	for i, write := range l.Clients {
		clients.Go(func() { parts[i] = r.client(writing, write) })
	}
	r.at(r.open, l.Opened)
	r.at(r.close, l.Closed)
	defer time.AfterFunc(drainTime, abandon).Stop()
	clients.Wait()
	if err := context.Cause(r.stop); err != nil {
		return nil, err
	}

	total := &Result{Window: l.Duration}
	for _, part := range parts {
		total.Add(part.Count)
		total.InWindow += part.InWindow
		total.Latencies = append(total.Latencies, part.Latencies...)
		total.Pauses = append(total.Pauses, part.Pauses...)
	}
	if total.InWindow == 0 {
		return nil, errors.New("no write was acknowledged in the time allowed; try a longer duration")
	}
	slices.Sort(total.Latencies)
	return total, nil
}

func (r *running) at(t time.Time, do func()) {
	select {
	case <-r.stop.Done():
	case <-time.After(time.Until(t)):
		if do != nil {
			do()
		}
	}
}

func (r *running) client(ctx context.Context, write Writer) (seen Result) {
	var pause time.Duration
	lastAck := r.open
	for time.Now().Before(r.close) && r.stop.Err() == nil {
		began := time.Now()
		if err := write(ctx, r.next.Add(1)-1); err != nil {
			seen.Failed++
			if !r.persist {
				r.fail(err)
			}
			time.Sleep(retryPause)
			continue
		}
		seen.Acked++
		now := time.Now()
		if !now.After(r.open) {
			continue
		}
		if !now.After(r.close) {
			seen.InWindow++
		}
		seen.Latencies = append(seen.Latencies, now.Sub(began))
		pause, lastAck = max(pause, now.Sub(lastAck)), now
	}
	seen.Pauses = []time.Duration{max(pause, time.Since(lastAck))}
	return seen
}
