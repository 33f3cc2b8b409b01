package guard

import "testing"

func TestCountingATablePaysForItsRows(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t(a)", "INSERT INTO t SELECT value FROM generate_series(1, 20000)")
	for budget, want := range map[uint64]string{10_000: string(errBudget), 100_000: ""} {
		txn := r.txn("SELECT count(*) FROM t")
		txn.Body.Budget = budget
		same(t, "error", r.apply(txn)[0].Error, want)
	}
}

func TestChangesSchema(t *testing.T) {
	for script, want := range map[string]bool{
		"INSERT INTO t VALUES('; DROP TABLE t')": false, "PRAGMA user_version": false, "": false,
		"SELECT 1; /* */ alter table t add b": true, "PRAGMA main.user_version = 2": true,
	} {
		same(t, script, ChangesSchema(script), want)
	}
}
