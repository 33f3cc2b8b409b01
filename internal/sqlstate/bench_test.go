package sqlstate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/pb"
)

// newTable has a table of rows of 256 bytes.
func newTable(b *testing.B, rows int) *replica {
	r := newReplica(b, defaultLimits())
	r.commit(9, sql(`CREATE TABLE kv(k INTEGER PRIMARY KEY, v)`,
		fmt.Sprintf(`WITH s(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s LIMIT %d) INSERT INTO kv SELECT i, zeroblob(256) FROM s`, rows)))
	r.restart()
	return r
}

// upsert is the nth of a stream of writes from three lanes.
func upsert(n, rows int) Entry {
	e := Entry{ID: ID{uint32(1 + n%3), uint64(1 + n/3)}}
	e.Hash[0] = 1
	value := make([]byte, 256)
	value[0], value[1] = byte(n), byte(n>>8)
	e.Body = appendMessage(nil, &pb.Body{Atomic: true, Seed: e.Hash[:], Delivered: e.Seq - 1, Statements: []*pb.Statement{{
		Sql:  `INSERT INTO kv VALUES(?, ?) ON CONFLICT DO UPDATE SET v = excluded.v`,
		Args: []*pb.Value{pb.Integer(int64(n) * 7919 % int64(rows)), pb.Blob(value)},
	}}})
	return e
}

// BenchmarkApply reports the time of one transaction, with one round to a call.
func BenchmarkApply(b *testing.B) {
	for _, size := range []int{1, 64, 1000} {
		b.Run(fmt.Sprint("round=", size), func(b *testing.B) {
			r := newTable(b, 1000)
			var rounds []Round
			for n := 0; n < b.N; n += size {
				var entries []Entry
				for i := range min(size, b.N-n) {
					entries = append(entries, upsert(n+i, 1000))
				}
				rounds = append(rounds, r.round(entries...))
			}
			calls := make([]time.Duration, len(rounds))
			b.ReportAllocs()
			b.ResetTimer()
			for i := range rounds {
				start := time.Now()
				if _, err := r.Apply(b.Context(), rounds[i:i+1]); err != nil {
					b.Fatal(err)
				}
				calls[i] = time.Since(start)
			}
			b.StopTimer()
			slices.Sort(calls)
			b.ReportMetric(float64(calls[len(calls)/2].Microseconds()), "median-µs/call")
			b.ReportMetric(float64(calls[len(calls)*99/100].Microseconds()), "p99-µs/call")
			b.ReportMetric(float64(r.count(`PRAGMA page_count`))/256, "file-MiB")
		})
	}
}

// BenchmarkView works on a database of 100 MB.
func BenchmarkView(b *testing.B) {
	const rows = 370_000
	r := newTable(b, rows)
	open := func(b *testing.B, pending int) *View {
		v := r.view().View
		entries := make([]Entry, pending)
		for n := range entries {
			entries[n] = upsert(n, rows)
		}
		check(b, v.Add(b.Context(), 0, entries))
		return v
	}
	for _, pending := range []int{10, 10_000} {
		b.Run(fmt.Sprint("build/pending=", pending), func(b *testing.B) {
			for b.Loop() {
				open(b, pending).Close()
			}
		})
		b.Run(fmt.Sprint("try/pending=", pending), func(b *testing.B) {
			v := open(b, pending)
			defer v.Close()
			for n := pending; b.Loop(); n++ {
				_, err := v.Try(b.Context(), 0, upsert(n, rows))
				check(b, err)
			}
		})
		b.Run(fmt.Sprint("read/pending=", pending), func(b *testing.B) {
			v := open(b, pending)
			defer v.Close()
			for n := int64(0); b.Loop(); n++ {
				_, err := v.Query(b.Context(), []*pb.Statement{{Sql: `SELECT v FROM kv WHERE k = ?`, Args: []*pb.Value{pb.Integer(n * 7919 % rows)}}})
				check(b, err)
			}
		})
	}
	b.Run("reopen after each commit", func(b *testing.B) {
		for b.Loop() {
			r.commit(9, sql(`UPDATE kv SET v = randomblob(256) WHERE k = 1`))
			open(b, 0).Close()
		}
	})
}

// BenchmarkImport stages and runs 100 MB.
func BenchmarkImport(b *testing.B) {
	part := slices.Repeat([]string{`INSERT INTO t VALUES('` + strings.Repeat("x", 1000) + `')`}, 1000)
	for b.Loop() {
		r := newReplica(b, defaultLimits())
		r.commit(1, sql(`CREATE TABLE t(x)`))
		for n := range uint64(100) {
			r.commit(1, stage("i", n, part...))
			r.rounds[n+1].Entries = nil
		}
		r.commit(1, runImport("i", 100))
	}
}
