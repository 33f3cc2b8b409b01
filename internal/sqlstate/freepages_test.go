package sqlstate

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
)

// insertRows inserts rows of about a quarter of a page each.
func insertRows(table string, rows int) string {
	return fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d)
		INSERT INTO %s SELECT randomblob(1000) FROM n`, rows, table)
}

func TestCopyOfADatabaseWithManyFreePages(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(1, sql(`CREATE TABLE t(x)`, insertRows("t", 2000)))
	r.commit(1, sql(`DELETE FROM t`))
	check(t, r.Backup(t.Context(), io.Discard))
	_, err := r.Install(r.snapshot())
	check(t, err)
	check(t, r.Backup(t.Context(), io.Discard))
}

// SQLite does not write a page that was allocated and freed in one transaction,
// so a healthy file has free pages that never got a checksum.
func TestFreePagesAreNeverTakenForDamage(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng, lim := rand.New(rand.NewPCG(seed, 1)), defaultLimits()
			if seed%2 == 1 {
				lim = smallLimits()
			}
			r := newCounter(t, lim)
			r.commit(1, sql(`CREATE TABLE t(x)`))
			change := func() []string {
				rows := 1 + rng.IntN(3000)
				return [][]string{
					{insertRows("t", rows)},
					{`DELETE FROM t WHERE rowid % 3 > 0`},
					{insertRows("t", rows), `DELETE FROM t WHERE rowid > 5`},
					{`CREATE TABLE u(x)`, insertRows("u", rows), `DROP TABLE u`},
					{fmt.Sprintf(`INSERT INTO t VALUES(zeroblob(%d))`, rows*2000), `DELETE FROM t WHERE length(x) > 1000`},
					{`DROP TABLE t`, `CREATE TABLE t(x)`},
				}[rng.IntN(6)]
			}
			for range 16 {
				for range 1 + rng.IntN(2) {
					r.commit(1, sql(change()...))
				}
				if rng.IntN(3) == 0 {
					r.restart()
				}
				switch rng.IntN(4) {
				case 0:
					check(t, r.Backup(t.Context(), io.Discard))
				case 1:
					_, err := r.Install(r.snapshot())
					check(t, err)
				case 2:
					v, err := r.View()
					check(t, err)
					var pending script
					check(t, v.Add(t.Context(), 1, []Entry{pending.entry(2, sql(change()...)), pending.entry(2, sql(insertRows("t", 600)))}))
					results, err := v.Query(t.Context(), statements(`SELECT count(substr(x, 2)) >= 600 FROM t`))
					if check(t, err); render(results[0]) != "1" {
						t.Fatal(render(results[0]))
					}
					check(t, v.Close())
				}
			}
			r.want(`PRAGMA integrity_check`, "ok")
		})
	}
}
