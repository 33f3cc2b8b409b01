package guard

import (
	"context"
	"testing"
	"time"
)

func TestQuery(t *testing.T) {
	r := newReplica(t, gates, "INSERT INTO gates VALUES(1, 'a')")
	const writes = "error: attempt to change database via query operation"
	reader := r.reader()
	for sql, want := range map[string]string{
		"SELECT 1; SELECT gate FROM gates":              "a",
		"SELECT * FROM nowhere":                         "error: no such table: nowhere",
		"DELETE FROM gates":                             writes,
		"WITH x AS (SELECT 1) DELETE FROM gates":        writes,
		"CREATE TEMP TABLE t(a)":                        writes,
		"VACUUM INTO 'copy'":                            writes,
		"PRAGMA user_version=3":                         writes,
		"PRAGMA query_only=0":                           "error: disallowed pragma: query_only",
		"COMMIT":                                        "error: " + string(errTransaction),
		"ATTACH ':memory:' AS m":                        "error: " + string(errAttach),
		"SELECT * FROM _canvass_state":                  "error: " + string(errReserved),
		"SELECT name FROM pragma_table_info('gates')":   "id; gate",
		"SELECT name FROM sqlite_master":                "gates; sqlite_autoindex_gates_1",
		"select count(*) from SQLITE_SCHEMA":            "2",
		"SELECT name FROM sqlite_master ORDER BY rowid": "gates; sqlite_autoindex_gates_1",
		"SELECT tbl_name FROM main.sqlite_master":       "gates; gates",
		"SELECT min(name) FROM pragma_table_list":       "gates",
		"SELECT name FROM pragma_table_list('gates')":   "gates",
		"PRAGMA table_list(gates)":                      "main gates table 2 0 0",
		"WITH RECURSIVE m(n) AS (SELECT count(*) FROM sqlite_master UNION SELECT n - 1 FROM m WHERE n) SELECT * FROM m": "2; 1; 0",
	} {
		r.holds(sql, want)
		results, err := reader.Query(context.Background(), statements(sql, "", "SELECT 7"))
		r.check(err)
		same(t, sql, show(results[0])+" | "+show(results[1]), want+" | 7")
	}
	results, err := reader.Query(context.Background(), statements("PRAGMA main.table_list", "EXPLAIN DELETE FROM gates"))
	r.check(err)
	same(t, "tables", len(results[0].Rows), 2)
	same(t, "explain", results[1].Error, "")

	r.must("ALTER TABLE gates ADD n DEFAULT 5")
	results, err = reader.Query(context.Background(), statements("SELECT * FROM gates"))
	r.check(err)
	same(t, "after a schema change", show(results[0]), "1 a 5")
}

func TestQueryTimeoutKeepsTheBatch(t *testing.T) {
	r := newReplica(t, gates)
	r.check(r.Begin())
	_, err := r.Run(context.Background(), r.txn("INSERT INTO gates VALUES(1, 'a')"))
	r.check(err)
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	results, err := r.Query(ctx, statements(endless+"SELECT count(*) FROM c", "SELECT 1"))
	r.check(err)
	same(t, "results", show(results[0])+" | "+show(results[1]), "error: query timeout | error: query timeout")
	r.holds(runaways()["instr"], "error: "+string(errTooCostly))
	r.check(r.Commit())
	r.holds("SELECT gate FROM gates", "a")
}

func TestReadOnly(t *testing.T) {
	r := newReplica(t, gates, "CREATE VIEW checked AS SELECT assert(0)")
	reader := r.reader()
	for sql, want := range map[string]bool{
		"SELECT * FROM gates; SELECT ?": true, "PRAGMA table_info(gates)": true, "": true,
		"SELECT 1; DELETE FROM gates": false, "SELECT assert(1, '')": false, "SELECT * FROM checked": false,
		"SELECT * FROM nowhere": false, "BEGIN": false, "PRAGMA user_version=1": false,
	} {
		for range 2 {
			got, err := reader.ReadOnly(sql)
			r.check(err)
			same(t, sql, got, want)
		}
	}
}
