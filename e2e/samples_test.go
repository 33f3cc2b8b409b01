package e2e

import (
	"fmt"
	"testing"
	"time"
)

const chinookRows = 15_607

// countRows counts the rows of all the tables that a user sees.
func (n *node) countRows(like string) (total int64) {
	n.t.Helper()
	for _, table := range n.rows(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB ?`, like) {
		total += n.number(fmt.Sprintf("SELECT count(*) FROM %q", table[0]))
	}
	return total
}

func TestChinookReachesEveryNode(t *testing.T) {
	t.Parallel()
	script := sample(t, "Chinook_Sqlite.sql")
	all := newTeam(t, 3)
	all[1].succeed(script, "sql", "--wait", patience.String())
	all.agree()
	for _, n := range all {
		if got := n.countRows("[A-Z]*"); got != chinookRows {
			t.Errorf("%s has %d rows, want %d", n.name, got, chinookRows)
		}
	}
}

func TestSakilaTriggersWriteTheSameTimes(t *testing.T) {
	t.Parallel()
	script := sample(t, "sqlite-sakila-schema.sql")
	all := newTeam(t, 3)
	all[0].succeed(script, "sql", "--wait", patience.String())
	if got := all[0].number("SELECT count(*) FROM sqlite_schema WHERE type = 'trigger'"); got != 30 {
		t.Fatalf("%d triggers, want 30", got)
	}
	all.settle()
	all[2].kill()
	before := time.Now().UTC().Format(time.DateTime)
	for i, n := range all[:2] {
		n.commit("INSERT INTO actor(actor_id, first_name, last_name, last_update) VALUES(?, 'A', 'B', 'never')", i)
	}
	after := time.Now().UTC().Format(time.DateTime)
	// The third runs the triggers when its clock shows a later second.
	eventually(t, "the next second", func() error { return unless(time.Now().UTC().Format(time.DateTime) > after, "not yet") })
	all[2].start()
	all.agree()
	if got := all[2].rows("SELECT last_update FROM actor WHERE last_update BETWEEN ? AND ?", before, after); len(got) != 2 {
		t.Errorf("times are %v, want two from %s to %s", all[2].rows("SELECT last_update FROM actor"), before, after)
	}
}
