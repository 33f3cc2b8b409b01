package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"

	"github.com/canvassdb/canvass/internal/pb"
)

const endless = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) "

// letters is n copies of the letter a.
func letters(n int) string { return fmt.Sprintf("printf('%%.*c', %d, 'a')", n) }

// runaways would each take minutes or for ever, on a table t(a).
func runaways() map[string]string {
	return map[string]string{
		"recursion":      endless + "SELECT count(*) FROM c",
		"insert":         endless + "INSERT INTO t SELECT x FROM c",
		"large rows":     endless + "INSERT INTO t SELECT zeroblob(100000) FROM c",
		"sort":           endless + "SELECT x, " + letters(10_000) + " FROM c ORDER BY -x",
		"distinct":       endless + "SELECT count(DISTINCT x) FROM c",
		"growing string": "WITH RECURSIVE c(x) AS (SELECT 'a' UNION ALL SELECT x || 'a' FROM c) SELECT count(*) FROM c",
		"concat":         endless + "SELECT count(*) FROM c WHERE " + letters(500_000) + " || x = 'b'",
		"large column":   "INSERT INTO t(rowid, a) VALUES(7, zeroblob(500000)), (8, zeroblob(500000));" + endless + "SELECT count(*) FROM c CROSS JOIN t ON t.rowid = 7 + x % 2 WHERE a = x",
		"large copy":     "CREATE TABLE u AS " + endless + "SELECT zeroblob(100000) FROM c",
		"instr":          "SELECT instr(" + letters(2_000_000) + ", " + letters(1_000_000) + " || 'b')",
		"replace":        "SELECT replace(" + letters(2_000_000) + ", " + letters(1_000_000) + " || 'b', '')",
		"like":           "SELECT " + letters(2_000_000) + " LIKE '%' || " + letters(40_000) + " || 'b'",
		"glob":           "SELECT " + letters(2_000_000) + " GLOB '*' || " + letters(40_000) + " || 'b'",
		"regexp":         "SELECT " + letters(9_000_000) + " REGEXP 'a{900}b'",
		"trim":           "SELECT trim(" + letters(1_000_000) + ", upper(" + letters(1_000_000) + ") || 'a')",
		"printf":         endless + "SELECT count(printf('%*d', 30000000, x)) FROM c",
		"hex":            endless + "SELECT count(hex(zeroblob(1000000 + x))) FROM c",
		"window":         endless + "SELECT count(g) FROM (SELECT group_concat(x) OVER (ROWS UNBOUNDED PRECEDING) AS g FROM c)",
	}
}

func TestRunawaysAreRejected(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(a)")
	for name, sql := range runaways() {
		txn := r.txn(sql)
		if txn.Body.Budget = 500_000; strings.Contains(sql, "000000, 'a')") {
			txn.Body.Budget = 0 // one call, which is refused unrun
		}
		got := r.apply(r.txn("INSERT INTO t VALUES(1)"), txn, r.txn("DELETE FROM t"))
		same(t, name, got[1].Error, string(errBudget))
		same(t, "after "+name, summary(got[2]), "COMMITTED | 1/0")
	}
}

// The least budget that a transaction needs is the same warm or cold, although
// a cold connection also spends steps on the schema and the full-text index.
func TestBudgetIsExact(t *testing.T) {
	r := newReplica(t, "CREATE VIRTUAL TABLE docs USING fts5(body)", "INSERT INTO docs SELECT 'tug ' || value FROM generate_series(1, 500)")
	fits := func(budget uint64) bool {
		txn := r.txn("SELECT count(DISTINCT upper(body)), count(body || zeroblob(5000)) FROM docs('tug')")
		txn.Body.Budget = budget
		return r.apply(txn)[0].State == pb.Outcome_COMMITTED
	}
	low, high := uint64(1), uint64(1<<20)
	for low+1 < high {
		if middle := (low + high) / 2; fits(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	r.restart()
	same(t, "cold, enough", fits(high), true)
	r.restart()
	same(t, "cold, one short", fits(low), false)
}

func TestALargeValueIsPaidForOnce(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(n, a)", "INSERT INTO t SELECT value, iif(value = 1, zeroblob(100000), '') FROM generate_series(1, 20000)")
	txn := r.txn("UPDATE t SET a = a || 'b' WHERE n = 1")
	txn.Body.Budget = 400_000
	same(t, "outcome", summary(r.apply(txn)[0]), "COMMITTED | 1/0")
}

func TestBudgetEndsARequestThatIsNotAtomic(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(a)")
	txn := r.txn("INSERT INTO t VALUES(1)", endless+"INSERT INTO t SELECT x FROM c", "INSERT INTO t VALUES(2)")
	txn.Body.Atomic, txn.Body.Budget = false, 10_000
	same(t, "outcome", summary(r.apply(txn)[0]), "PARTIAL | 1/1"+strings.Repeat(" | 0/0 error: "+string(errBudget), 2))
	r.holds("SELECT a FROM t", "1")
}

func TestDeepSQL(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(a)")
	r.refuses("SELECT 1"+strings.Repeat(" + a", 200)+" FROM t", "too large")
	r.refuses("SELECT 1"+strings.Repeat(" UNION SELECT 1", 60), "too many terms")
	var chain strings.Builder
	for i := range 20 {
		fmt.Fprintf(&chain, "CREATE TABLE t%d(a); CREATE TRIGGER x%[1]d AFTER INSERT ON t%[1]d BEGIN INSERT INTO t%d VALUES(1); END;", i, i+1)
	}
	r.refuses(chain.String()+"CREATE TABLE t20(a); INSERT INTO t0 VALUES(1)", "trigger")

	overflow := "SELECT " + letters(9000) + " LIKE '" + strings.Repeat("%a", 9000) + "'"
	got := r.apply(r.txn("INSERT INTO t VALUES(1)"), r.txn("INSERT INTO t VALUES(2)", overflow), r.txn("INSERT INTO t VALUES(3)"))
	same(t, "overflow", summary(got[1]), "REJECTED | 1/2 | 0/0 error: "+string(errStack))
	r.holds(overflow, "error: "+string(errStack))
	r.holds("SELECT a FROM t", "1; 3")
}

// hoard holds n strings of 30 MB at once.
func hoard(n int) string {
	var sql []string
	for i := range n {
		sql = append(sql, fmt.Sprintf("CAST(zeroblob(%d) AS TEXT)", 30_000_000+i))
	}
	return "SELECT " + strings.Join(sql, ", ") + "; SELECT 'fits'"
}

func TestHeap(t *testing.T) {
	if testing.Short() {
		t.Skip("fills 256 MiB several times")
	}
	r := newReplica(t, "CREATE TABLE t(a)")
	bomb := r.txn("INSERT INTO t VALUES(2)", hoard(10), "INSERT INTO t VALUES(9)")
	bomb.Body.Atomic = false
	got := r.apply(r.txn("INSERT INTO t VALUES(1)"), bomb, r.txn(hoard(6)), r.txn("INSERT INTO t VALUES(3)"))
	same(t, "bomb", summary(got[1]), "PARTIAL | 1/2"+strings.Repeat(" | 0/0 error: "+string(errHeap), 2))
	same(t, "over half", summary(got[2]), "COMMITTED | 0/0 fits")
	r.holds(hoard(6), "fits")
	r.holds(hoard(10), "error: "+string(errHeap))
	r.holds("SELECT a FROM t", "1; 2; 3")
	same(t, "large after use", r.c.bloated(true), false)

	r.check(r.Begin())
	r.holds(hoard(10), "error: "+string(errHeap))
	same(t, "the batch under such a query", r.Commit(), ErrBatchLost)
}

func TestLargeValues(t *testing.T) {
	if testing.Short() {
		t.Skip("writes 32 MiB")
	}
	r := openReplica(t, Options{})
	txn := r.txn("CREATE TABLE t(a)", "INSERT INTO t VALUES('"+strings.Repeat("a", 16<<20)+"')", "INSERT INTO t VALUES(?)")
	txn.Body.Statements[2].Args = []*pb.Value{pb.Blob(make([]byte, 16<<20))}
	same(t, "outcome", r.apply(txn)[0].Error, "")
	r.holds("SELECT length(a) FROM t", "16777216; 16777216")
	r.refuses("DELETE FROM t RETURNING a", "result too large")
	r.refuses("SELECT zeroblob(100000000)", "too big")
	r.refuses("SELECT printf('%.*c', 2000000000, 'a')", "too big")
	r.holds("SELECT * FROM t a, t b", "error: result too large: a query may return 64 MiB; add a LIMIT")
}

func TestEndlessRowsAreRefused(t *testing.T) {
	newReplica(t).refuses(endless+"SELECT x FROM c", "result too large")
}

func TestSampleDatabases(t *testing.T) {
	for file, check := range map[string][2]string{
		"Chinook_Sqlite.sql":       {"SELECT count(*) FROM PlaylistTrack", "8715"},
		"sqlite-sakila-schema.sql": {"SELECT count(*) FROM sqlite_master WHERE type = 'trigger'", "30"},
	} {
		script, err := os.ReadFile(filepath.Join("..", "..", "..", "shared", "data", "sql", file))
		if err != nil {
			t.Skip(err)
		}
		r := openReplica(t, Options{})
		r.must(string(script))
		r.holds(check[0], check[1])
	}
}

func TestSQLCanRaiseAFaultsCode(t *testing.T) {
	r := newReplica(t, "CREATE TABLE s(id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO s VALUES(1); UPDATE sqlite_sequence SET seq = 9223372036854775807",
		"CREATE TABLE c(body); CREATE VIRTUAL TABLE f USING fts5(body, content=c); INSERT INTO c VALUES('tug')")
	r.refuses("INSERT INTO s VALUES(NULL)", "full")
	r.refuses("INSERT INTO f(f, rank) VALUES('integrity-check', 1)", "malformed")
}

// fullDisk is a VFS whose writes fail while full is set.
type fullDisk struct {
	vfs.VFS
	full bool
}

type fullFile struct {
	vfs.File
	disk *fullDisk
}

func (d *fullDisk) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	file, flags, err := vfsutil.WrapOpenFilename(d.VFS, name, flags)
	return fullFile{file, d}, flags, err
}

func (f fullFile) WriteAt(p []byte, off int64) (int, error) {
	if f.disk.full {
		return 0, sqlite3.FULL
	}
	return f.File.WriteAt(p, off)
}

func TestFullDiskIsNeverAResult(t *testing.T) {
	disk := &fullDisk{VFS: vfs.Find("")}
	vfs.Register(t.Name(), disk)
	t.Cleanup(func() { vfs.Unregister(t.Name()) })
	r := openReplica(t, Options{VFS: t.Name()})
	r.must("CREATE TABLE t(a)")
	txns := []Txn{r.txn("INSERT INTO t VALUES(1)"), r.txn("INSERT INTO t VALUES(zeroblob(5000000))")}
	disk.full = true
	if outcomes, err := r.tryApply(context.Background(), txns); !errors.Is(err, sqlite3.FULL) {
		t.Fatalf("got %v and %v, want a fault", outcomes, err)
	}
	disk.full = false
	r.apply(txns...)
	r.holds("SELECT length(a) FROM t", "1; 5000000")
}

func TestDamageIsNeverAResult(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(a)", "INSERT INTO t VALUES(1)")
	r.check(r.Close())
	file, err := os.ReadFile(r.options.Path)
	r.check(err)
	clear(file[len(file)-4096:])
	r.check(os.WriteFile(r.options.Path, file, 0o600))
	r.restart()
	if _, err := r.tryApply(context.Background(), []Txn{r.txn("DELETE FROM t")}); !errors.Is(err, ErrDamaged) {
		t.Errorf("write: got %v", err)
	}
	if _, err := r.Query(context.Background(), statements("SELECT * FROM t")); !errors.Is(err, ErrDamaged) {
		t.Errorf("query: got %v", err)
	}

	path := filepath.Join(t.TempDir(), "text")
	r.check(os.WriteFile(path, []byte(strings.Repeat("not a database ", 100)), 0o600))
	if _, err := OpenWriter(Options{Path: path}); !errors.Is(err, ErrDamaged) {
		t.Errorf("open: got %v", err)
	}
}

func TestCancellationIsNeverAResult(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	r := openReplica(t, Options{Observer: canceller{cancel: cancel}})
	r.must("CREATE TABLE t(a)")
	if _, err := r.tryApply(ctx, []Txn{r.txn(endless + "INSERT INTO t SELECT x FROM c")}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.holds("SELECT count(*) FROM t", "0")
}

// canceller cancels at the first changed row.
type canceller struct {
	unobserved
	cancel func()
}

func (c canceller) Row(sqlite3.AuthorizerActionCode, string, bool, int64, []byte, []byte) { c.cancel() }
