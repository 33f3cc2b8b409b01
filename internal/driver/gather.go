package driver

import (
	"sync/atomic"
	"time"
)

// Under load the next step of a round is never far off, and its flush can store
// and send the transactions that have come meanwhile. That saves each few of
// them a sync and a message of their own. Without load nothing waits.
const (
	// A flush that decides busyTxns or more makes the cluster busy for busyFor.
	busyTxns = 8
	busyFor  = 20 * time.Millisecond
	// gatherFor is the longest that a transaction then waits for a flush.
	gatherFor = 2 * time.Millisecond
)

// gathering puts off the flushes that hold up no round.
type gathering struct {
	// busyUntil is a time on the driver's clock.
	busyUntil atomic.Int64
	armed     atomic.Bool
	timer     *time.Timer
}

func (d *Driver) busy() bool { return int64(time.Since(d.start)) < d.gathering.busyUntil.Load() }

// flushSoon asks for a flush that no vote is waiting for.
func (d *Driver) flushSoon() {
	switch g := &d.gathering; {
	case !d.busy():
		wake(d.flushWanted)
	case !g.armed.Swap(true):
		g.timer.Reset(gatherFor)
	}
}

// disarm is called just before a flush, which takes whatever has gathered.
func (g *gathering) disarm() {
	g.timer.Stop()
	g.armed.Store(false)
}

// noteLoad is told of the rounds that a flush has decided. The caller holds d.mu.
func (d *Driver) noteLoad(after uint64) {
	txns := 0
	for _, round := range d.replica.Rounds(after) {
		txns += len(round.Entries)
	}
	if txns >= busyTxns {
		d.gathering.busyUntil.Store(int64(time.Since(d.start) + busyFor))
	}
}
