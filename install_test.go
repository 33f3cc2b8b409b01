package canvass_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/canvassdb/canvass"
)

func findOne(t *testing.T, dir, pattern string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, "clusters", "*", pattern))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s matches %v: %v", pattern, found, err)
	}
	return found[0]
}

func TestSnapshotThatMissedTheJournalIsFinished(t *testing.T) {
	t.Parallel()
	a := team(t, 1, shortHistory)[0]
	b := a.admit("b", canvass.InviteOptions{NoVote: true})
	b.stop()
	before := b.copyFolder()
	a.exec(stock)
	a.churn()
	a.stop()
	agree(t, a.start(), b.start())
	a.stop()
	b.stop()
	// As after a crash between the database and the journal.
	journal := findOne(t, b.cfg.Dir, "journal-*")
	check(t, os.RemoveAll(journal))
	check(t, os.CopyFS(journal, os.DirFS(findOne(t, before, "journal-*"))))

	// Recovering needs the two to fit, and mends them as starting does.
	_, err := canvass.Recover(testContext(t), b.copyFolder(), "")
	check(t, err)
	b.start().stop()
	check(t, os.Remove(findOne(t, b.cfg.Dir, "database.sqlite.base-*")))
	b.start().recoverAlone()
	b.exec("UPDATE stock SET qty = qty - 1")
	b.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
}
