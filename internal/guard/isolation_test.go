package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

const gates = "CREATE TABLE gates(id INTEGER PRIMARY KEY, gate TEXT UNIQUE)"
const gateTaken = "UNIQUE constraint failed: gates.gate"

func TestRollbackLosesOnlyItsOwnTransaction(t *testing.T) {
	for sql, why := range map[string]string{
		"INSERT OR ROLLBACK INTO gates(gate) VALUES('x'), ('a')": gateTaken,
		"INSERT OR FAIL INTO gates(gate) VALUES('x'), ('a')":     gateTaken,
		"INSERT INTO gates(gate) VALUES('x'), ('closed')":        "gate is closed",
	} {
		r := newReplica(t, gates, `CREATE TRIGGER closed BEFORE INSERT ON gates WHEN new.gate = 'closed'
			BEGIN SELECT RAISE(ROLLBACK, 'gate is closed'); END`)
		// The second time, the statement is cached and has no savepoint.
		got := r.apply(r.txn("INSERT INTO gates(gate) VALUES('a')"), r.txn(sql), r.txn(sql), r.txn(sql), r.txn("INSERT INTO gates(gate) VALUES('b')"))
		for _, outcome := range got[1:4] {
			same(t, sql, summary(outcome), "REJECTED | 0/0 error: "+why)
		}
		r.holds("SELECT * FROM gates", "1 a; 2 b")
		same(t, "effects", strings.Join(r.seen.lines, "\n"), "insert gates 1 [] [1 a]\ninsert gates 2 [] [2 b]")
	}
}

func TestManyRollbacksAreRedoneOnce(t *testing.T) {
	r := newReplica(t, gates)
	var txns []Txn
	for i := range 400 {
		txns = append(txns, r.txn(fmt.Sprintf("INSERT OR ROLLBACK INTO gates(gate) VALUES(%d)", i/2)))
	}
	r.runs = 0
	r.apply(txns...)
	r.holds("SELECT count(*) FROM gates", "200")
	if r.runs > 3*len(txns) {
		t.Errorf("%d runs for %d transactions", r.runs, len(txns))
	}
}

func TestStatementsStandOrFallAlone(t *testing.T) {
	r := newReplica(t, gates)
	txn := r.txn(
		"INSERT INTO gates(gate) VALUES('a')",
		"INSERT INTO gates(gate) VALUES('x'); INSERT INTO gates(gate) VALUES('a')",
		"",
		"INSERT OR ROLLBACK INTO gates(gate) VALUES('y'), ('a')",
		"SELECT changes(), last_insert_rowid()",
		"INSERT INTO gates(gate) VALUES('b')")
	txn.Body.Atomic = false
	got := r.apply(txn)[0]
	same(t, "outcome", summary(got), "PARTIAL | 1/1 | 0/0 error: "+gateTaken+" | 0/0 error: "+gateTaken+" | 0/0 0 1 | 1/2")
	same(t, "error", got.Error, gateTaken)
	r.holds("SELECT * FROM gates", "1 a; 2 b")

	txn = r.txn("INSERT INTO gates(gate) VALUES('a')", "SELEKT")
	txn.Body.Atomic = false
	same(t, "all failed", r.apply(txn)[0].State, pb.Outcome_REJECTED)
}

func TestAtomicStopsAtFirstFailure(t *testing.T) {
	r := newReplica(t, gates, "INSERT INTO gates(gate) VALUES('a')")
	got := r.write("INSERT INTO gates(gate) VALUES('b')", "INSERT INTO gates(gate) VALUES('a') RETURNING id", "INSERT INTO gates(gate) VALUES('c')")
	same(t, "outcome", summary(got), "REJECTED | 1/2 | 0/0 error: "+gateTaken)
	r.holds("SELECT gate FROM gates", "a")
	same(t, "effects", len(r.seen.lines), 0)
}

func TestDeferredKeys(t *testing.T) {
	r := newReplica(t, "CREATE TABLE p(id INTEGER PRIMARY KEY)", "CREATE TABLE c(p REFERENCES p DEFERRABLE INITIALLY DEFERRED, q REFERENCES p)")
	const orphan, both = "INSERT INTO c(p) VALUES(7)", "INSERT INTO c VALUES(7, 7)"
	got := r.apply(r.txn("INSERT INTO c(p) VALUES(1)", "INSERT INTO p VALUES(1)"), r.txn(orphan, "SELECT 1"), r.txn(orphan), r.txn(both), r.txn(both), r.txn("INSERT INTO p VALUES(2)"))
	same(t, "mended", got[0].State, pb.Outcome_COMMITTED)
	same(t, "last slot", summary(got[1]), "REJECTED | 1/2 | 0/0 error: FOREIGN KEY constraint failed")
	for _, outcome := range got[2:5] {
		same(t, "orphan", outcome.Error, "FOREIGN KEY constraint failed")
	}
	same(t, "next", got[5].State, pb.Outcome_COMMITTED)
	r.holds("SELECT p FROM c", "1")
}

func TestRefusedStatements(t *testing.T) {
	r := newReplica(t, gates)
	for want, list := range map[string][]string{
		"transaction option": {"BEGIN", "/* */ commit", "END", "ROLLBACK", "SAVEPOINT a", "RELEASE unit", "SELECT 1; ROLLBACK TO unit"},
		"ATTACH":             {"ATTACH ':memory:' AS m", "DETACH main"},
		"ANALYZE":            {"ANALYZE", "VACUUM", "REINDEX"},
		"EXPLAIN":            {"EXPLAIN SELECT 1", "EXPLAIN QUERY PLAN SELECT 1"},
		"disallowed pragma":  {"PRAGMA journal_mode=DELETE", "PRAGMA writable_schema=ON", "PRAGMA data_version", "PRAGMA optimize", "PRAGMA case_sensitive_like=1", "PRAGMA page_count"},
		"migrate option":     {"PRAGMA foreign_keys=OFF", "PRAGMA defer_foreign_keys=ON"},
		"temporary": {
			"CREATE TEMP TABLE t(a)", "CREATE TABLE temp.t(a)", "CREATE TEMP VIEW v AS SELECT 1", "CREATE VIRTUAL TABLE temp.f USING fts5(a)",
			"CREATE TEMP TRIGGER x AFTER INSERT ON gates BEGIN SELECT 1; END", "CREATE TRIGGER temp.x AFTER INSERT ON gates BEGIN SELECT 1; END",
		},
		"may not be modified": {"DELETE FROM sqlite_master"},
		"NUL":                 {"SELECT 1\x00; DROP TABLE gates"},
		"reserved": {
			"SELECT * FROM _canvass_state", "SELECT count(*) FROM _CANVASS_STATE", "DELETE FROM _canvass_state", "UPDATE main.[_Canvass_state] SET v = 1",
			"INSERT INTO _canvass_state VALUES(1, 2)", "DROP TABLE _canvass_state", "CREATE TABLE _CANVASS_new(a)", "CREATE TABLE '_canvass_new'(a)",
			"CREATE INDEX i ON _canvass_state(v)", "CREATE INDEX _canvass_i ON gates(gate)", "CREATE VIEW v AS SELECT * FROM `_canvass_state`",
			"CREATE TRIGGER x AFTER INSERT ON _canvass_state BEGIN SELECT 1; END", "CREATE TRIGGER x AFTER INSERT ON gates BEGIN DELETE FROM _canvass_state; END",
			"CREATE TABLE c(k REFERENCES _canvass_state)", `ALTER TABLE gates ADD k REFERENCES "_canvass_state"`, "ALTER TABLE gates RENAME TO _Canvass_gates",
			"ALTER TABLE _canvass_state RENAME TO mine", "CREATE VIRTUAL TABLE _canvass USING fts5(a)",
			"CREATE VIRTUAL TABLE f USING fts5(v, content=_canvass_state)", "PRAGMA table_info(_canvass_state)",
		},
	} {
		for _, sql := range list {
			r.refuses(sql, want)
		}
	}
	r.holds("SELECT name FROM sqlite_master WHERE sql NOT NULL", "gates")
}

func TestSchemaChanges(t *testing.T) {
	r := newReplica(t, gates, "INSERT INTO gates VALUES(1, 'a')")
	for _, sql := range []string{
		"ALTER TABLE gates ADD n INTEGER NOT NULL DEFAULT 1 CHECK(n > 0)", "ALTER TABLE gates RENAME n TO m", "ALTER TABLE gates ADD z",
		"ALTER TABLE gates DROP z", "ALTER TABLE gates ALTER gate SET NOT NULL", "ALTER TABLE gates ADD CONSTRAINT small CHECK(m < 9)", "ALTER TABLE gates DROP CONSTRAINT small",
		"CREATE INDEX i ON gates(m)", "CREATE VIEW v AS SELECT * FROM gates", "ALTER TABLE gates RENAME TO doors", "CREATE TABLE copy AS SELECT * FROM v",
		"CREATE TABLE s(id INTEGER PRIMARY KEY AUTOINCREMENT)", "DROP INDEX i", "DROP VIEW v", "DROP TABLE s", "PRAGMA user_version=7",
	} {
		r.seen.lines = nil
		same(t, sql, summary(r.must(sql)), "COMMITTED | 0/0")
		same(t, "effects", strings.Join(r.seen.lines, "\n"), "schema "+sql)
	}
	same(t, "pragmas", summary(r.must("PRAGMA user_version", "PRAGMA foreign_keys=ON", "PRAGMA table_info(copy)")),
		"COMMITTED | 0/0 7 | 0/0 | 0/0 0 id INT 0 NULL 0; 1 gate TEXT 0 NULL 0; 2 m INT 0 NULL 0")

	for sql, want := range map[string]pb.Outcome_State{
		"DROP TABLE copy": pb.Outcome_REJECTED, "SELECT 1; CREATE TABLE t(a)": pb.Outcome_REJECTED, "PRAGMA user_version=8": pb.Outcome_REJECTED,
		"PRAGMA user_version": pb.Outcome_COMMITTED, "DELETE FROM copy": pb.Outcome_COMMITTED,
	} {
		txn := r.txn(sql)
		txn.NoSchema = true
		same(t, "as a writer, "+sql, r.apply(txn)[0].State, want)
	}
}

func TestVirtualTables(t *testing.T) {
	r := newReplica(t)
	r.must("CREATE VIRTUAL TABLE docs USING fts5(body)", "CREATE VIRTUAL TABLE box USING rtree(id, lo, hi)", "INSERT INTO docs VALUES('red tug')")
	r.restart()
	same(t, "inserts", summary(r.must("INSERT INTO docs VALUES('blue tug')", "INSERT INTO box VALUES(5, 1, 2)")), "COMMITTED | 1/2 | 1/5")
	r.refuses("INSERT INTO docs VALUES('green tug'); SELECT assert(0)", "assertion failed")
	r.refuses("DELETE FROM docs_data", "may not be modified")
	for _, line := range r.seen.lines {
		if !strings.HasPrefix(line, "shadow ") && !strings.HasPrefix(line, "schema ") {
			t.Errorf("not flagged as shadow: %s", line)
		}
	}
	r.must("ALTER TABLE docs RENAME TO notes")
	results, err := r.reader().Query(context.Background(), statements("SELECT body FROM notes('tug') ORDER BY rank, rowid", "SELECT id FROM box WHERE lo < 3"))
	r.check(err)
	same(t, "search", show(results[0])+" | "+show(results[1]), "red tug; blue tug | 5")
	r.must("DROP TABLE notes", "DROP TABLE box")
}

const family = `CREATE TABLE parent(id INTEGER PRIMARY KEY, name);
	CREATE TABLE child(id INTEGER PRIMARY KEY, parent REFERENCES parent ON DELETE CASCADE);
	INSERT INTO parent VALUES(1, 'a'), (2, 'b'); INSERT INTO child VALUES(10, 1), (20, 2)`

func TestMigrate(t *testing.T) {
	r := newReplica(t, family)
	rebuild := func(where string) Txn {
		txn := r.txn("PRAGMA foreign_keys=OFF", "PRAGMA defer_foreign_keys=ON", "CREATE TABLE next(id INTEGER PRIMARY KEY, name TEXT)",
			"INSERT INTO next SELECT * FROM parent "+where, "DROP TABLE parent", "ALTER TABLE next RENAME TO parent", "PRAGMA foreign_keys=ON")
		txn.Body.Migrate, txn.Body.Atomic = true, false
		return txn
	}
	got := r.apply(rebuild("WHERE id = 1"), rebuild(""), r.txn("DELETE FROM parent WHERE id = 1"))
	same(t, "broken", got[0].Error, "FOREIGN KEY constraint failed: row 20 of child has no parent in parent")
	same(t, "last slot", got[0].Results[6].Error, got[0].Error)
	same(t, "whole", got[1].State, pb.Outcome_COMMITTED)
	r.holds("SELECT id FROM child", "20")
}

func TestImportInParts(t *testing.T) {
	r := newReplica(t, family)
	parts := func(last string, fault error) Txn {
		txn := r.txn()
		txn.Body.Migrate, txn.Body.Budget = true, 100 // enough for one part only
		txn.More = func(part int) ([]*pb.Statement, []uint64, error) {
			r.check(r.Own("SELECT count(*) FROM _canvass_state", nil))
			switch {
			case part < 5:
				return statements(fmt.Sprintf("INSERT INTO child VALUES(%d, 3)", part)), []uint64{uint64(part + 1)}, nil
			case part == 5:
				return statements(last), []uint64{42}, fault
			}
			return nil, nil, nil
		}
		return txn
	}
	same(t, "bad line", summary(r.apply(parts("INSERT INTO nowhere VALUES(1)", nil))[0]), "REJECTED | 0/0 error: line 42: no such table: nowhere")
	same(t, "orphan", r.apply(parts("SELECT 1", nil))[0].Error, "FOREIGN KEY constraint failed: row 0 of child has no parent in parent")
	fault := errors.New("unreadable")
	if _, err := r.tryApply(context.Background(), []Txn{parts("", fault)}); !errors.Is(err, fault) {
		t.Errorf("got %v, want the fault", err)
	}
	same(t, "whole", summary(r.apply(parts("INSERT INTO parent VALUES(3, 'c')", nil))[0]), "COMMITTED | 6/0")
	r.holds("SELECT count(*) FROM child", "7")
}

func TestWhatADumpNeeds(t *testing.T) {
	r := newReplica(t)
	txn := r.txn(`CREATE TABLE s(id INTEGER PRIMARY KEY AUTOINCREMENT, body); INSERT INTO s VALUES(1, unistr('red\u000atug'));
		DELETE FROM sqlite_sequence; INSERT INTO sqlite_sequence VALUES('s', 40);
		CREATE VIRTUAL TABLE f USING fts5(body, content=s); INSERT INTO f(f) VALUES('rebuild')`)
	txn.Body.Migrate = true
	same(t, "error", r.apply(txn)[0].Error, "")
	same(t, "next", summary(r.must("INSERT INTO s(body) VALUES('')", "SELECT rowid FROM f('tug')")), "COMMITTED | 1/41 | 0/0 1")
}
