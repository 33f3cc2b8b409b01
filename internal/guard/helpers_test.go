package guard

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// originTime is 2001-09-09 01:46:40.123 UTC.
const originTime = 1_000_000_000_123

// recorder is an Observer that keeps a line for each effect.
type recorder struct{ lines []string }

func (r *recorder) Row(op sqlite3.AuthorizerActionCode, table string, shadow bool, rowid int64, old, new []byte) {
	name := map[sqlite3.AuthorizerActionCode]string{sqlite3.AUTH_INSERT: "insert", sqlite3.AUTH_UPDATE: "update", sqlite3.AUTH_DELETE: "delete"}[op]
	if shadow {
		name = "shadow " + name
	}
	r.lines = append(r.lines, fmt.Sprintf("%s %s %d [%s] [%s]", name, table, rowid, showRow(DecodeRow(old)), showRow(DecodeRow(new))))
}
func (r *recorder) Schema(sql string) { r.lines = append(r.lines, "schema "+sql) }
func (r *recorder) Mark() int         { return len(r.lines) }
func (r *recorder) Undo(mark int)     { r.lines = r.lines[:mark] }

// replica drives a Writer as the applier does.
type replica struct {
	testing.TB
	*Writer
	options Options
	seen    *recorder
	next    uint64
	runs    int // calls of Run and RunAlone
}

func newReplica(t testing.TB, setup ...string) *replica {
	t.Helper()
	seen := &recorder{}
	r := openReplica(t, Options{Observer: seen})
	r.seen = seen
	r.must(setup...)
	seen.lines = nil
	return r
}

func openReplica(t testing.TB, o Options) *replica {
	t.Helper()
	if o.Path == "" {
		o.Path = filepath.Join(t.TempDir(), "state #1?%.db")
	}
	r := &replica{TB: t, options: o, seen: &recorder{}}
	r.restart()
	t.Cleanup(func() { r.check(r.Close()) })
	r.check(r.Own("PRAGMA synchronous=OFF", nil))
	r.check(r.Own("CREATE TABLE IF NOT EXISTS _canvass_state(k TEXT PRIMARY KEY, v)", nil))
	return r
}

func (r *replica) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *replica) restart() {
	r.Helper()
	if r.Writer != nil {
		r.check(r.Close())
	}
	w, err := OpenWriter(r.options)
	r.check(err)
	r.Writer = w
}

func statements(sql ...string) []*pb.Statement {
	stmts := make([]*pb.Statement, len(sql))
	for i, s := range sql {
		stmts[i] = &pb.Statement{Sql: s}
	}
	return stmts
}

// txn makes an atomic transaction.
func (r *replica) txn(sql ...string) Txn {
	r.next++
	seed := binary.BigEndian.AppendUint64(make([]byte, 8), r.next)
	return Txn{Key: [2]uint64{1, r.next}, Body: &pb.Body{Statements: statements(sql...), Atomic: true, Time: originTime, Seed: seed}}
}

// apply runs the transactions as one batch, as far as the Writer lets it.
func (r *replica) apply(txns ...Txn) []*pb.Outcome {
	r.Helper()
	outcomes, err := r.tryApply(context.Background(), txns)
	r.check(err)
	return outcomes
}

func (r *replica) tryApply(ctx context.Context, txns []Txn) ([]*pb.Outcome, error) {
	var done []*pb.Outcome
	for len(done) < len(txns) {
		start, mark := len(done), r.seen.Mark()
		err := r.Begin()
		for err == nil && len(done) < len(txns) {
			var outcome *pb.Outcome
			r.runs++
			if outcome, err = r.Run(ctx, txns[len(done)]); err == nil {
				done = append(done, outcome)
			}
		}
		if errors.Is(err, ErrBatchLost) {
			done = done[:start]
			r.seen.Undo(mark)
			continue
		}
		if errors.Is(err, ErrAlone) {
			if err = r.Commit(); err == nil {
				var outcome *pb.Outcome
				r.runs++
				outcome, err = r.RunAlone(ctx, txns[len(done)])
				done = append(done, outcome)
			}
		}
		if err == nil {
			err = r.Own("INSERT OR REPLACE INTO _canvass_state VALUES('applied', ?)", nil, int64(len(done)))
		}
		if err == nil {
			err = r.Commit()
		}
		if err != nil {
			r.Rollback()
			return nil, err
		}
	}
	return done, nil
}

func (r *replica) write(sql ...string) *pb.Outcome {
	r.Helper()
	return r.apply(r.txn(sql...))[0]
}

func (r *replica) must(sql ...string) *pb.Outcome {
	r.Helper()
	outcome := r.write(sql...)
	if outcome.State != pb.Outcome_COMMITTED {
		r.Fatalf("%.200q: %s", sql, outcome.Error)
	}
	return outcome
}

// refuses checks that sql is rejected for a reason that contains want.
func (r *replica) refuses(sql, want string) {
	r.Helper()
	if outcome := r.write(sql); outcome.State != pb.Outcome_REJECTED || !strings.Contains(outcome.Error, want) {
		r.Errorf("%.200s: got %v %q, want a rejection with %q", sql, outcome.State, outcome.Error, want)
	}
}

// holds checks the result of a query on the writer's connection.
func (r *replica) holds(sql, want string) {
	r.Helper()
	results, err := r.Query(context.Background(), statements(sql))
	r.check(err)
	same(r, sql, show(results[0]), want)
}

func (r *replica) reader() *Reader {
	r.Helper()
	reader, err := OpenReader(r.options)
	r.check(err)
	r.Cleanup(func() { r.check(reader.Close()) })
	return reader
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%.200s:\n got %v\nwant %v", what, got, want)
	}
}

// show gives a result's error, or else its rows.
func show(result *pb.Result) string {
	if result.Error != "" {
		return "error: " + result.Error
	}
	rows := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		rows[i] = showRow(row.Values)
	}
	return strings.Join(rows, "; ")
}

func showRow(values []*pb.Value) string {
	cells := make([]string, len(values))
	for i, v := range values {
		switch v.Kind {
		case pb.Value_NULL:
			cells[i] = "NULL"
		case pb.Value_BLOB:
			cells[i] = fmt.Sprintf("x'%x'", v.Data)
		default:
			cells[i] = fmt.Sprint(v.Go())
		}
	}
	return strings.Join(cells, " ")
}

// summary gives an outcome's state and, for each result, its counts and what show gives.
func summary(outcome *pb.Outcome) string {
	parts := []string{outcome.State.String()}
	for _, result := range outcome.Results {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%d/%d %s", result.RowsAffected, result.LastInsertId, show(result))))
	}
	return strings.Join(parts, " | ")
}
