package canvass_test

// These are things that went wrong for users of similar databases. Receipt
// numbers are in recipes_test.go, and a lost majority in membership_test.go.

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
)

// wantEverywhere waits for agreement, and checks a query on every device.
func wantEverywhere(t *testing.T, devices []*device, sql, want string) {
	t.Helper()
	agree(t, devices...)
	for _, d := range devices {
		d.wantRows(canvass.Local, sql, want)
	}
}

func TestEveryMemberStoresTheOriginsTime(t *testing.T) {
	t.Parallel()
	devices := apart(t, `CREATE TABLE event (at TEXT, stamp TEXT DEFAULT CURRENT_TIMESTAMP); CREATE TABLE audit (at TEXT);
		CREATE TRIGGER note AFTER INSERT ON event BEGIN INSERT INTO audit VALUES (datetime('now', 'subsec')); END`)
	txn := devices[1].queue(canvass.SQL("INSERT INTO event (at) VALUES (datetime('now'))"))
	// A member that read its own clock would now get another second.
	eventually(t, "the clock to move on", func() bool { return time.Since(txn.Time) > time.Second })
	reunite(t, devices)
	devices[0].exec("SELECT 1")
	devices = append(devices, devices[0].admit("late", canvass.InviteOptions{}))
	at := txn.Time.UTC()
	wantEverywhere(t, devices, "SELECT * FROM event, audit", fmt.Sprintf("[[%s %[1]s %s]]", at.Format(time.DateTime), at.Format(time.DateTime+".000")))
}

func TestRandomDiffersByRowAndAgreesByMember(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a := devices[0]
	a.exec(`CREATE TABLE r (id INTEGER PRIMARY KEY, v); CREATE TABLE shuffled (id);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) INSERT INTO r (id) SELECT i FROM n`)
	a.exec("UPDATE r SET v = random(); INSERT INTO shuffled SELECT id FROM r ORDER BY random()")
	a.wantRows(canvass.Local, "SELECT count(DISTINCT v), (SELECT count(*) > 50 FROM shuffled WHERE id != rowid) FROM r", "[[100 1]]")
	const all = "SELECT id, v FROM shuffled JOIN r USING (id) ORDER BY shuffled.rowid"
	wantEverywhere(t, devices, all, a.rows(canvass.Local, all))
}

func TestFailingReturningUndoesAnAtomicRequest(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	a.exec(stock)
	_, err := a.Execute(testContext(t), canvass.Write{Statements: []canvass.Statement{
		{SQL: "INSERT INTO stock VALUES ('tea', 1), ('cider', 1) RETURNING item"}, {SQL: "INSERT INTO stock VALUES ('milk', 1)"},
	}})
	wantErr(t, err, canvass.ErrRejected, "UNIQUE")
	a.wantRows(canvass.Local, "SELECT * FROM stock", "[[cider 10]]")
}

func TestBlobsComeBackExactly(t *testing.T) {
	t.Parallel()
	devices, all := team(t, 2), make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	devices[0].exec("CREATE TABLE b (v BLOB NOT NULL) STRICT; INSERT INTO b VALUES (?), (?)", all, []byte{})
	result, err := devices[1].Query(testContext(t), canvass.Linearizable, "SELECT v FROM b ORDER BY rowid")
	check(t, err)
	for i, want := range [][]byte{all, {}} {
		if got, _ := result.Values[i][0].([]byte); got == nil || !bytes.Equal(got, want) {
			t.Errorf("got %#v, want %#v", result.Values[i][0], want)
		}
	}
}

func TestConflictsOfCutOffDevices(t *testing.T) {
	t.Parallel()
	const family = "CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (parent REFERENCES parent); INSERT INTO parent VALUES (1)"
	const members = "SELECT (SELECT count(*) FROM parent), (SELECT count(*) FROM child)"
	for name, c := range map[string]struct{ schema, first, second, reason, query, want string }{
		"a child of a deleted parent": {family, "DELETE FROM parent", "INSERT INTO child VALUES (1)", "FOREIGN KEY", members, "[[0 0]]"},
		"deleting a new parent":       {family, "INSERT INTO child VALUES (1)", "DELETE FROM parent", "FOREIGN KEY", members, "[[1 1]]"},
		"one gate twice": {
			"CREATE TABLE stand (flight TEXT, gate TEXT UNIQUE)", "INSERT INTO stand VALUES ('CV1', 'A1')", "INSERT INTO stand VALUES ('CV2', 'A1')",
			"UNIQUE constraint failed: stand.gate", "SELECT * FROM stand", "[[CV1 A1]]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			devices := apart(t, c.schema)
			a, b := devices[0], devices[1]
			winner, loser := a.queue(withPriority(canvass.SQL(c.first), 1)), b.queue(canvass.SQL(c.second))
			link(t, devices, a, b)
			a.wantCommitted(winner)
			b.wantRejected(loser, c.reason)
			reunite(t, devices)
			wantEverywhere(t, devices, c.query, c.want)
		})
	}
}

func TestImportedTriggersFireAlikeAndABrokenDumpChangesNothing(t *testing.T) {
	t.Parallel()
	devices, ctx := team(t, 3), testContext(t)
	a := devices[0]
	dump := `PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE item (name TEXT UNIQUE);
CREATE TABLE audit (name TEXT, at TEXT, n INTEGER);
CREATE TRIGGER note AFTER INSERT ON item BEGIN
  INSERT INTO audit VALUES (new.name || ';', datetime('now', 'subsec'), random());
END;
`
	// Enough to travel in several parts.
	for i := range 1200 {
		dump += fmt.Sprintf("INSERT INTO item VALUES ('%01000d');\n", i)
	}
	for broken, kind := range map[string]error{
		"INSERT INTO item VALUES ('cut sh":                      canvass.ErrInvalid,
		"INSERT INTO item SELECT name FROM item;\nCOMMIT;\n":    canvass.ErrRejected,
		"INSERT INTO nowhere VALUES (1);\nSELECT 1;\nCOMMIT;\n": canvass.ErrRejected,
	} {
		_, err := a.Import(ctx, strings.NewReader(dump+broken), canvass.ImportOptions{Format: "sql"})
		wantErr(t, err, kind, "1208")
		wantEverywhere(t, devices, "SELECT count(*) FROM sqlite_schema WHERE name IN ('item', 'audit', 'note')", "[[0]]")
	}
	_, err := a.Import(ctx, strings.NewReader(dump+"COMMIT;\n"), canvass.ImportOptions{})
	check(t, err)
	devices[1].exec("INSERT INTO item VALUES ('later')")
	const audit = "SELECT count(*), min(at), max(at), sum(n % 1000) FROM audit"
	want := devices[1].rows(canvass.Local, audit)
	if wantEverywhere(t, devices, audit, want); !strings.HasPrefix(want, "[[1201 ") {
		t.Fatal(want)
	}
}

// flaky drops some of the packets that it sends, and repeats others.
type flaky struct {
	net.PacketConn
	on *atomic.Bool
}

func (f flaky) WriteTo(p []byte, to net.Addr) (int, error) {
	switch n := rand.IntN(8); {
	case f.on.Load() && n == 0:
		return len(p), nil
	case f.on.Load() && n == 1:
		_, _ = f.PacketConn.WriteTo(p, to)
	}
	return f.PacketConn.WriteTo(p, to)
}

func TestResendOverLossyLinksMakesOneRow(t *testing.T) {
	t.Parallel()
	var lossy atomic.Bool
	var devices []*device
	for _, name := range []string{"a", "b", "c"} {
		conn, err := net.ListenPacket("udp", "127.0.0.1:0")
		check(t, err)
		d := newDevice(t, name, func(c *canvass.Config) { c.Conn = flaky{conn, &lossy} })
		if len(devices) > 0 {
			d.cfg.Join = devices[0].invite(canvass.InviteOptions{})
		}
		devices = append(devices, d.start())
	}
	eventually(t, "promotions", func() bool { return devices[0].Status().VotersInReach == 3 })
	devices[0].exec("CREATE TABLE once (n)")
	agree(t, devices...)
	lossy.Store(true)
	var senders sync.WaitGroup
	for _, d := range devices {
		senders.Go(func() {
			for n := range 20 {
				w := canvass.SQL("INSERT INTO once VALUES (?)", n)
				w.Key = fmt.Sprint("row-", n)
				if _, err := d.Queue(t.Context(), w); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	wantEverywhere(t, devices, "SELECT count(*), count(DISTINCT n) FROM once", "[[20 20]]")
}

func TestOneOfTwoMembersIsOff(t *testing.T) {
	t.Parallel()
	devices := team(t, 2)
	devices[0].exec(stock)
	for i, on := range devices {
		agree(t, devices...)
		off := devices[1-i]
		off.stop()
		txn := on.queue(sale())
		on.stop()
		on.start().wantRows(canvass.Tentative, "SELECT qty FROM stock", fmt.Sprintf("[[%d]]", 9-i))
		on.wantRows(canvass.Local, "SELECT item FROM stock", "[[cider]]")
		off.start().wantCommitted(txn)
	}
	wantEverywhere(t, devices, "SELECT qty FROM stock", "[[8]]")
}

func TestColumnAddedWhileAMemberIsAway(t *testing.T) {
	t.Parallel()
	devices := apart(t, stock)
	a, c := devices[0], devices[2]
	tea, milk := c.queue(canvass.SQL("INSERT INTO stock (item, qty) VALUES ('tea', 1)")), c.queue(canvass.SQL("INSERT INTO stock (item, qty) VALUES ('milk', 2)"))
	link(t, devices, devices[:2]...)
	a.exec("ALTER TABLE stock ADD COLUMN shelf TEXT NOT NULL DEFAULT 'top'")
	reunite(t, devices)
	c.wantCommitted(tea, milk)
	wantEverywhere(t, devices, "SELECT * FROM stock ORDER BY qty", "[[tea 1 top] [milk 2 top] [cider 10 top]]")
}

func TestOneRejectionDoesNotHoldUpTheRest(t *testing.T) {
	t.Parallel()
	devices := apart(t, "CREATE TABLE seat (no INTEGER PRIMARY KEY, holder TEXT)")
	a, c := devices[0], devices[2]
	var txns []*canvass.Txn
	for no := range 5 {
		txns = append(txns, c.queue(canvass.SQL("INSERT INTO seat VALUES (?, 'c')", no)))
	}
	link(t, devices, devices[:2]...)
	a.exec("INSERT INTO seat VALUES (1, 'a')")
	reunite(t, devices)
	c.wantRejected(txns[1], "seat.no")
	c.wantCommitted(txns[0], txns[2], txns[3], txns[4])
	wantEverywhere(t, devices, "SELECT holder FROM seat ORDER BY no", "[[c] [a] [c] [c] [c]]")
}
