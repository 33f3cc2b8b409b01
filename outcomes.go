package canvass

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// errUnheard is why a transaction that may yet arrive is not found.
var errUnheard = errors.New("this node has not heard of it")

// Txn returns a transaction that this node has heard of, in any state.
func (c *Cluster) Txn(_ context.Context, id string) (*Txn, error) {
	place, err := parseID(id)
	if err != nil {
		return nil, err
	}
	return c.lookUp(place)
}

// Wait waits for a transaction's outcome, and returns as Execute does. One that
// this node has not heard of yet is waited for too.
func (c *Cluster) Wait(ctx context.Context, id string) (*Txn, error) {
	place, err := parseID(id)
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
	if err != nil {
		return nil, err
	}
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

func showBody(id lane.ID, priority uint8, body *pb.Body, names *roster.Roster) *Txn {
	txn := &Txn{
		ID: formatID(id), State: Pending, Origin: names.Name(id.Lane), Priority: int(priority),
		Key: body.GetKey(), Statements: decodeStatements(body.GetStatements()),
	}
	if body.GetTime() != 0 {
		txn.Time = time.UnixMilli(body.Time)
	}
	switch lock, load := body.GetLockOp(), body.GetImportOp(); {
	case lock.GetKind() == pb.LockOp_ACQUIRE:
		txn.Note = "lock acquire " + strings.Join(lock.Items, ", ")
	case lock.GetKind() == pb.LockOp_CANCEL:
		txn.Note = fmt.Sprintf("lock request %d-%d withdrawn", lock.Request.GetLane(), lock.Request.GetSeq())
	case lock != nil:
		txn.Note = fmt.Sprintf("lock %s %d", strings.ToLower(lock.Kind.String()), lock.Token)
	case load != nil:
		txn.Note, txn.Statements = "import: "+strings.ToLower(load.Kind.String()), nil
	case body.GetOriginal() != nil:
		txn.Note = fmt.Sprintf("resubmits %d-%d", body.Original.Lane, body.Original.Seq)
	}
	return txn
}

func showPending(t *lane.Txn, names *roster.Roster) *Txn {
	var body pb.Body
	_ = body.UnmarshalVT(t.Body) // one that cannot be read is shown empty, and will be rejected
	txn := showBody(t.ID, t.Priority, &body, names)
	if txn.Time.IsZero() {
		txn.Time = stampTime(t.Stamp)
	}
	switch {
	case t.Roster != nil:
		txn.Note = names.Describe(t.Roster)
	case len(t.Body) == 0:
		txn.Note = "empty, for a linearizable read or a sync"
	}
	return txn
}

// stampTime is the wall clock part of a stamp.
func stampTime(stamp uint64) time.Time { return time.UnixMilli(int64(stamp >> 16)) }

func (c *Cluster) showRecord(r *sqlstate.Record, names *roster.Roster) *Txn {
	txn := showBody(lane.ID(r.ID), r.Priority, r.Body, names)
	txn.decide(r.Outcome)
	txn.Round, txn.Cursor, txn.Note = r.Round, r.Index, cmp.Or(r.Note, txn.Note)
	if txn.Time.IsZero() {
		txn.Time = time.UnixMilli(r.Decision.GetAgent().GetTime())
	}
	if hoped := r.Body.GetTentative(); r.Lane == c.entry.Number && len(hoped) > 0 {
		txn.Changed = new(!bytes.Equal(hoped, sqlstate.Fingerprint(r.Outcome.Results)))
	}
	return txn
}

// agentName is an agent's ID as people see it. A voter has at most one in a round.
func agentName(id hvu.AgentID, names *roster.Roster) string {
	if id == hvu.None {
		return ""
	}
	return names.Name(id.Home())
}

func memberNames(numbers []uint32, names *roster.Roster) []string {
	list := make([]string, len(numbers))
	for i, n := range numbers {
		list[i] = names.Name(n)
	}
	return list
}

func showDecision(d *pb.Decision, names *roster.Roster) *Decision {
	if d.GetAgent() == nil {
		return nil
	}
	winner := hvu.AgentID(d.Agent.Id)
	shown := &Decision{
		Agent: agentName(winner, names), Home: names.Name(winner.Home()), Ballot: int(d.Ballot),
		WonBy: strings.ToLower(d.Win.String()), Route: memberNames(d.Agent.Route, names), Tally: map[string][]string{},
	}
	for _, vote := range d.Votes {
		agent := agentName(hvu.AgentID(vote.Agent), names)
		shown.Tally[agent] = append(shown.Tally[agent], names.Name(vote.Voter))
	}
	return shown
}

// Cursor is the place in the log of the last transaction applied.
func (c *Cluster) Cursor() uint64 {
	_, newest := c.state.IndexRange()
	return newest
}

// filter checks a TxnFilter, and returns it as the database takes it.
func (c *Cluster) filter(f TxnFilter) (sqlstate.Filter, error) {
	out := sqlstate.Filter{Newest: f.Newest, Limit: cmp.Or(f.Limit, 100)}
	state := slices.Index([]State{Pending, Committed, Rejected, Partial}, cmp.Or(f.State, Pending))
	switch {
	case state < 0:
		return out, errorOf(ErrInvalid, "%q is not a state: use pending, committed, rejected or partial", f.State)
	case f.Limit < 0 || f.Limit > MaxPage:
		return out, errorOf(ErrInvalid, "a page has 1 to %d transactions", MaxPage)
	}
	out.State = pb.Outcome_State(state)
	if f.Origin != "" {
		// The latest of that name, since a removed member's transactions stay readable.
		for _, m := range c.roster().Encode().Members {
			if m.Name == f.Origin {
				out.Lane = m.Number
			}
		}
		if out.Lane == 0 {
			_, err := c.member(f.Origin)
			return out, err
		}
	}
	return out, public(c.driver.Readable())
}

// Txns lists transactions, a page at a time. Decided ones are kept for a while;
// see docs/offline.md.
func (c *Cluster) Txns(ctx context.Context, f TxnFilter) (*TxnPage, error) {
	filter, err := c.filter(f)
	if err != nil {
		return nil, err
	}
	// A page names the last transaction given: "d" and its cursor, or "p" and its ID.
	parts := "dp"
	if f.Newest {
		parts = "pd"
	}
	from := ""
	if f.Page != "" {
		i := strings.IndexByte(parts, f.Page[0])
		if i < 0 {
			return nil, errorOf(ErrInvalid, "%.40q is not a page of this listing", f.Page)
		}
		parts, from = parts[i:], f.Page[1:]
	}
	page := &TxnPage{Txns: []*Txn{}}
	for _, part := range parts {
		// One more than is wanted shows whether there is a next page.
		want := filter
		want.Limit = filter.Limit + 1 - len(page.Txns)
		var more []*Txn
		switch {
		case want.Limit <= 0:
		case part == 'd' && f.State != Pending:
			more, err = c.listDecided(ctx, want, from)
		case part == 'p' && (f.State == Pending || f.State == ""):
			more = c.listPending(want, from)
		}
		if err != nil {
			return nil, err
		}
		page.Txns, from = append(page.Txns, more...), ""
	}
	if len(page.Txns) > filter.Limit {
		page.Txns = page.Txns[:filter.Limit]
		last := page.Txns[filter.Limit-1]
		if page.Next = "d" + strconv.FormatUint(last.Cursor, 10); last.State == Pending {
			page.Next = "p" + last.ID
		}
	}
	return page, nil
}

func (c *Cluster) listDecided(ctx context.Context, f sqlstate.Filter, from string) ([]*Txn, error) {
	cursor, err := strconv.ParseUint(cmp.Or(from, "0"), 10, 63)
	if err != nil {
		return nil, errorOf(ErrInvalid, "that is not a page of this listing")
	}
	if f.After = cursor; f.Newest {
		f.After, f.Before = 0, cursor
	}
	records, err := c.state.Records(f)
	txns, names := make([]*Txn, len(records)), c.roster()
	for i, r := range records {
		txns[i] = c.showRecord(r, names)
	}
	return txns, c.failed(ctx, err)
}

func (c *Cluster) listPending(f sqlstate.Filter, from string) (txns []*Txn) {
	entries, names := c.driver.Unapplied(c.state.Position().Round)
	if f.Newest {
		slices.Reverse(entries)
	}
	if after, err := parseID(from); err == nil {
		i := slices.IndexFunc(entries, func(e replica.Entry) bool { return e.ID == after })
		// If it has been decided since, so have those before it in commit order.
		if entries = entries[i+1:]; i < 0 && f.Newest {
			return nil
		}
	}
	for _, e := range entries {
		if len(txns) < f.Limit && !e.Barrier() && (f.Lane == 0 || e.Lane == f.Lane) {
			txns = append(txns, showPending(e.Txn, names))
		}
	}
	return txns
}
