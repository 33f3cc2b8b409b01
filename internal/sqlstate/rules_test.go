package sqlstate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

const next = increment + ` RETURNING n`

func TestRejectionsThatRunNoSQL(t *testing.T) {
	r := newCounter(t, defaultLimits())
	as := func(role pb.Role, b *pb.Body) Entry {
		e := r.entry(1, b)
		e.Role = role
		return e
	}
	refused := r.entry(1, sql(increment))
	refused.Refusal = "removed: 100%s"
	wantRejected(t, r.decide(refused), "removed: 100%s")
	garbled := r.entry(1, nil)
	garbled.Body = []byte{0xff, 0xff}
	wantRejected(t, r.decide(garbled), "decoded")
	if rec, err := r.Record(garbled.ID); err != nil || !rec.Trimmed {
		t.Fatalf("%+v, %v", rec, err)
	}
	wantRejected(t, r.decide(as(pb.Role_READER, sql(increment))), "reader")
	wantRejected(t, r.decide(as(pb.Role_READER, acquire("", "a"))), "reader")
	wantRejected(t, r.decide(as(pb.Role_READER, lockOp(pb.LockOp_EXPIRE, 1))), "not held")
	wantCommitted(t, r.decide(as(pb.Role_READER, nil)))
	wantRejected(t, r.decide(as(pb.Role_WRITER, migrate(`DROP TABLE c`))), "")
	r.reject(1, keyed(strings.Repeat("k", MaxKey+1), increment), "at most")
	r.reject(1, with(sql(increment), func(b *pb.Body) { b.LockOp = &pb.LockOp{} }), "of its own")
	r.want(`SELECT n FROM c`, "0")
	wantCommitted(t, r.decide(as(pb.Role_WRITER, sql(increment))))
}

func TestExpiresIsJudgedByTheRound(t *testing.T) {
	r := newCounter(t, defaultLimits())
	b := with(sql(increment), func(b *pb.Body) { b.Expires = 2000 })
	r.commit(1, b)
	r.reject(1, b, "expired at 1970-01-01T00:00:02.000Z")
}

func TestIDKey(t *testing.T) {
	r := newCounter(t, defaultLimits())
	a := r.apply(r.round(r.entry(1, keyed("k", next)), r.entry(2, keyed("k", next))))
	wantRepeat(t, a.Outcomes[1], ID{1, 1}, "1")
	r.restart()
	// The key is checked before anything that a resend could fail on.
	wantRepeat(t, r.commit(3, with(keyed("k", next), func(b *pb.Body) { b.Time, b.Expires = 5, 1 })), ID{1, 1}, "1")
	r.reject(3, keyed("k", increment), "other statements")
	r.want(`SELECT n FROM c`, "1")

	const take = `UPDATE c SET n = n - 2`
	r.reject(1, keyed("short", take), "CHECK")
	r.commit(1, sql(increment))
	r.reject(1, keyed("short", take), "CHECK")
}

func TestKeysExpireByCountAlone(t *testing.T) {
	r := newCounter(t, smallLimits())
	r.commit(1, keyed("k", next))
	for i := range r.lim.keys - 1 {
		round := r.round(r.entry(2, keyed(fmt.Sprint(i), `SELECT 1`)))
		round.Time = 1 << 60
		r.apply(round)
	}
	r.churn(2, 500, `SELECT 1`)
	wantRepeat(t, r.commit(1, keyed("k", next)), ID{1, 1}, "1")
	r.commit(2, keyed("one more", `SELECT 1`))
	r.churn(2, 20, `SELECT 1`)
	if out := r.commit(1, keyed("k", next)); out.Repeats != nil {
		t.Fatal("the key did not expire")
	}
}

func TestRepeatOfALargeOutcome(t *testing.T) {
	r := newCounter(t, smallLimits())
	b := keyed("k", increment+` RETURNING hex(zeroblob(500))`)
	r.commit(1, b)
	wantRepeat(t, r.commit(2, b), ID{1, 1}, strings.Repeat("0", 1000))
	r.churn(1, 1000, `SELECT 1`)
	out := r.commit(2, b)
	if wantRepeat(t, out, ID{1, 1}, ""); out.Results[0].RowsAffected != 1 {
		t.Fatalf("%+v", out.Results[0])
	}
	r.want(`SELECT n FROM c`, "1")
}

func TestOnlyTheFirstOfAnOriginalAndItsResubmissionsRuns(t *testing.T) {
	r := newCounter(t, smallLimits())
	a := r.apply(r.round(r.entry(1, sql(next)), r.entry(2, resubmitting(refTo(ID{1, 1}), next))))
	wantRepeat(t, a.Outcomes[1], ID{1, 1}, "1")

	// The resubmission comes first, and the original very much later.
	r.commit(2, resubmitting(refTo(ID{1, 2}), next))
	wantRepeat(t, r.commit(3, resubmitting(refTo(ID{1, 2}), next)), ID{2, 2}, "2")
	r.commit(3, requiring(refTo(ID{1, 2}), `SELECT 1`))
	r.churn(2, 1000, `SELECT 1`)
	r.restart()
	wantRepeat(t, r.commit(1, sql(next)), ID{2, 2}, "2")

	// A cloned folder wrote other work in the same place.
	fork := &pb.Ref{Lane: 1, Seq: 2, Hash: make([]byte, 16)}
	r.reject(3, requiring(fork, next), "another in its place")
	if out := r.commit(3, resubmitting(fork, next)); out.Repeats != nil {
		t.Fatal("other work was taken for a repeat")
	}
	wantRepeat(t, r.commit(4, resubmitting(fork, next)), ID{3, 4}, "3")
	r.commit(3, requiring(fork, `SELECT 1`))

	r.reject(4, resubmitting(refTo(ID{2, 5}), next), "cannot be told")
	r.reject(4, resubmitting(&pb.Ref{Lane: 1, Seq: 1}, next), "by hash")
	r.want(`SELECT n FROM c`, "3")
}

func TestRemovedMembersOriginalHasItsResubmissionsOutcome(t *testing.T) {
	r := newCounter(t, smallLimits())
	r.commit(2, resubmitting(refTo(ID{1, 1}), next))
	late := r.entry(1, sql(next))
	late.Refusal = "removed"
	wantRepeat(t, r.decide(late), ID{2, 1}, "1")
}

func TestRequires(t *testing.T) {
	r := newCounter(t, smallLimits())
	good, bad, partial := refTo(ID{1, 1}), refTo(ID{1, 2}), &pb.Ref{Lane: 1, Seq: 3}
	a := r.apply(r.round(
		r.entry(1, sql(increment)), r.entry(1, sql(violation)), r.entry(1, &pb.Body{Statements: statements(increment, violation)}),
		r.entry(2, requiring(good, increment)), r.entry(2, requiring(bad, increment)), r.entry(2, requiring(partial, increment)),
		r.entry(2, requiring(refTo(ID{1, 4}), increment)), r.entry(2, requiring(&pb.Ref{Lane: 2, Seq: 1 << 63}, increment))))
	wantCommitted(t, a.Outcomes[3])
	wantRejected(t, a.Outcomes[4], "did not commit")
	wantRejected(t, a.Outcomes[5], "did not commit")
	wantRejected(t, a.Outcomes[6], "not decided")
	wantRejected(t, a.Outcomes[7], "not decided")

	// The answers outlive the records, until the tombstones go too.
	r.churn(1, 1000, increment)
	for r.kept(ID{1, 2}) {
		r.churn(3, 5, violation)
	}
	r.commit(2, requiring(good, increment))
	r.reject(2, requiring(bad, increment), "did not commit")
	r.churn(3, 100, violation)
	r.reject(2, requiring(bad, increment), "cannot be told")
	r.commit(2, requiring(refTo(ID{1, 4}), increment))
}

func acquire(owner string, items ...string) *pb.Body {
	return &pb.Body{LockOp: &pb.LockOp{Kind: pb.LockOp_ACQUIRE, Owner: owner, Items: items, TtlMs: 5000}}
}

func lockOp(kind pb.LockOp_Kind, token uint64) *pb.Body {
	return &pb.Body{LockOp: &pb.LockOp{Kind: kind, Token: token}}
}

func TestNamedLocks(t *testing.T) {
	r := newCounter(t, defaultLimits())
	want := func(list string) {
		t.Helper()
		var got []string
		for _, l := range r.Locks() {
			got = append(got, fmt.Sprintf("%s%v#%d.%d", l.Owner, l.Items, l.Token, l.Renewal))
		}
		if strings.Join(got, " ") != list {
			t.Fatalf("got %v, want %s", got, list)
		}
	}
	fenced := with(sql(increment), func(b *pb.Body) { b.Lock = 1 })
	first, routine, urgent := r.entry(1, acquire("a", "tug", "gate")), r.entry(2, acquire("b", "tug")), r.entry(3, acquire("c", "tug"))
	urgent.Priority = 9
	// The last entry loses the batch, and the requests must not be queued twice.
	if !r.apply(r.round(first, routine, urgent, r.entry(1, sql(`UPDATE OR ROLLBACK c SET n = -1`)))).LocksChanged {
		t.Fatal("no change was reported")
	}
	r.reject(1, acquire("a", "crew"), "already")
	r.commit(1, lockOp(pb.LockOp_RENEW, 1))
	r.restart()
	want("a[gate tug]#1.1 c[tug]#0.0 b[tug]#0.0")
	r.commit(1, fenced)
	r.reject(4, lockOp(pb.LockOp_EXPIRE, 1), "renewed")
	r.commit(4, with(lockOp(pb.LockOp_EXPIRE, 1), func(b *pb.Body) { b.LockOp.Renewal = 1 }))
	want("c[tug]#2.0 b[tug]#0.0")
	r.reject(1, fenced, "not held")
	r.reject(1, lockOp(pb.LockOp_RELEASE, 1), "not held")
	r.reject(1, lockOp(pb.LockOp_RENEW, 1), "not held")
	r.commit(2, with(lockOp(pb.LockOp_CANCEL, 0), func(b *pb.Body) { b.LockOp.Request = refTo(routine.ID) }))
	r.commit(3, lockOp(pb.LockOp_RELEASE, 2))
	r.restart()
	r.commit(1, acquire("a", "tug"))
	want("a[tug]#3.0")
}
