//go:build torture

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
)

const marker = "the quick brown fox"

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	changed := change(bytes.Clone(data))
	if bytes.Equal(changed, data) {
		t.Fatalf("%s was not changed", path)
	}
	must(t, os.WriteFile(path, changed, 0o600))
}

func misspell(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte(marker), []byte(strings.Replace(marker, "fox", "box", 1)))
}

func halve(data []byte) []byte { return data[:len(data)/2] }

func behead(data []byte) []byte { clear(data[:40]); return data }

// teamWithNotes returns three members with 500 notes, and one of them that has been stopped.
func teamWithNotes(t *testing.T) (team, *node) {
	all := newTeam(t, 3)
	all[2].commit(`CREATE TABLE notes(text);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500) INSERT INTO notes SELECT ? FROM n`, marker)
	all[2].commit("CREATE TABLE later(text)")
	all.settle()
	all[2].stop()
	return all, all[2]
}

// lastWords is what a node logged since it was last started.
func (n *node) lastWords() string {
	log := n.logged()
	return log[strings.LastIndex(log, "--- started"):]
}

func TestDamagedJournalIsNamed(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{"one letter": misspell, "cut short": halve, "no header": behead} {
		t.Run(name, func(t *testing.T) {
			all, n := teamWithNotes(t)
			segment := n.file("journal-*/*1.seg")
			edit(t, segment, damage)
			if n.launch(); n.serving() {
				t.Fatal("the node serves")
			}
			if words := n.lastWords(); !strings.Contains(words, "damaged") || !strings.Contains(words, segment) {
				t.Errorf("it does not name the damage: %s", words)
			}
			t.Log(n.lastWords())

			all[0].succeed("", "member", "remove", n.name, "--wait", patience.String())
			must(t, os.RemoveAll(n.dir))
			n.start("--join", all[0].invite())
			all.agree()
		})
	}
}

func TestDamagedDatabaseIsNamedAndReplaced(t *testing.T) {
	zeroPage := func(data []byte) []byte {
		for page := range slices.Chunk(data, 4096) {
			if bytes.Count(page, []byte(marker)) > 100 {
				clear(page)
				break
			}
		}
		return data
	}
	for name, damage := range map[string]func([]byte) []byte{"one letter": misspell, "cut short": halve, "no header": behead, "empty page": zeroPage} {
		t.Run(name, func(t *testing.T) {
			all, n := teamWithNotes(t)
			database := n.file("database.sqlite")
			edit(t, database, damage)
			if n.launch(); !n.serving() {
				if words := n.lastWords(); !strings.Contains(words, "damaged") || !strings.Contains(words, "Move "+database+" away") {
					t.Fatalf("it does not name the damage: %s", words)
				}
				must(t, os.Remove(database))
				n.start()
			}
			eventually(t, "the notes to be read again", func() error {
				result, err := n.api.Load().Query(t.Context(), canvass.Local, "SELECT text, count(*) FROM notes GROUP BY text")
				if err == nil && fmt.Sprint(result.Values) != "[["+marker+" 500]]" {
					t.Fatalf("the node served %v", result.Values)
				}
				return err
			})
			if !strings.Contains(n.logged(), "damaged") {
				t.Error("the damage was not named")
			}
			n.commit("INSERT INTO later VALUES('repaired')")
			all.agree()
		})
	}
}

func TestRunawaySQLStopsNoReplica(t *testing.T) {
	const endless = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) "
	all := newTeam(t, 3)
	all[0].commit("CREATE TABLE t(x)")
	all.settle()
	for i, c := range []struct{ sql, reason string }{
		{endless + "INSERT INTO t SELECT count(*) FROM c", "budget"},
		{endless + "INSERT INTO t SELECT x FROM c", "budget"},
		{"INSERT INTO t SELECT length(max(" + strings.Repeat("hex(zeroblob(30000000)) || random(), ", 8) + "0))", "memory"},
		{"INSERT INTO t SELECT instr(printf('%.*c', 2000000, 'a'), printf('%.*c', 1000000, 'a') || 'b')", "budget"},
	} {
		n := all[i%len(all)]
		w := canvass.SQL(c.sql)
		w.Force = true
		txn, err := n.api.Load().Queue(t.Context(), w)
		must(t, err)
		for _, member := range all {
			if got := member.outcome(txn.ID); got.State != canvass.Rejected || !strings.Contains(got.Error, c.reason) {
				t.Errorf("on %s, %.80s is %s: %s", member.name, c.sql, got.State, got.Error)
			}
			member.commit("INSERT INTO t VALUES(?)", member.name)
		}
	}
	all.agree()
	if got := all[0].number("SELECT count(*) FROM t WHERE typeof(x) != 'text'"); got != 0 {
		t.Errorf("rejected writes left %d rows", got)
	}
}
