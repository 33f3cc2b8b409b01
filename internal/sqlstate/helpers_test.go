package sqlstate

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/canvassdb/canvass/internal/pb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// script writes a log: it numbers the transactions of each lane, and the rounds.
type script struct {
	heads  map[uint32]uint64
	rounds []Round
}

func (s *script) entry(lane uint32, b *pb.Body) Entry {
	if s.heads == nil {
		s.heads = map[uint32]uint64{}
	}
	s.heads[lane]++
	e := Entry{ID: ID{lane, s.heads[lane]}}
	e.Hash = hashOf(e.ID)
	if b != nil {
		b = b.CloneVT()
		b.Seed = e.Hash[:]
		e.Body = appendMessage(nil, b)
	}
	return e
}

func hashOf(id ID) [16]byte {
	sum := sha256.Sum256(fmt.Append(nil, id))
	return [16]byte(sum[:])
}

func refTo(id ID) *pb.Ref {
	hash := hashOf(id)
	return &pb.Ref{Lane: id.Lane, Seq: id.Seq, Hash: hash[:]}
}

func (s *script) round(entries ...Entry) Round {
	n := uint64(len(s.rounds) + 1)
	r := Round{Number: n, Time: 1000 * int64(n), Engine: Engine, Entries: entries, Decision: &pb.Decision{Round: n}}
	s.rounds = append(s.rounds, r)
	return r
}

func statements(sqls ...string) (list []*pb.Statement) {
	for _, sql := range sqls {
		list = append(list, &pb.Statement{Sql: sql})
	}
	return list
}

// sql is an atomic transaction.
func sql(sqls ...string) *pb.Body {
	return &pb.Body{Statements: statements(sqls...), Atomic: true, Time: 1_700_000_000_000}
}

func with(b *pb.Body, change func(*pb.Body)) *pb.Body {
	change(b)
	return b
}

func keyed(key string, sqls ...string) *pb.Body {
	return with(sql(sqls...), func(b *pb.Body) { b.Key = key })
}

func migrate(sqls ...string) *pb.Body {
	return with(sql(sqls...), func(b *pb.Body) { b.Migrate = true })
}

func requiring(ref *pb.Ref, sqls ...string) *pb.Body {
	return with(sql(sqls...), func(b *pb.Body) { b.Requires = ref })
}

func resubmitting(ref *pb.Ref, sqls ...string) *pb.Body {
	return with(sql(sqls...), func(b *pb.Body) { b.Original = ref })
}

// smallLimits makes every kind of forgetting happen within a short test.
func smallLimits() limits {
	lim := defaultLimits()
	lim.recentWeight, lim.failedWeight, lim.pruneWeight = 32<<10, 48<<10, 1<<10
	lim.tombstones, lim.keys, lim.keyOutcome, lim.importIdle = 40, 30, 200, 300
	lim.walFrames, lim.viewMemory = 200, 4
	return lim
}

// replica is a store under test, with the script that it is given.
type replica struct {
	*Store
	script
	t testing.TB
}

func newReplica(t testing.TB, lim limits) *replica {
	t.Helper()
	s, err := open(filepath.Join(t.TempDir(), "a #1 100%.db"), lim)
	check(t, err)
	r := &replica{Store: s, t: t}
	t.Cleanup(func() { r.Close() })
	return r
}

// newCounter has a table c with one row, whose n is 0 and may not be negative.
// Lane 9 made it.
func newCounter(t testing.TB, lim limits) *replica {
	t.Helper()
	r := newReplica(t, lim)
	r.commit(9, sql(`CREATE TABLE c(n CHECK(n >= 0))`, `INSERT INTO c VALUES(0)`))
	return r
}

const (
	increment = `UPDATE c SET n = n + 1`
	violation = `UPDATE c SET n = -1`
)

func (r *replica) restart() {
	r.t.Helper()
	check(r.t, r.Close())
	s, err := open(r.path, r.lim)
	check(r.t, err)
	r.Store = s
}

func (r *replica) apply(rounds ...Round) Applied {
	r.t.Helper()
	a, err := r.Apply(r.t.Context(), rounds)
	check(r.t, err)
	return a
}

func (r *replica) decide(e Entry) *pb.Outcome {
	r.t.Helper()
	return r.apply(r.round(e)).Outcomes[0]
}

func (r *replica) commit(lane uint32, b *pb.Body) *pb.Outcome {
	r.t.Helper()
	out := r.decide(r.entry(lane, b))
	wantCommitted(r.t, out)
	return out
}

func (r *replica) reject(lane uint32, b *pb.Body, reason string) {
	r.t.Helper()
	wantRejected(r.t, r.decide(r.entry(lane, b)), reason)
}

// churn applies n transactions on a lane whose origin keeps up with its outcomes.
func (r *replica) churn(lane uint32, n int, statement string) {
	r.t.Helper()
	var rounds []Round
	for ; n > 0; n -= 10 {
		b := sql(statement)
		b.Delivered = r.heads[lane]
		var entries []Entry
		for range min(n, 10) {
			entries = append(entries, r.entry(lane, b))
		}
		rounds = append(rounds, r.round(entries...))
	}
	r.apply(rounds...)
}

func (r *replica) snapshot() string {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "snap ?#%.db")
	_, err := r.Snapshot(r.t.Context(), path)
	check(r.t, err)
	return path
}

func (r *replica) rows(query string) string {
	r.t.Helper()
	results, err := r.Query(r.t.Context(), statements(query))
	check(r.t, err)
	return render(results[0])
}

func (r *replica) want(query, want string) {
	r.t.Helper()
	if got := r.rows(query); got != want {
		r.t.Fatalf("%s gave %q, want %q", query, got, want)
	}
}

// count reads an integer from our own tables.
func (r *replica) count(query string) (n int64) {
	r.t.Helper()
	check(r.t, r.readOwn(func(q querier) error {
		_, err := scan(q, query, nil, &n)
		return err
	}))
	return n
}

// render gives rows as "1,a 2,b", or the error.
func render(r *pb.Result) string {
	var rows []string
	for _, row := range r.Rows {
		rows = append(rows, renderRow(row.Values))
	}
	return r.Error + strings.Join(rows, " ")
}

func renderRow(row []*pb.Value) string {
	var values []string
	for _, v := range row {
		values = append(values, fmt.Sprint(v.Go()))
	}
	return strings.Join(values, ",")
}

func wantCommitted(t testing.TB, out *pb.Outcome) {
	t.Helper()
	if out.State != pb.Outcome_COMMITTED {
		t.Fatalf("state %d (%s), want committed", out.State, out.Error)
	}
}

func wantRejected(t testing.TB, out *pb.Outcome, reason string) {
	t.Helper()
	if out.State != pb.Outcome_REJECTED || !strings.Contains(out.Error, reason) {
		t.Fatalf("state %d (%s), want rejected for %q", out.State, out.Error, reason)
	}
	if len(out.Results) == 0 || out.Results[len(out.Results)-1].Error != out.Error {
		t.Fatalf("the reason %q is not in the results", out.Error)
	}
}

func wantRepeat(t testing.TB, out *pb.Outcome, of ID, result string) {
	t.Helper()
	if !out.Repeats.EqualVT(refTo(of)) || render(out.Results[0]) != result {
		t.Fatalf("got %q repeating %v, want %q repeating %v", render(out.Results[0]), out.Repeats, result, of)
	}
}
