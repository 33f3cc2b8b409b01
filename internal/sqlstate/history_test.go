package sqlstate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func (r *replica) kept(id ID) bool {
	r.t.Helper()
	_, err := r.Record(id)
	if !errors.Is(err, ErrForgotten) {
		check(r.t, err)
	}
	return err == nil
}

func TestRecord(t *testing.T) {
	lim := defaultLimits()
	lim.body, lim.outcome = 5000, 5000
	r := newCounter(t, lim)
	e := r.entry(1, sql(next))
	e.Priority, e.Note = 7, "a note"
	out := r.decide(e)
	rec, err := r.Record(e.ID)
	check(t, err)
	if rec.ID != e.ID || rec.Hash != e.Hash || rec.Priority != 7 || rec.Round != 2 || rec.Index != 2 || rec.Note != "a note" ||
		rec.Trimmed || rec.Body.Statements[0].Sql != next || !rec.Outcome.EqualVT(out) || rec.Decision.Round != 2 {
		t.Fatalf("%+v", rec)
	}
	for _, id := range []ID{{1, 0}, {1, 2}, {5, 1}, {1, 1 << 63}} {
		if _, err := r.Record(id); !errors.Is(err, ErrNotFound) {
			t.Errorf("%v: %v", id, err)
		}
	}
	for _, statement := range []string{increment + strings.Repeat(" ", 9000), increment + ` RETURNING zeroblob(9000)`} {
		r.commit(1, sql(statement))
		rec, err := r.Record(ID{1, r.Head(1)})
		check(t, err)
		if !rec.Trimmed || rec.Body.SizeVT()+rec.Outcome.SizeVT() > 2000 || rec.Outcome.Results[0].RowsAffected != 1 {
			t.Errorf("%+v", rec)
		}
	}
}

func TestFileLevelsOff(t *testing.T) {
	for _, statement := range []string{increment, violation} {
		r := newCounter(t, smallLimits())
		r.churn(1, 2000, statement)
		before := r.count(`PRAGMA page_count`)
		r.churn(1, 6000, statement)
		for range 1000 {
			r.round(r.entry(2, nil))
		}
		r.apply(r.rounds[r.Position().Round:]...)
		if after := r.count(`PRAGMA page_count`); after > before+8 {
			t.Errorf("%s: %d pages grew to %d", statement, before, after)
		}
	}
}

func TestAnAbsentMemberLearnsEveryOutcome(t *testing.T) {
	r := newCounter(t, smallLimits())
	r.commit(1, sql(next))
	r.reject(1, sql(violation), "CHECK")
	r.churn(2, 2000, increment)
	r.churn(2, 2000, violation)

	absent := newReplica(t, smallLimits())
	_, err := absent.Install(r.snapshot())
	check(t, err)
	rec, err := absent.Record(ID{1, 1})
	check(t, err)
	if render(rec.Outcome.Results[0]) != "1" || rec.Decision.Round != 2 || !absent.kept(ID{1, 2}) || absent.kept(ID{2, 1}) {
		t.Fatalf("%+v", rec)
	}

	// Once delivered they get a fresh lease, and a failure's is the longer.
	if r.churn(1, 100, increment); !r.kept(ID{1, 1}) {
		t.Fatal("no lease")
	}
	if r.churn(1, 2000, increment); r.kept(ID{1, 1}) || !r.kept(ID{1, 2}) {
		t.Fatal("the wrong one is kept")
	}
	if r.churn(1, 500, violation); r.kept(ID{1, 2}) {
		t.Fatal("a failure is kept for ever")
	}
}

func TestAnOutcomeDeliveredLateIsNotDroppedAtOnce(t *testing.T) {
	r := newCounter(t, smallLimits())
	r.commit(1, sql(increment))
	for r.shown.Weight < r.lim.recentWeight-2000 {
		r.churn(2, 5, increment)
	}
	r.churn(1, 1, increment)
	r.churn(2, 100, increment)
	if oldest, _ := r.IndexRange(); oldest <= 2 || !r.kept(ID{1, 1}) {
		t.Fatalf("history starts at %d", oldest)
	}
}

func TestRecordsMatchesAPlainSearch(t *testing.T) {
	log := newRandomLog(3, 600)
	r := newReplica(t, smallLimits())
	r.apply(log.rounds...)
	oldest, newest := r.IndexRange()
	var all []*Record
	for _, round := range log.rounds {
		for _, e := range round.Entries {
			rec, err := r.Record(e.ID)
			if errors.Is(err, ErrForgotten) {
				continue
			}
			check(t, err)
			late := rec.Body.LockOp.GetKind() == pb.LockOp_EXPIRE && rec.Outcome.State == pb.Outcome_REJECTED
			if len(e.Body) > 0 && !late && rec.Body.ImportOp.GetKind() != pb.ImportOp_STAGE && (rec.Body.LockOp.GetKind() != pb.LockOp_RENEW || rec.Outcome.State != pb.Outcome_COMMITTED) {
				all = append(all, rec)
			}
		}
	}
	if all[0].Index >= oldest {
		t.Fatal("no record outlived the history")
	}
	for range 300 {
		f := Filter{
			After: log.Uint64N(newest) * log.Uint64N(2), Before: log.Uint64N(newest) * log.Uint64N(2),
			State: pb.Outcome_State(log.IntN(4)), Lane: log.Uint32N(5), Newest: log.IntN(2) == 0, Limit: 1 + log.IntN(150),
		}
		want := slices.DeleteFunc(slices.Clone(all), func(rec *Record) bool {
			return rec.Index <= f.After || f.Before != 0 && rec.Index >= f.Before ||
				f.State != 0 && rec.Outcome.State != f.State || f.Lane != 0 && rec.Lane != f.Lane
		})
		if f.Newest {
			slices.Reverse(want)
		}
		want = want[:min(len(want), f.Limit)]
		got, err := r.Records(f)
		check(t, err)
		if !slices.EqualFunc(got, want, func(a, b *Record) bool { return a.ID == b.ID && a.Index == b.Index }) {
			t.Fatalf("%+v gave %d records, want %d", f, len(got), len(want))
		}
	}
}

func (r *replica) changes(since uint64) string {
	r.t.Helper()
	rounds, through, err := r.Changes(since)
	check(r.t, err)
	var b strings.Builder
	for _, round := range rounds {
		for _, c := range round.Changes {
			fmt.Fprintf(&b, "%d %v %s %s%s %d %v %s>%s\n", round.Round, c.Txn, c.Op, c.Table, c.SQL, c.RowID, c.Columns, renderRow(c.Old), renderRow(c.New))
		}
	}
	return fmt.Sprint(b.String(), through)
}

func TestChanges(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(9, sql(`CREATE VIRTUAL TABLE words USING fts5(text)`))
	r.apply(r.round(
		r.entry(1, &pb.Body{Statements: statements(increment, `INSERT INTO c VALUES(7), (-1)`, `INSERT INTO words VALUES('x')`)}),
		r.entry(2, sql(increment, violation)),
		r.entry(2, sql(`ALTER TABLE c ADD m`)),
		r.entry(1, sql(`INSERT INTO c VALUES(5, 'a')`)),
	), r.round(), r.round(r.entry(1, sql(`DELETE FROM c WHERE n = 5`))))
	const want = `3 {1 1} update c 1 [n] 0>1
3 {2 2} schema ALTER TABLE c ADD m 0 [] >
3 {1 2} insert c 2 [n m] >5,a
5 {1 3} delete c 2 [n m] 5,a>
5`
	if got := r.changes(2); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
	r.restart()
	if _, _, err := r.Changes(4); !errors.Is(err, ErrForgotten) || r.changes(5) != "5" {
		t.Fatal(err)
	}
}

func TestChangesAreWholeOrSaidToBeMissing(t *testing.T) {
	lim := defaultLimits()
	lim.feedBytes = 600 << 10
	r := newReplica(t, lim)
	r.commit(1, sql(`CREATE TABLE t(x)`))
	r.churn(1, 100, `INSERT INTO t VALUES(zeroblob(5000))`)
	calls, changes := 0, 0
	for since := uint64(1); since < r.Position().Round; calls++ {
		rounds, through, err := r.Changes(since)
		check(t, err)
		for _, round := range rounds {
			changes += len(round.Changes)
		}
		since = through
	}
	if calls < 2 || changes != 100 {
		t.Fatalf("%d changes in %d calls", changes, calls)
	}
	r.churn(1, 300, `INSERT INTO t VALUES(zeroblob(5000))`)
	last := r.Position().Round
	if _, _, err := r.Changes(last - 20); !errors.Is(err, ErrForgotten) {
		t.Fatal(err)
	}

	// A transaction that is too large for the feed matters only if it commits.
	r.reject(1, sql(`DELETE FROM t`, `nonsense`), "syntax")
	if rounds, _, err := r.Changes(last - 5); err != nil || len(rounds) != 5 {
		t.Fatal(len(rounds), err)
	}
	r.commit(1, sql(`DELETE FROM t`))
	r.commit(1, sql(`INSERT INTO t VALUES(1)`))
	if _, _, err := r.Changes(last + 1); !errors.Is(err, ErrForgotten) || !strings.Contains(r.changes(last+2), "insert") {
		t.Fatal(err)
	}
}
