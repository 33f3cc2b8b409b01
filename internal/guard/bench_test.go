package guard

import (
	"context"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

// benchmarkRun runs one statement to a transaction, a thousand to a batch.
func benchmarkRun(b *testing.B, setup, sql string, args func(i int) []*pb.Value) {
	r := openReplica(b, Options{})
	r.must(setup)
	txns := make([]Txn, 10_000)
	for i := range txns {
		txns[i] = r.txn(sql)
		txns[i].Body.Statements[0].Args = args(i)
	}
	r.apply(txns...)
	b.ReportAllocs()
	r.check(r.Begin())
	for i := 0; b.Loop(); i++ {
		if _, err := r.Run(context.Background(), txns[i%len(txns)]); err != nil {
			b.Fatal(err)
		}
		if i%1000 == 999 {
			r.check(r.Commit())
			r.check(r.Begin())
		}
	}
	r.check(r.Commit())
}

func BenchmarkUpsert(b *testing.B) {
	benchmarkRun(b, "CREATE TABLE kv(k INTEGER PRIMARY KEY, v BLOB, n DEFAULT 0)", "INSERT INTO kv(k, v) VALUES(?, ?) ON CONFLICT DO UPDATE SET v = excluded.v, n = n + 1",
		func(i int) []*pb.Value {
			return []*pb.Value{pb.Integer(int64(i * 7919 % 10_000)), pb.Blob(make([]byte, 256))}
		})
}

func BenchmarkDecrement(b *testing.B) {
	benchmarkRun(b, "CREATE TABLE stock(id INTEGER PRIMARY KEY, qty CHECK(qty >= 0)); INSERT INTO stock VALUES(1, 1000000000000)",
		"UPDATE stock SET qty = qty - 1 WHERE id = 1", func(int) []*pb.Value { return nil })
}

// BenchmarkRunaway shows how long each runaway holds up a replica at the default budget.
func BenchmarkRunaway(b *testing.B) {
	for name, sql := range runaways() {
		b.Run(name, func(b *testing.B) {
			r := openReplica(b, Options{})
			r.must("CREATE TABLE t(a)")
			for b.Loop() {
				r.refuses(sql, string(errBudget))
			}
		})
	}
}

// BenchmarkLargeTable shows how much of the budget is used for each row of a table with an index.
func BenchmarkLargeTable(b *testing.B) {
	const rows = 200_000
	for name, sql := range map[string]string{
		"update":  "UPDATE t SET price = price + 1",
		"rebuild": "CREATE TABLE u(id INTEGER PRIMARY KEY, name TEXT, price REAL); INSERT INTO u SELECT * FROM t; DROP TABLE t; ALTER TABLE u RENAME TO t; CREATE INDEX i ON t(name)",
	} {
		b.Run(name, func(b *testing.B) {
			r := openReplica(b, Options{})
			r.must("CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, price REAL); CREATE INDEX i ON t(name)",
				"INSERT INTO t SELECT value, uuid(), value / 3.0 FROM generate_series(1, 200000)")
			var spent uint64
			for b.Loop() {
				r.check(r.Begin())
				c := r.c
				outcome, err := r.Run(context.Background(), r.txn(sql))
				r.check(err)
				same(b, "error", outcome.Error, "")
				spent = c.spent
				r.check(r.Commit())
			}
			b.ReportMetric(float64(spent)/rows, "steps/row")
		})
	}
}

func BenchmarkOpen(b *testing.B) {
	r := openReplica(b, Options{})
	for b.Loop() {
		r.restart()
	}
	b.ReportMetric(float64(len(r.c.Buf))/1024, "heap-KiB")
}
