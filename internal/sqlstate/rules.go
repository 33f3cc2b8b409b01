package sqlstate

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/pb"
)

// txn is an entry that is being applied.
type txn struct {
	*Entry
	round *Round
	// body is Body decoded, and empty if that is not valid.
	body  *pb.Body
	valid bool
	// alone is whether no batch is open, so that its SQL can run alone.
	alone bool
}

func committed() *pb.Outcome { return &pb.Outcome{State: pb.Outcome_COMMITTED} }

// rejected is the outcome of a transaction that ran no SQL. The reason is in a
// result too, where stock clients look for it.
func rejected(format string, args ...any) *pb.Outcome {
	reason := fmt.Sprintf(format, args...)
	return &pb.Outcome{State: pb.Outcome_REJECTED, Error: reason, Results: []*pb.Result{{Error: reason}}}
}

// decide works out an entry's outcome. Nothing is written before its SQL has
// run, so that it can start again when that must run alone.
func (m *machine) decide(ctx context.Context, t *txn) (*pb.Outcome, error) {
	t.body = new(pb.Body)
	if t.valid = t.body.UnmarshalVTUnsafe(t.Body) == nil; !t.valid {
		t.body = new(pb.Body)
	}
	// The lock table keeps these names, and must not keep the whole message that they came in.
	t.body.LockOp = cloneNames(t.body.LockOp)
	// Even a removed member's work has run, if it was resubmitted when that member rejoined.
	if t.Seq <= m.lanes[t.Lane].Claimed {
		if out, err := m.claimant(t.ref()); out != nil || err != nil {
			return out, err
		}
	}
	switch {
	case t.Refusal != "":
		return rejected("%s", t.Refusal), nil
	case !t.valid:
		return rejected("the transaction cannot be decoded"), nil
	}
	if out, err := m.repeatOfOriginal(t); out != nil || err != nil {
		return out, err
	}
	out, err := m.runOncePerKey(ctx, t)
	if err != nil {
		return nil, err
	}
	return out, m.claim(t, out)
}

// run checks the conditions that a transaction sets, then does its work.
func (m *machine) run(ctx context.Context, t *txn) (*pb.Outcome, error) {
	b := t.body
	if out := checkRole(t); out != nil {
		return out, nil
	}
	if b.Requires != nil {
		if out, err := m.checkRequires(b.Requires); out != nil || err != nil {
			return out, err
		}
	}
	if b.Expires != 0 && t.round.Time > b.Expires {
		return rejected("it expired at %s, before its round at %s", instant(b.Expires), instant(t.round.Time)), nil
	}
	if b.Lock != 0 {
		table, err := m.lockTable()
		if err != nil {
			return nil, err
		}
		if reason := table.Check(b.Lock); reason != nil {
			return rejected("%v", reason), nil
		}
	}
	return m.work(ctx, t)
}

func instant(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }

func checkRole(t *txn) *pb.Outcome {
	b := t.body
	switch {
	case t.Role == pb.Role_ADMIN || t.Role == pb.Role_WRITER:
		return nil
	case len(b.Statements) > 0 || b.ImportOp != nil:
		return rejected("this member is a reader, and may not write: ask an admin for a writer's invitation")
	case b.LockOp != nil && b.LockOp.Kind != pb.LockOp_EXPIRE:
		return rejected("this member is a reader, and may not take locks: ask an admin for a writer's invitation")
	}
	return nil
}

func (m *machine) work(ctx context.Context, t *txn) (*pb.Outcome, error) {
	b := t.body
	switch {
	case b.LockOp != nil && (b.ImportOp != nil || len(b.Statements) > 0):
		return rejected("a lock operation must be a transaction of its own"), nil
	case (b.LockOp != nil || b.ImportOp != nil) && m.tentative():
		return committed(), nil
	case b.LockOp != nil:
		return m.runLockOp(t)
	case b.ImportOp != nil:
		return m.runImportOp(ctx, t)
	case len(b.Statements) == 0:
		return committed(), nil
	case t.alone:
		return m.w.RunAlone(ctx, m.guarded(t))
	case b.Migrate:
		return nil, guard.ErrAlone
	}
	return m.w.Run(ctx, m.guarded(t))
}

func (m *machine) guarded(t *txn) guard.Txn {
	key := [2]uint64{m.passes<<32 | uint64(t.Lane), t.Seq}
	return guard.Txn{Key: key, Body: t.body, NoSchema: t.Role != pb.Role_ADMIN}
}

// checkRequires returns a rejection unless ref, or the resubmission that ran
// in its place, has committed.
func (m *machine) checkRequires(ref *pb.Ref) (*pb.Outcome, error) {
	failed := rejected("the transaction that it requires, %d-%d, did not commit", ref.Lane, ref.Seq)
	id, lane := ID{ref.Lane, ref.Seq}, m.lanes[ref.Lane]
	decided := ref.Seq != 0 && ref.Seq <= lane.Head
	if len(ref.Hash) > 0 || !decided {
		first, err := m.claimant(ref)
		if err != nil || first.GetState() == pb.Outcome_COMMITTED {
			return nil, err
		}
		if first != nil {
			return failed, nil
		}
	}
	if !decided {
		return rejected("the transaction that it requires was not decided before it"), nil
	}
	if len(ref.Hash) > 0 {
		rec, err := m.find(id)
		if err != nil {
			return nil, err
		}
		if rec != nil && !rec.matches(ref) {
			return rejected("the transaction that it requires was never decided: a copy of its data folder wrote another in its place"), nil
		}
	}
	var state int64
	known, err := scan(m.w, `SELECT state FROM _canvass_kept WHERE lane = ?1 AND seq = ?2
		UNION ALL SELECT 0 FROM _canvass_tombstones WHERE lane = ?1 AND seq = ?2`, id.args(), &state)
	switch {
	case err != nil:
		return nil, err
	case known && state != int64(pb.Outcome_COMMITTED):
		return failed, nil
	case !known && ref.Seq <= lane.Untold:
		return rejected("the transaction that it requires is so old that it cannot be told whether it committed"), nil
	}
	return nil, nil
}

func (id ID) args() []any { return []any{int64(id.Lane), bounded(id.Seq)} }

// bounded keeps the order of numbers that are too large for SQLite.
func bounded(n uint64) int64 { return int64(min(n, math.MaxInt64)) }
