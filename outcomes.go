package canvass

import (
	"context"
	"errors"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// errUnheard is why a transaction that may yet arrive is not found.
var errUnheard = errors.New("this node has not heard of it")

// Txn returns a transaction that this node has heard of, in any state. An ID that
// it gave out before it rejoined leads to the resubmission, here as in Wait,
// Retry and Write.Requires.
func (c *Cluster) Txn(_ context.Context, id string) (*Txn, error) {
	place, was, err := c.locate(id)
	if err != nil {
		return nil, err
	}
	txn, err := c.lookUp(place)
	if err == nil {
		txn.Was = was
	}
	return txn, err
}

// Wait waits for a transaction's outcome, and returns as Execute does. One that
// this node has not heard of yet is waited for too.
func (c *Cluster) Wait(ctx context.Context, id string) (*Txn, error) {
	place, was, err := c.locate(id)
	if err != nil {
		return nil, err
	}
	var cause error
	for cause == nil {
		applied := c.driver.Signals.Applied.Next()
		if c.state.Head(place.Lane) >= place.Seq {
			break
		}
		cause = c.await(ctx, applied)
	}
	txn, err := c.lookUp(place)
	if err != nil && errors.Is(cause, ErrClosed) {
		return nil, cause
	} else if err != nil {
		return nil, err
	}
	txn.Was = was
	return txn, verdict(txn, cause)
}

func (c *Cluster) lookUp(id lane.ID) (*Txn, error) {
	var held *lane.Txn
	var names *roster.Roster
	forked := false
	c.driver.Inspect(func(r *replica.Replica) {
		held, names = r.Log().Get(id), r.Roster()
		forked = r.Halted().GetCause() == pb.Halt_FORKED && id.Seq > r.Log().Committed(id.Lane)
	})
	// In a copied folder, the outcome in this place may be another transaction's.
	if held != nil && (forked || c.state.Head(id.Lane) < id.Seq) {
		return showPending(held, names), nil
	}
	record, err := c.record(id)
	if err != nil {
		return nil, err
	}
	txn := c.showRecord(record, names)
	txn.Decision = showDecision(record.Decision, names)
	return txn, nil
}

func (c *Cluster) record(id lane.ID) (*sqlstate.Record, error) {
	if err := c.driver.Readable(); err != nil {
		return nil, public(err)
	}
	record, err := c.state.Record(sqlstate.ID(id))
	switch {
	case errors.Is(err, sqlstate.ErrNotFound):
		return nil, errorOf(ErrNotFound, "transaction %s: %w", id, errUnheard)
	case errors.Is(err, sqlstate.ErrForgotten):
		return nil, errorOf(ErrNotFound, "transaction %s was decided, but so long ago that its record is no longer kept", id)
	}
	return record, c.failed(context.Background(), err)
}
