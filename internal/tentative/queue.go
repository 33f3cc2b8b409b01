package tentative

import (
	"context"
	"time"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// Write is a write to be queued.
type Write struct {
	Body     *pb.Body
	Priority uint8
	// Force submits it even if it fails on the view.
	Force bool
}

// Tried is what came of a Write.
type Tried struct {
	Outcome *pb.Outcome
	// Ticket is nil if it was not submitted.
	Ticket *driver.Ticket
	// First is set if it was not submitted because that transaction, which is
	// decided or this node's own, has its key.
	First lane.ID
}

// Queue tries a write on the view and submits it unless it fails there. It does
// not wait for the disk, so that concurrent writes share one journal write.
func (v *View) Queue(ctx context.Context, w Write) (tried Tried, err error) {
	err = v.with(ctx, func() (err error) {
		tried, err = v.queue(ctx, w)
		return err
	})
	return tried, err
}

func (v *View) queue(ctx context.Context, w Write) (tried Tried, err error) {
	raw, err := w.Body.MarshalVT()
	if err == nil {
		err = v.driver.Admits(len(raw), false)
	}
	if err != nil {
		return tried, refusal{err}
	}
	entry := sqlstate.Entry{Priority: w.Priority, Body: raw}
	v.driver.Inspect(func(r *replica.Replica) {
		entry.Lane, entry.Role = r.Self(), r.Roster().Member(r.Self()).Role
	})
	entry.Seq = v.head(entry.Lane) + 1
	if tried.Outcome, err = v.open.Try(ctx, time.Now().UnixMilli(), entry); err != nil {
		return tried, err
	}
	rejected := tried.Outcome.State == pb.Outcome_REJECTED
	if first := tried.Outcome.Repeats; first != nil && (first.Lane == entry.Lane || first.Seq <= v.open.Head(first.Lane)) {
		// The view counts a kept entry as having taken its place in the lane.
		if tried.First = (lane.ID{Lane: first.Lane, Seq: first.Seq}); !rejected {
			v.drop()
		}
		return tried, nil
	}
	if rejected && !w.Force {
		return tried, nil
	}

	w.Body.Tentative = sqlstate.Fingerprint(tried.Outcome.Results)
	if raw, err = w.Body.MarshalVT(); err != nil {
		return tried, err
	}
	if tried.Ticket, err = v.driver.Submit(lane.Draft{Priority: w.Priority, Body: raw}, false); err != nil {
		return tried, err
	}
	switch {
	case rejected:
		// It left no trace, and the next update will run it.
	case tried.Ticket.ID == lane.ID(entry.ID) && v.nothingBetween(tried.Ticket.ID):
		v.note(tried.Ticket.ID)
	default:
		v.drop()
	}
	return tried, nil
}

// nothingBetween reports whether the view had run all that a transaction comes after.
func (v *View) nothingBetween(id lane.ID) (ok bool) {
	v.driver.Inspect(func(r *replica.Replica) {
		t := r.Log().Get(id)
		ok = t != nil
		for i := 0; ok && i < len(t.After); i++ {
			ok = t.After[i].Seq <= v.head(t.After[i].Lane)
		}
	})
	return ok
}
