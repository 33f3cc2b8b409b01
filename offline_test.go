package canvass_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
)

const tugs = "CREATE TABLE tug (flight TEXT); INSERT INTO tug VALUES (NULL); CREATE TABLE diary (entry TEXT)"

func claim(flight string, priority int) canvass.Write {
	return withPriority(canvass.SQL("UPDATE tug SET flight = ? WHERE flight IS NULL; SELECT assert(changes() = 1, 'taken')", flight), priority)
}

func TestLaterUrgentClaimWinsTheLastTug(t *testing.T) {
	t.Parallel()
	meetings := map[string]func(t *testing.T, all []*device, x, y *device){
		"by link":               func(t *testing.T, all []*device, x, y *device) { link(t, all, x, y) },
		"by file":               func(t *testing.T, _ []*device, x, y *device) { rota(t, x, y) },
		"by file the other way": func(t *testing.T, _ []*device, x, y *device) { rota(t, y, x) },
	}
	for name, meet := range meetings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			devices := apart(t, tugs)
			for _, pair := range [][2]*device{{devices[0], devices[1]}, {devices[2], devices[0]}} {
				x, y := pair[0], pair[1]
				routine, urgent := x.queue(claim("routine", 0)), y.queue(claim("urgent", 9))
				meet(t, devices, x, y)
				y.wantCommitted(urgent)
				x.wantRejected(routine, "taken")
				reunite(t, devices)
				x.exec("UPDATE tug SET flight = NULL")
				agree(t, devices...)
				link(t, devices)
			}
		})
	}
}

func TestUrgentWriteTakesItsDevicesEarlierOnesAlong(t *testing.T) {
	t.Parallel()
	devices := apart(t, tugs)
	a, b := devices[0], devices[1]
	note := func(entry string, priority int) canvass.Write {
		return withPriority(canvass.SQL("INSERT INTO diary VALUES (?)", entry), priority)
	}
	b.queue(note("b5", 5))
	a.queue(note("a0", 0))
	a.queue(note("a9", 9))
	a.queue(note("a1", 1))
	const diary, want = "SELECT entry FROM diary ORDER BY rowid", "[[a0] [a9] [b5] [a1]]"
	b.wantRows(canvass.Tentative, diary, "[[b5]]")
	b.carryIn(a.carryOut(""))
	b.wantRows(canvass.Tentative, diary, want)
	link(t, devices, a, b)
	agree(t, a, b)
	a.wantRows(canvass.Local, diary, want)
}

func TestRebuildUnderMigrateKeepsChildRows(t *testing.T) {
	t.Parallel()
	devices := apart(t, `CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (parent REFERENCES parent ON DELETE CASCADE);
		INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1), (2), (2)`)
	a := devices[0]
	rebuild := func(keep string) canvass.Write {
		w := canvass.SQL("CREATE TABLE next (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO next (id) SELECT id FROM parent WHERE " + keep +
			"; DROP TABLE parent; ALTER TABLE next RENAME TO parent")
		w.Migrate = true
		return w
	}
	_, err := a.Queue(testContext(t), rebuild("id = 1"))
	wantErr(t, err, canvass.ErrRejected, "child")
	rebuilt := a.queue(rebuild("true"))
	a.wantRows(canvass.Tentative, "SELECT count(*), count(name) FROM child JOIN parent ON parent = id", "[[3 0]]")
	// The keys act again afterwards.
	a.queue(canvass.SQL("DELETE FROM parent WHERE id = 1"))
	reunite(t, devices)
	for _, d := range devices {
		d.wantCommitted(rebuilt)
		d.wantRows(canvass.Local, "SELECT parent FROM child", "[[2] [2]]")
	}
}

func TestExpires(t *testing.T) {
	t.Parallel()
	devices := apart(t, stock)
	a := devices[0]
	stale := a.queue(canvass.Write{Statements: sale().Statements, Expires: 20 * time.Millisecond, Force: true})
	fresh := a.queue(canvass.Write{Statements: sale().Statements, Expires: time.Hour})
	eventually(t, "the time to pass", func() bool { return time.Since(stale.Time) > 25*time.Millisecond })
	reunite(t, devices)
	a.wantRejected(stale, "expired")
	a.wantCommitted(fresh)
	a.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
}

// A reader that gives up leaves the view part built, and nothing may run twice or not at all.
func TestImpatientReadersLeaveTheViewRight(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	b := a.admit("b", canvass.InviteOptions{NoVote: true})
	b.exec("CREATE TABLE n (v); INSERT INTO n VALUES (0)")
	a.stop()
	for range 10 {
		b.queue(canvass.SQL(strings.Repeat("UPDATE n SET v = v + 1;", 20)))
	}
	b.stop()
	b.start()
	for wait := 50 * time.Microsecond; ; wait += wait / 8 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		result, err := b.Query(ctx, canvass.Tentative, "SELECT v FROM n")
		if cancel(); err == nil {
			if result.Values[0][0] != int64(200) {
				t.Fatal(result.Values)
			}
			break
		} else if wait > patience {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(20*time.Millisecond, cancel).Stop()
	_, err := b.Query(ctx, canvass.Tentative, "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c) SELECT count(*) FROM c")
	wantErr(t, err, nil, "")
	b.queue(canvass.SQL("UPDATE n SET v = v + 1"))
	b.wantRows(canvass.Tentative, "SELECT v FROM n", "[[201]]")
}
