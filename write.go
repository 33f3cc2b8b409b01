package canvass

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/tentative"
)

// Execute stores a write only if a majority is in reach, and waits for the
// outcome. The error is nil only if it committed. It is a *NoMajorityError if
// nothing was stored for want of one, a *RejectedError if the write was rejected
// or partial, and a *PendingError if ctx ended first. The Txn is not nil
// whenever the write was stored.
func (c *Cluster) Execute(ctx context.Context, w Write) (*Txn, error) {
	body, err := c.encodeWrite(ctx, w)
	if err != nil {
		return nil, err
	}
	return c.submitBody(ctx, body, w.Priority, true)
}

// Submit is Execute while a majority is in reach. Cut off, it is Queue, and a
// write that was stored gives a *PendingError at once.
func (c *Cluster) Submit(ctx context.Context, w Write) (*Txn, error) {
	txn, err := c.Execute(ctx, w)
	if !errors.Is(err, ErrNoMajority) {
		return txn, err
	}
	if txn, err = c.Queue(ctx, w); err != nil {
		return txn, err
	}
	return txn, verdict(txn, nil)
}

// Queue stores a write without waiting for a vote, and returns it Pending with
// tentative results and a nil error. One that fails on the tentative view is not
// stored, unless Force is set: that gives a *RejectedError whose Txn has no ID.
// A resend under a Key gives the first transaction, in whatever state it is.
func (c *Cluster) Queue(ctx context.Context, w Write) (*Txn, error) {
	body, err := c.encodeWrite(ctx, w)
	if err != nil {
		return nil, err
	}
	ctx, cancel := either(ctx, c.ctx)
	defer cancel()
	tried, err := c.view.Queue(ctx, tentative.Write{Body: body, Priority: uint8(w.Priority), Force: w.Force})
	if err != nil {
		return nil, c.failed(ctx, err)
	}
	if tried.First != (lane.ID{}) {
		return c.resent(ctx, tried)
	}
	txn := c.newTxn(body, w.Priority)
	txn.State, txn.Results = Pending, tentativeResults(tried.Outcome)
	if tried.Ticket == nil {
		txn.State, txn.Error = Rejected, tried.Outcome.Error
		return txn, &RejectedError{txn}
	}
	if err := c.driver.Stored(tried.Ticket); err != nil {
		return nil, public(err)
	}
	txn.ID = formatID(tried.Ticket.ID)
	return txn, nil
}

func tentativeResults(outcome *pb.Outcome) []Result {
	results := decodeResults(outcome.Results)
	for i := range results {
		results[i].LastInsertID = 0
	}
	return results
}

// resent answers a queued write whose key an earlier one has, with that one.
func (c *Cluster) resent(ctx context.Context, tried tentative.Tried) (*Txn, error) {
	if err := c.driver.Settle(ctx, func(*replica.Replica) error { return nil }); err != nil {
		return nil, public(err)
	}
	txn, err := c.lookUp(tried.First)
	if errors.Is(err, ErrNotFound) {
		// The key outlives the record.
		txn, err = &Txn{ID: formatID(tried.First), Origin: c.roster().Name(tried.First.Lane)}, nil
		txn.decide(tried.Outcome)
		txn.Repeats = ""
	}
	if err != nil {
		return nil, err
	}
	if txn.Statements = nil; txn.State == Pending {
		txn.Results = tentativeResults(tried.Outcome)
		return txn, nil
	}
	return txn, verdict(txn, nil)
}

// Retry submits a rejected transaction's statements again as a new one, or those
// that failed of a partial one. It keeps the priority and Migrate, but not the
// conditions (Key, Requires, Expires and Lock). It returns as Submit does.
func (c *Cluster) Retry(ctx context.Context, id string) (*Txn, error) {
	old, err := c.Txn(ctx, id)
	if err != nil {
		return nil, err
	}
	if old.State != Rejected && old.State != Partial {
		return nil, errorOf(ErrInvalid, "transaction %s is %s; only a rejected or partial one can be retried", old.ID, old.State)
	}
	place, _ := parseID(old.ID)
	record, err := c.record(place)
	if err != nil {
		return nil, err
	}
	if len(old.Statements) == 0 || record.Trimmed || record.Body.GetImportOp() != nil {
		return nil, errorOf(ErrInvalid, "the SQL of transaction %s is not kept, or it had none; send it again yourself", old.ID)
	}
	w := Write{Priority: old.Priority, Separate: !record.Body.Atomic, Migrate: record.Body.Migrate}
	// An empty statement has no result.
	stmts := slices.DeleteFunc(old.Statements, func(s Statement) bool { return s.SQL == "" })
	for i, s := range stmts {
		if old.State == Rejected || i < len(old.Results) && old.Results[i].Error != "" {
			w.Statements = append(w.Statements, s)
		}
	}
	return c.Submit(ctx, w)
}

func (c *Cluster) encodeWrite(ctx context.Context, w Write) (*pb.Body, error) {
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(w.Statements) == 0:
		return nil, errorOf(ErrInvalid, "no statements")
	case w.Priority < 0 || w.Priority > MaxPriority:
		return nil, errorOf(ErrInvalid, "priority %d is not between 0 and %d", w.Priority, MaxPriority)
	case len(w.Key) > MaxKeyBytes:
		return nil, errorOf(ErrLimit, "an id key is at most %d bytes", MaxKeyBytes)
	case w.Expires < 0:
		return nil, errorOf(ErrInvalid, "expires cannot be negative")
	case c.role == pb.Role_READER:
		return nil, errorOf(ErrForbidden, "%s is a reader in %s, and cannot write", c.node.Name(), c.Name())
	}
	body := c.newBody()
	body.Atomic, body.Key, body.Lock, body.Migrate = !w.Separate, w.Key, w.Lock, w.Migrate
	if w.Expires > 0 {
		body.Expires = body.Time + max(w.Expires.Milliseconds(), 1)
	}
	var err error
	if body.Statements, err = encodeStatements(w.Statements); err != nil {
		return nil, err
	}
	if w.Requires != "" {
		id, _, err := c.locate(w.Requires)
		held := false
		c.driver.Inspect(func(r *replica.Replica) { held = id.Seq <= r.Log().Head(id.Lane).Seq })
		if err != nil || !held {
			return nil, errorOf(ErrInvalid, "requires: this node does not hold a transaction %.40q", strings.TrimSpace(w.Requires))
		}
		body.Requires = &pb.Ref{Lane: id.Lane, Seq: id.Seq}
	}
	return body, nil
}

// newBody starts a body with the clock and the seed that its SQL will see.
func (c *Cluster) newBody() *pb.Body {
	body := &pb.Body{Time: time.Now().UnixMilli(), Seed: make([]byte, 16), Delivered: c.state.Head(c.entry.Number)}
	_, _ = rand.Read(body.Seed) // never fails
	return body
}

func (c *Cluster) newTxn(body *pb.Body, priority int) *Txn {
	return &Txn{Origin: c.node.Name(), Time: time.UnixMilli(body.Time), Priority: priority, Key: body.Key}
}

func (c *Cluster) submitBody(ctx context.Context, body *pb.Body, priority int, needMajority bool) (*Txn, error) {
	raw, err := body.MarshalVT()
	if err != nil {
		return nil, err
	}
	return c.submitDraft(ctx, lane.Draft{Priority: uint8(priority), Body: raw}, c.newTxn(body, priority), needMajority)
}

// submitDraft stores a transaction, waits for its outcome if a majority is in
// reach, and fills in txn.
func (c *Cluster) submitDraft(ctx context.Context, draft lane.Draft, txn *Txn, needMajority bool) (*Txn, error) {
	ticket, err := c.driver.Submit(draft, needMajority)
	if err != nil {
		return nil, public(err)
	}
	var cause error
	if ticket.Majority {
		cause = c.await(ctx, ticket.Done)
	}
	txn.ID, txn.State = formatID(ticket.ID), Pending
	if ticket.Majority && cause == nil && ticket.Outcome != nil {
		txn.decide(ticket.Outcome)
		txn.Round, txn.Cursor = ticket.Round, ticket.Index
	} else if err := c.driver.Stored(ticket); err != nil {
		return nil, public(err)
	}
	return txn, verdict(txn, cause)
}

// abandoned says why a ticket ended with no outcome.
func (c *Cluster) abandoned(ticket *driver.Ticket) error {
	if err := c.driver.Stored(ticket); err != nil {
		return public(err)
	}
	if err := c.Ready(); err != nil {
		return err
	}
	return errorOf(ErrUnavailable, "this node has just taken a snapshot in place of some rounds; try again")
}

func (t *Txn) decide(outcome *pb.Outcome) {
	t.State, t.Results, t.Error = stateOf(outcome.State), decodeResults(outcome.Results), outcome.Error
	if first := outcome.Repeats; first != nil {
		t.Repeats = formatID(lane.ID{Lane: first.Lane, Seq: first.Seq})
	}
}

func stateOf(state pb.Outcome_State) State {
	switch state {
	case pb.Outcome_COMMITTED:
		return Committed
	case pb.Outcome_REJECTED:
		return Rejected
	case pb.Outcome_PARTIAL:
		return Partial
	}
	return Pending
}

// verdict is the error that goes with a stored transaction's state.
func verdict(txn *Txn, cause error) error {
	switch txn.State {
	case Committed:
		return nil
	case Pending:
		return &PendingError{Txn: txn, Cause: cause}
	}
	return &RejectedError{txn}
}
