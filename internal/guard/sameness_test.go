package guard

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func TestChanceComesFromTheSeed(t *testing.T) {
	const table = "CREATE TABLE t(n, r DEFAULT (random()), b DEFAULT (randomblob(5)), u DEFAULT (uuid()))"
	const fill = "INSERT INTO t(n) SELECT value FROM generate_series(1, 100) ORDER BY random() RETURNING *"
	a, b := newReplica(t, table), newReplica(t, table)
	first := summary(a.must(fill))
	same(t, "another replica", summary(b.must(fill)), first)
	if summary(a.must(fill)) == first {
		t.Error("another seed gave the same rows")
	}
	a.holds("SELECT count(DISTINCT r), count(DISTINCT b), count(DISTINCT u), max(length(b)) FROM t", "200 200 200 5")
	a.holds("SELECT random() = random(), uuid() = uuid()", "0 0")
	a.refuses("CREATE INDEX i ON t(n + random())", "non-deterministic")
}

func TestUUIDIgnoresOtherDraws(t *testing.T) {
	a, b := newReplica(t), newReplica(t)
	plain := a.must("SELECT 1", "SELECT uuid(), uuid()").Results[1]
	mixed := b.must("SELECT uuid()", "SELECT random(), randomblob(3); SELECT uuid(), uuid()").Results[1]
	same(t, "uuids", show(mixed), show(plain))
	if !regexp.MustCompile(`^([0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12} ?){2}$`).MatchString(show(plain)) {
		t.Errorf("not version 4: %s", show(plain))
	}
}

func TestNowIsTheOriginsClock(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(a DEFAULT CURRENT_TIMESTAMP, b)", "CREATE TRIGGER x AFTER INSERT ON t BEGIN UPDATE t SET b = DATETIME('NOW', '+1 day'); END")
	const clocks = `SELECT date(), time(), datetime('now', 'subsec'), round(julianday()), unixepoch('subsec') * 1000 = 1000000000123,
		strftime('%Y'), timediff('now', '2001-09-08'), current_date, current_time, current_timestamp`
	same(t, "clocks", show(r.must("INSERT INTO t DEFAULT VALUES", clocks).Results[1]),
		"2001-09-09 01:46:40 2001-09-09 01:46:40.123 2.452162e+06 1 2001 +0000-00-01 01:46:40.123 2001-09-09 01:46:40 2001-09-09 01:46:40")
	r.holds("SELECT * FROM t", "2001-09-09 01:46:40 2001-09-10 01:46:40")

	later := r.txn(clocks)
	later.Body.Time += 86_400_000
	same(t, "a cached statement", showRow(r.apply(later)[0].Results[0].Rows[0].Values[:1]), "2001-09-10")
	r.holds("SELECT date() > '2020', date('now', 'localtime') > '2020'", "1 1")
	r.refuses("SELECT datetime('now', 'LocalTime')", "time zones")
	r.refuses("SELECT strftime('%H', a, 'u' || 'tc') FROM t", "time zones")
}

func TestDatesInIndexesCannotReadTheClock(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(at)", "CREATE INDEX by_day ON t(date(at))", "INSERT INTO t VALUES('2020-02-03 04:05')",
		"CREATE TABLE g(at, year AS (strftime('%Y', at)) STORED)", "INSERT INTO g VALUES('2020-02-03')")
	r.refuses("INSERT INTO t VALUES('now')", "non-deterministic use of date() in an index")
	r.refuses("INSERT INTO g VALUES('now')", "non-deterministic use of strftime() in a generated column")
	r.refuses("CREATE INDEX today ON t(at) WHERE at < date()", "non-deterministic")
	r.holds("SELECT at FROM t INDEXED BY by_day WHERE date(at) = '2020-02-03'", "2020-02-03 04:05")
	r.holds("SELECT year FROM g", "2020")
	r.holds("PRAGMA integrity_check", "ok")
}

func TestCountersDoNotLeak(t *testing.T) {
	r := newReplica(t, gates, "CREATE TABLE k(k PRIMARY KEY) WITHOUT ROWID", "CREATE TABLE other(a)")
	got := r.apply(r.txn("INSERT INTO gates(gate) VALUES('a'), ('b')", "SELECT changes(), last_insert_rowid()", "CREATE TABLE x(a)",
		"UPDATE gates SET gate = gate WHERE id = 1", "INSERT INTO k VALUES(1)", "INSERT INTO other(rowid) VALUES(2)",
		"INSERT INTO gates(gate) VALUES('a') ON CONFLICT DO UPDATE SET gate = 'c'", "DELETE FROM gates WHERE 0"),
		r.txn("SELECT changes(), last_insert_rowid()"))
	same(t, "within", summary(got[0]), "COMMITTED | 2/2 | 0/0 2 2 | 0/0 | 1/0 | 1/0 | 1/2 | 1/0 | 0/0")
	same(t, "between", summary(got[1]), "COMMITTED | 0/0 0 0")
	same(t, "after our own SQL", summary(r.must("SELECT changes(), last_insert_rowid()")), "COMMITTED | 0/0 0 0")
}

func TestAssert(t *testing.T) {
	r := newReplica(t, "CREATE TABLE stock(qty)", "INSERT INTO stock VALUES(1)")
	const sell = "UPDATE stock SET qty = qty - 1 WHERE qty > 0; SELECT assert(changes() = 1, 'sold out')"
	r.must(sell)
	same(t, "second sale", r.write(sell).Error, "sold out")
	r.refuses("SELECT assert(NULL, 'unknown')", "unknown")
	same(t, "bad text", r.write("SELECT assert(0, CAST(x'61ff' AS TEXT))").Error, "a\uFFFD")
}

func TestWhatVariesIsRefusedInWrites(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(a)", "CREATE VIRTUAL TABLE docs USING fts5(body)", "INSERT INTO docs VALUES('tug')", "CREATE VIEW waves AS SELECT sin(1)")
	for _, sql := range []string{
		"SELECT total_changes()", "SELECT sqlite_version()", "SELECT rootpage FROM sqlite_master", "SELECT * FROM sqlite_schema",
		"SELECT * FROM pragma_page_count", "SELECT count(*) FROM pragma_data_version", "SELECT * FROM pragma_table_info('t')",
		"SELECT pow(2, 0.5)", "SELECT ln(2)", "SELECT * FROM waves", "SELECT bm25(docs) FROM docs('tug')", "SELECT rank FROM docs('tug')",
		"SELECT body FROM docs('tug') ORDER BY rank", "SELECT ieee754(1)",
	} {
		r.refuses(sql, "not allowed in a write")
		if results, err := r.Query(context.Background(), statements(sql)); err != nil || results[0].Error != "" {
			t.Errorf("as a query, %s: %v %v", sql, results, err)
		}
	}
	for _, sql := range []string{
		"CREATE TABLE u AS SELECT rootpage FROM sqlite_master", "CREATE TABLE u(a CHECK(cos(a)))",
		"CREATE TABLE u(a DEFAULT (exp(1))); INSERT INTO u DEFAULT VALUES",
		"ALTER TABLE t ADD b AS (pow(a, 2)); INSERT INTO t VALUES(2) RETURNING b",
		"ALTER TABLE t ADD b CHECK(total_changes() < 9); INSERT INTO t(a) VALUES(2)",
	} {
		r.refuses(sql, "not allowed in a write")
	}
	same(t, "exact ones", summary(r.must("SELECT sqrt(16), ceil(1.5), mod(7, 4), round(2.345, 1), 'ab' REGEXP '^a'")), "COMMITTED | 0/0 4 2 3 2.3 1")
}

func TestLargestRowidIsRefused(t *testing.T) {
	r := newReplica(t, gates, "INSERT INTO gates VALUES(9223372036854775806, 'a')")
	r.refuses("INSERT INTO gates(gate) VALUES('b'), ('c')", "9223372036854775807")
	r.refuses("UPDATE gates SET id = id + 1", "9223372036854775807")
	r.holds("SELECT * FROM gates", "9223372036854775806 a")
}

func TestObserverSeesStoredColumns(t *testing.T) {
	for _, kind := range []string{"", "WITHOUT ROWID"} {
		r := newReplica(t, "CREATE TABLE t(v AS (b || 'v'), a INTEGER PRIMARY KEY, w AS (a + 1), b, s AS (b || 's') STORED, z) "+kind)
		r.must("INSERT INTO t VALUES(1, 'x', 1.5)", "ALTER TABLE t ADD late DEFAULT 7", "UPDATE t SET b = 'y', z = x''", "DELETE FROM t")
		want := "insert t 1 [] [1 x xs 1.5]\nschema ALTER TABLE t ADD late DEFAULT 7\nupdate t 1 [1 x xs 1.5 7] [1 y ys x'' 7]\ndelete t 1 [1 y ys x'' 7] []"
		if kind != "" {
			want = strings.ReplaceAll(want, " t 1 ", " t 0 ")
		}
		same(t, kind, strings.Join(r.seen.lines, "\n"), want)
		columns, err := r.Columns("t")
		r.check(err)
		same(t, "columns", strings.Join(columns, " "), "a b s z late")
	}
}

func TestArguments(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(a)")
	run := func(sql string, args ...*pb.Value) string {
		txn := r.txn(sql)
		txn.Body.Statements[0].Args = args
		return show(r.apply(txn)[0].Results[0])
	}
	one, two := pb.Integer(1), pb.Integer(2)
	k := &pb.Value{Kind: pb.Value_INTEGER, Integer: 9, Name: "k"}
	same(t, "in order", run("INSERT INTO t VALUES(?); SELECT a, ? FROM t; -- done", one, two), "1 2")
	same(t, "numbered", run("SELECT ?2, ?1", one, two), "2 1")
	same(t, "named", run("SELECT :k; SELECT :k, @k, $k, ?", k, one), "9 9 9 1")
	same(t, "cached", run("SELECT ?, ?", one, two), "1 2")
	same(t, "too few", run("SELECT ?, ?", one), "error: not enough args to execute query: want 2 got 1")
	same(t, "wrong name", run("SELECT :j", k), "error: not enough args to execute query: want 1 got 0")
	same(t, "empty", run("SELECT typeof(?), typeof(?), typeof(?)", pb.Blob(nil), &pb.Value{Kind: pb.Value_TEXT}, pb.Null()), "blob text null")
}

func TestValuesRoundTrip(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(b BLOB NOT NULL, s TEXT) STRICT")
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	for _, data := range [][]byte{every, {}} {
		args := []*pb.Value{pb.Blob(data), pb.Text(string(data))}
		txn := r.txn("DELETE FROM t; INSERT INTO t VALUES(?, ?); SELECT * FROM t")
		txn.Body.Statements[0].Args = args
		same(t, "values", show(r.apply(txn)[0].Results[0]), showRow(args))
	}
}

func TestResults(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(name VARCHAR(20), x)")
	got := r.must(`INSERT INTO t VALUES("fiona", 1.5)`, "", "-- nothing", "SELECT name, x, 1 AS n, NULL, x'00' FROM t", "SELECT name, x FROM t WHERE 0")
	same(t, "outcome", summary(got), "COMMITTED | 1/1 | 0/0 | 0/0 fiona 1.5 1 NULL x'00' | 0/0")
	same(t, "columns", strings.Join(got.Results[2].Columns, ","), "name,x,n,NULL,x'00'")
	same(t, "types", strings.Join(got.Results[2].Types, ","), "varchar(20),real,integer,,blob")
	same(t, "types of no rows", strings.Join(got.Results[3].Types, ","), "varchar(20),")
	same(t, "syntax", r.write("SELEKT 1").Error, `near "SELEKT": syntax error`)
	same(t, "no statements", summary(r.must()), "COMMITTED")
}

func TestSplit(t *testing.T) {
	want := []string{
		"SELECT ';''', \";\", `;`, [;] /* ; */ -- ;\n;",
		"create trigger x after insert on t begin select case when 1 then 2 end; select 'end;'; End ;",
		"CREATE TABLE trigger(a);",
		"SELECT 'unended;",
	}
	script := skipEmpty(byteOrderMark + strings.Join(want, " ;\r\n/**/"))
	for _, statement := range want {
		var first string
		first, script = split(script)
		same(t, "statement", first, statement)
	}
}
