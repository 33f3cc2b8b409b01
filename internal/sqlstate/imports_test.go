package sqlstate

import (
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func importOp(kind pb.ImportOp_Kind, id string, part uint64, sqls ...string) *pb.Body {
	b := sql(sqls...)
	b.ImportOp = &pb.ImportOp{Kind: kind, Id: []byte(id), Part: part}
	for i := range sqls {
		b.ImportOp.Lines = append(b.ImportOp.Lines, 100*part+uint64(i)+1)
	}
	return b
}

func stage(id string, part uint64, sqls ...string) *pb.Body {
	return importOp(pb.ImportOp_STAGE, id, part, sqls...)
}

func runImport(id string, parts uint64) *pb.Body { return importOp(pb.ImportOp_RUN, id, parts) }

func (r *replica) staged() int64 { return r.count(`SELECT count(DISTINCT id) FROM _canvass_parts`) }

func TestImportRunsAllItsParts(t *testing.T) {
	r := newReplica(t, defaultLimits())
	long := `INSERT INTO kid VALUES(1, '` + strings.Repeat("x", 3*pieceSize) + `')`
	r.commit(1, stage("i", 2, `nonsense`))
	r.commit(1, stage("i", 0, `CREATE TABLE p(id INTEGER PRIMARY KEY)`, `CREATE TABLE kid(p REFERENCES p, text)`, long))
	r.commit(1, stage("i", 1))
	r.commit(1, stage("i", 2, `INSERT INTO p VALUES(1)`))
	r.want(`SELECT count(*) FROM sqlite_schema`, "0")
	r.restart()
	if out := r.commit(1, runImport("i", 3)); out.Results[0].RowsAffected != 2 || r.staged() != 0 {
		t.Fatalf("%+v, with %d still staged", out.Results, r.staged())
	}
	r.want(`SELECT p, length(text) FROM kid`, "1,786432")
	if rec, err := r.Record(ID{1, 2}); err != nil || !rec.Trimmed || rec.Body.SizeVT() > 2000 {
		t.Fatalf("the record of a part is not cut short: %v", err)
	}
}

func TestImportRunsNoneOfItsParts(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(1, stage("broken", 0, increment))
	r.commit(1, stage("broken", 1, increment, violation))
	r.reject(1, runImport("broken", 2), "line 102")
	r.commit(1, stage("gap", 0, increment))
	r.commit(1, stage("gap", 2, increment))
	r.reject(1, runImport("gap", 3), "2 of the import's 3 parts")
	r.commit(1, stage("aborted", 0, increment))
	r.commit(1, importOp(pb.ImportOp_ABORT, "aborted", 0))
	r.reject(1, runImport("aborted", 1), "0 of")
	r.commit(1, stage("schema", 0, increment, `CREATE TABLE t(x)`))
	byWriter := r.entry(1, runImport("schema", 1))
	byWriter.Role = pb.Role_WRITER
	wantRejected(t, r.decide(byWriter), "line 2")
	r.reject(1, stage("", 0, increment), "id")
	if r.want(`SELECT n FROM c`, "0"); r.staged() != 0 {
		t.Fatal("parts are left")
	}
}

func TestStagingIsBounded(t *testing.T) {
	lim := smallLimits()
	lim.imports, lim.importBytes = 2, 10_000
	r := newCounter(t, lim)
	large := increment + strings.Repeat(" ", 6000)
	r.commit(1, stage("a", 0, increment))
	r.commit(1, stage("b", 0, large))
	r.commit(1, stage("c", 0, increment))
	r.reject(1, runImport("a", 1), "0 of")
	r.commit(1, stage("c", 1, large))
	r.reject(1, runImport("b", 1), "0 of")
	r.reject(1, stage("c", 2, large), "split it")

	r.commit(1, stage("abandoned", 0, increment))
	if r.churn(2, int(lim.importIdle)-20, increment); r.staged() != 1 {
		t.Fatal("an import was dropped early")
	}
	if r.churn(2, 40, increment); r.staged() != 0 {
		t.Fatal("an abandoned import is kept")
	}
}
