package guard

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

// golden is the hash of all that seed 1 gives. It holds on every CPU. If a change
// alters it, replicas of the two releases would disagree: that is a new engine
// version.
const golden = "b1f1f56074f2e4c7f219b12224aaf19ceb42767731c348f96bfd9569f05f341c"

const randomSchema = `
CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT UNIQUE, qty INTEGER CHECK(qty >= 0), price REAL, at DEFAULT CURRENT_TIMESTAMP, day AS (date(at)));
CREATE INDEX item_day ON item(day, price);
CREATE TABLE sale(id INTEGER PRIMARY KEY AUTOINCREMENT, key DEFAULT (uuid()), item REFERENCES item DEFERRABLE INITIALLY DEFERRED, n);
CREATE TABLE tag(k PRIMARY KEY, v, item REFERENCES item ON DELETE CASCADE) WITHOUT ROWID;
CREATE TRIGGER sold AFTER INSERT ON sale BEGIN
	UPDATE item SET qty = qty - 1 WHERE id = new.item;
	SELECT RAISE(ROLLBACK, 'unlucky') WHERE new.n % 4 = 3;
END`

// randomSQL returns templates in which each ? takes a small integer.
func randomSQL() []string {
	return []string{
		"INSERT INTO item(id, name, qty, price) VALUES(?, 'n' || ?, ?, ? / 7.0)",
		"INSERT OR FAIL INTO item(name, qty, price) VALUES('n' || ?, 9, 0.1), ('n' || ?, 9, 1e-3)",
		"INSERT OR ROLLBACK INTO item(name, qty) VALUES('n' || ?, ?)",
		"INSERT OR REPLACE INTO item(id, name, qty, price) VALUES(?, 'n' || ?, 5, random() / 1e9)",
		"INSERT INTO sale(item, n) VALUES(?, ?) RETURNING *",
		"INSERT OR IGNORE INTO sale(id, item, n) VALUES(? * 3, ?, 1)",
		"INSERT INTO tag VALUES(?, randomblob(?), ?) ON CONFLICT DO UPDATE SET v = hex(excluded.v)",
		"UPDATE item SET qty = qty - 2, price = price * 1.1 + sqrt(qty) WHERE id > ?",
		"UPDATE OR FAIL item SET qty = qty + 3 - id % ?, at = datetime('now', ? || ' hours')",
		"UPDATE item SET qty = qty + 1 WHERE id = ?; SELECT assert(changes() = 1, 'missing')",
		"DELETE FROM sale WHERE item = ? OR n < ?",
		"DELETE FROM item WHERE id = ?",
		"SELECT sum(price), avg(price), round(total(price * qty), 3), printf('%.17g', max(price)), CAST(min(price) AS TEXT) FROM item",
		"SELECT name, julianday(at), rank() OVER (ORDER BY qty) FROM item WHERE name LIKE 'n' || ? || '%' ORDER BY random()",
		"SELECT json_group_object(name, price), group_concat(DISTINCT qty), CAST(1e300 * ? AS INTEGER), changes(), last_insert_rowid() FROM item",
		"WITH RECURSIVE c(x) AS (SELECT 1 UNION SELECT x + 1 FROM c LIMIT ? * 9) INSERT OR REPLACE INTO tag(k, v) SELECT x % 50, x FROM c",
		"CREATE TABLE copy AS SELECT * FROM item; ALTER TABLE copy ADD extra DEFAULT 1; ALTER TABLE copy RENAME qty TO n",
		"SELECT count(zeroblob(4000 + ? * 9) || value) FROM generate_series(1, ? * 20)",
		"DROP TABLE copy",
		"CREATE INDEX by_n ON sale(n)",
		"DROP INDEX by_n",
		"CREATE VIRTUAL TABLE docs USING fts5(body); CREATE VIRTUAL TABLE box USING rtree(id, lo, hi)",
		"DROP TABLE docs; DROP TABLE box; SELECT assert(? < 8)",
		"INSERT INTO docs SELECT name || ' w' || ? FROM item LIMIT 3",
		"DELETE FROM docs WHERE docs MATCH 'w' || ?",
		"INSERT OR REPLACE INTO box VALUES(?, ? / 3.0, 30.7)",
		"SELECT count(*) FROM docs('n*'), box WHERE lo < ?",
	}
}

func randomTxns(r *replica, seed uint64, n int) []Txn {
	rng, templates := rand.New(rand.NewPCG(seed, 0)), randomSQL()
	// Only Uint64 is sure to give the same values in every release of Go.
	below := func(n int) int { return int(rng.Uint64() % uint64(n)) }
	txns := make([]Txn, n)
	for i := range txns {
		txns[i] = r.txn()
		body := txns[i].Body
		body.Time += int64(i) * 3_600_000
		body.Atomic, body.Migrate = below(2) == 0, below(40) == 0
		if below(4) == 0 {
			body.Budget = uint64(1 + below(1<<(4+below(10))))
		}
		for range max(1, below(6)-2) {
			s := &pb.Statement{Sql: templates[below(len(templates))]}
			for range strings.Count(s.Sql, "?") {
				s.Args = append(s.Args, pb.Integer(int64(below(30))))
			}
			body.Statements = append(body.Statements, s)
		}
	}
	return txns
}

// history lists every outcome, every effect and the final rows.
func history(t *testing.T, seed uint64, batch int, restart bool) []string {
	r := newReplica(t, randomSchema)
	var lines []string
	for txns := range slices.Chunk(randomTxns(r, seed, 600), batch) {
		for _, outcome := range r.apply(txns...) {
			lines = append(lines, summary(outcome))
		}
		if restart {
			r.restart()
			r.check(r.Own("PRAGMA synchronous=OFF", nil))
		}
	}
	r.holds("PRAGMA integrity_check", "ok")
	r.holds("PRAGMA foreign_key_check", "")
	results, err := r.Query(context.Background(), statements("SELECT * FROM item", "SELECT * FROM sale", "SELECT * FROM tag", "SELECT * FROM sqlite_sequence", "SELECT * FROM docs_data"))
	r.check(err)
	for _, result := range results {
		lines = append(lines, show(result))
	}
	return append(lines, r.seen.lines...)
}

func TestRandomSQLIsTheSameEverywhere(t *testing.T) {
	seeds := uint64(2)
	if testing.Short() {
		seeds = 1
	}
	for seed := uint64(1); seed <= seeds; seed++ {
		want := history(t, seed, 1, false)
		if seed == 1 {
			same(t, "hash", fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(want, "\n")))), golden)
		}
		for batch, restart := range map[int]bool{5: true, 37: false, 600: false} {
			got := history(t, seed, batch, restart)
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("seed %d, batches of %d, line %d:\n got %s\nwant %s", seed, batch, i, got[i], want[i])
				}
			}
			same(t, "lines", len(got), len(want))
		}
	}
}
