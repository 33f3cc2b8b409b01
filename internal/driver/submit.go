package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

// ErrBacklog is wrapped by the error for a write past the pending limits.
var ErrBacklog = errors.New("too much pending work")

// NoMajority is the error for a write that needs a majority in reach.
type NoMajority struct{ InReach, Voters int }

func (NoMajority) Error() string { return "no majority" }

// Ticket follows one of this node's transactions.
type Ticket struct {
	ID lane.ID
	// Majority is whether one was in reach when it was submitted.
	Majority bool
	// Done is closed once the fields below are set.
	Done chan struct{}
	// Outcome is nil if the ticket was abandoned; Stored then says whether the
	// transaction is on disk.
	Outcome      *pb.Outcome
	Round, Index uint64

	flush uint64
	at    time.Duration
	lost  error
}

// writes is this node's transactions that someone may be waiting for.
type writes struct {
	// tickets is in lane order.
	tickets []*Ticket
	// begun and stored count the flushes.
	begun, stored uint64
	// epoch rises when the replica is replaced, and what it had not stored is lost.
	epoch uint64
	// barrier is an empty transaction that nobody else has heard of yet.
	barrier *Ticket
}

func (w *writes) beginFlush() uint64 {
	w.begun++
	w.barrier = nil
	return w.begun
}

// abandon ends the tickets of a flush and all later ones.
func (w *writes) abandon(from uint64, why error) {
	w.barrier = nil
	w.tickets = slices.DeleteFunc(w.tickets, func(t *Ticket) bool {
		if t.flush < from {
			return false
		}
		if t.flush > w.stored {
			t.lost = why
		}
		close(t.Done)
		return true
	})
}

// strand ends the stored tickets past a place in the lane, for a member that
// has stopped and will decide no more.
func (w *writes) strand(decided uint64) {
	w.tickets = slices.DeleteFunc(w.tickets, func(t *Ticket) bool {
		if t.ID.Seq <= decided || t.flush > w.stored {
			return false
		}
		close(t.Done)
		return true
	})
}

// Submit appends a transaction to this node's lane, if need be only with a
// majority in reach. On error nothing was stored.
func (d *Driver) Submit(draft lane.Draft, needMajority bool) (*Ticket, error) {
	d.mu.Lock()
	t, err := d.submit(draft, needMajority)
	d.mu.Unlock()
	d.flushSoon()
	return t, err
}

// Barrier submits an empty transaction. Callers share one until it leaves this
// node, since until then it cannot have been decided before any of them asked.
func (d *Driver) Barrier(needMajority bool) (*Ticket, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.writes.barrier != nil {
		return d.writes.barrier, d.admits(0, needMajority)
	}
	t, err := d.submit(lane.Draft{}, needMajority)
	d.writes.barrier = t
	wake(d.flushWanted)
	return t, err
}

func (d *Driver) submit(draft lane.Draft, needMajority bool) (*Ticket, error) {
	if err := d.admits(len(draft.Body), needMajority); err != nil {
		return nil, err
	}
	now := d.now()
	d.replica.Advance(now)
	txn, err := d.replica.Submit(draft)
	if err != nil {
		return nil, err
	}
	t := &Ticket{ID: txn.ID, Majority: d.replica.Majority(), Done: make(chan struct{}), flush: d.writes.begun + 1, at: now.Mono}
	d.writes.tickets = append(d.writes.tickets, t)
	return t, nil
}

// Admits says why a write of this size would be refused now, if it would.
func (d *Driver) Admits(size int, needMajority bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.admits(size, needMajority)
}

func (d *Driver) admits(size int, needMajority bool) error {
	if err := d.writable(); err != nil {
		return err
	}
	r := d.replica
	if needMajority && !r.Majority() {
		return NoMajority{r.VotersInReach(), len(r.Roster().Voters())}
	}
	if count, bytes := r.Log().Pending(); count >= d.cfg.MaxPendingTxns || bytes+int64(size) > d.cfg.MaxPendingBytes {
		return fmt.Errorf("%w: %d transactions of %d MiB are undecided, and the limits are %d and %d MiB; meet a majority of voters first",
			ErrBacklog, count, bytes>>20, d.cfg.MaxPendingTxns, d.cfg.MaxPendingBytes>>20)
	}
	if r.HistoryBytes() > d.cfg.HistoryBytes+2*d.cfg.MaxPendingBytes {
		return fmt.Errorf("%w: the database is still applying earlier rounds; try again shortly", ErrBacklog)
	}
	return nil
}

// Stored waits for a ticket's transaction to reach the disk, or says why it never will.
func (d *Driver) Stored(t *Ticket) error {
	for {
		flushed := d.Signals.Flushed.Next()
		d.mu.Lock()
		stored, lost := d.writes.stored >= t.flush, t.lost
		d.mu.Unlock()
		if stored || lost != nil {
			return lost
		}
		<-flushed
	}
}

// Settle runs f like Update, then waits until all that the replica held by then
// is on disk. Only then may what f saw or made leave the node.
func (d *Driver) Settle(ctx context.Context, f func(*replica.Replica) error) error {
	var flush, epoch uint64
	var err error
	d.Update(func(r *replica.Replica) {
		if err = d.journaling(); err == nil {
			flush, epoch, err = d.writes.begun+1, d.writes.epoch, f(r)
		}
	})
	for err == nil {
		flushed := d.Signals.Flushed.Next()
		d.mu.Lock()
		stored := d.writes.stored >= flush
		if d.writes.epoch != epoch {
			stored, err = false, Fault{errors.New("a journal write failed; try again")}
		} else {
			err = d.journaling()
		}
		d.mu.Unlock()
		if stored {
			return nil
		}
		if err == nil {
			select {
			case <-flushed:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return err
}

// answer gives the first ticket its outcome, if it is for this transaction.
func (d *Driver) answer(id lane.ID, outcome *pb.Outcome, round, index uint64, now time.Duration) {
	w := &d.writes
	if len(w.tickets) == 0 || w.tickets[0].ID != id {
		return
	}
	t := w.tickets[0]
	w.tickets[0], w.tickets = nil, w.tickets[1:]
	t.Outcome, t.Round, t.Index = outcome, round, index
	d.stats.observe(now - t.at)
	close(t.Done)
}
