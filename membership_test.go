package canvass_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass"
)

func TestBadInvitationsChangeNothing(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	used := a.invite(canvass.InviteOptions{})
	newDevice(t, "b", func(c *canvass.Config) { c.Join = used }).start()
	revoked := a.invite(canvass.InviteOptions{})
	_, err := a.Revoke(ctx, revoked)
	check(t, err)
	expired := a.invite(canvass.InviteOptions{TTL: time.Millisecond})
	good := a.invite(canvass.InviteOptions{})
	time.Sleep(2 * time.Millisecond)

	before := a.Cursor()
	for _, c := range []struct{ name, token, want string }{
		{"c", used, "used up"}, {"c", revoked, "revoked"}, {"c", expired, "expired"},
		{"c", good[:len(good)-9], "cut short"}, {"c", "hello", "not an invitation"}, {"b", good, `"b" is taken`},
	} {
		d := newDevice(t, c.name, func(cfg *canvass.Config) { cfg.Join = c.token })
		wantErr(t, d.tryStart(), canvass.ErrInvalid, c.want)
		if left, _ := os.ReadDir(d.cfg.Dir); len(left) > 0 {
			t.Errorf("%s: the folder now holds %v", c.want, left)
		}
	}
	if a.Cursor() != before {
		t.Error("refused joiners left transactions")
	}
	newDevice(t, "c", func(c *canvass.Config) { c.Join = " " + strings.ToUpper(good[:40]) + "\n" + good[40:] }).start()
}

func TestFolderAndPortGuards(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	wantErr(t, newDevice(t, "a", func(c *canvass.Config) { c.Dir = a.cfg.Dir }).tryStart(), nil, "in use by another process")
	wantErr(t, newDevice(t, "b", func(c *canvass.Config) { c.Listen = a.cfg.Listen }).tryStart(), nil, "in use")

	foreign := newDevice(t, "c")
	check(t, os.WriteFile(filepath.Join(foreign.cfg.Dir, "notes.txt"), nil, 0o600))
	wantErr(t, foreign.tryStart(), nil, "not a Canvass data folder")
	if left, _ := os.ReadDir(foreign.cfg.Dir); len(left) != 1 {
		t.Errorf("the foreign folder now holds %v", left)
	}

	a.stop()
	a.cfg.Name = "z"
	wantErr(t, a.tryStart(), canvass.ErrInvalid, `belongs to the node "a"`)
}

func TestRoles(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	a.exec(stock)
	writer := a.admit("w", canvass.InviteOptions{Role: canvass.Writer, NoVote: true})
	reader := a.admit("r", canvass.InviteOptions{Role: canvass.Reader, NoVote: true})
	writer.exec(sale().Statements[0].SQL)
	_, err := writer.Execute(ctx, canvass.SQL("DROP TABLE stock"))
	wantErr(t, err, canvass.ErrRejected, "writer")
	_, err = writer.Invite(ctx, canvass.InviteOptions{})
	wantErr(t, err, canvass.ErrForbidden, "only an admin")
	_, err = reader.Submit(ctx, sale())
	wantErr(t, err, canvass.ErrForbidden, "reader")
	eventually(t, "a majority", func() bool { return reader.Status().Majority })
	reader.wantRows(canvass.Linearizable, "SELECT qty FROM stock", "[[9]]")
	if voters := a.Status().Voters; voters != 1 {
		t.Errorf("%d voters", voters)
	}
	_, err = a.Remove(ctx, "a")
	wantErr(t, err, canvass.ErrRejected, "last voter")
}

func TestMemberAdmittedWhileAwayProvesItself(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, c := devices[0], devices[2]
	a.exec(stock)
	c.stop()
	d := a.admit("d", canvass.InviteOptions{NoVote: true})
	eventually(t, "a majority", func() bool { return d.Status().Majority })
	e := d.admit("e", canvass.InviteOptions{NoVote: true})
	e.exec(sale().Statements[0].SQL)
	a.stop()
	devices[1].stop()
	d.stop()
	c.start()
	agree(t, c, e)
	c.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
}

func TestRemovedMemberCommitsNothingMore(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, b, ctx := devices[0], devices[1], testContext(t)
	a.exec(stock)
	thief := a.admit("d", canvass.InviteOptions{NoVote: true})
	all := append(devices[:3:3], thief)
	agree(t, all...)
	link(t, all, a, devices[2])
	_, err := a.Remove(ctx, "d")
	check(t, err)

	// b has not heard, and carries the stolen device's sale.
	stolen := thief.queue(sale())
	link(t, all, b, thief)
	eventually(t, "the sale to reach b", func() bool { return b.Status().Pending == 1 })
	link(t, all, devices...)
	if got := a.outcome(stolen); got.State != canvass.Rejected || !strings.Contains(got.Error, "removed") || len(got.Statements) != 1 {
		t.Fatalf("%+v", got)
	}
	for _, d := range all {
		d.node.SetLinkFilter(nil)
	}
	eventually(t, "the removed member to be told", func() bool { return thief.Ready() != nil })
	_, err = thief.Submit(ctx, sale())
	wantErr(t, err, canvass.ErrUnavailable, "removed")

	// Its old invitation, still in its configuration, does not bring it back. A new one does.
	thief.stop()
	wantErr(t, thief.start().Ready(), canvass.ErrUnavailable, "removed")
	thief.Cluster, err = thief.node.Join(ctx, a.invite(canvass.InviteOptions{NoVote: true}))
	check(t, err)
	thief.exec(sale().Statements[0].SQL)
	a.wantRows(canvass.Linearizable, "SELECT qty FROM stock", "[[9]]")
}

func TestClustersShareANodeButNotTheirData(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, b, c, ctx := devices[0], devices[1], devices[2], testContext(t)
	ramp, err := a.node.Create(ctx, "ramp")
	check(t, err)
	_, err = ramp.Execute(ctx, canvass.SQL(stock))
	check(t, err)
	invitation, err := ramp.Invite(ctx, canvass.InviteOptions{})
	check(t, err)
	joined, err := b.node.Join(ctx, invitation.Token)
	check(t, err)
	result, err := joined.Query(ctx, canvass.Local, "SELECT qty FROM stock")
	if check(t, err); fmt.Sprint(result.Values) != "[[10]]" {
		t.Fatal(result.Values)
	}
	_, err = b.Query(ctx, canvass.Local, "SELECT qty FROM stock")
	wantErr(t, err, nil, "no such table")
	_, err = c.node.Cluster("ramp")
	wantErr(t, err, canvass.ErrNotFound, "only in main")

	eventually(t, "a majority", func() bool { return joined.Status().Majority })
	_, err = b.node.Leave(ctx, "ramp")
	check(t, err)
	eventually(t, "the roster to shrink", func() bool { return len(ramp.Status().Members) == 1 })
	_, err = joined.Submit(ctx, sale())
	wantErr(t, err, canvass.ErrClosed, "")
	b.exec("SELECT 1")
}

// churn commits enough that history of a few kilobytes is pruned.
func (d *device) churn() {
	d.t.Helper()
	d.exec("CREATE TABLE IF NOT EXISTS filler (id INTEGER PRIMARY KEY, b BLOB)")
	for range 6 {
		d.exec("INSERT OR REPLACE INTO filler VALUES (1, ?)", bytes.Repeat([]byte{1}, 1<<20))
	}
}

func shortHistory(c *canvass.Config) { c.HistoryBytes = 4 << 10 }

func TestAbsentMemberCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	devices := team(t, 3, shortHistory)
	a, b, c := devices[0], devices[1], devices[2]
	a.exec(stock)
	agree(t, devices...)
	link(t, devices)
	carried := c.queue(canvass.SQL("UPDATE stock SET qty = qty - 1 RETURNING qty"))
	var file bytes.Buffer
	_, err := c.CarryOut(testContext(t), &file, "")
	check(t, err)
	kept := c.queue(sale())
	_, err = a.CarryIn(testContext(t), &file)
	check(t, err)
	link(t, devices, a, b)
	a.churn()
	a.stop()
	b.stop()
	a.start()
	b.start()

	link(t, devices, devices...)
	if got := c.outcome(carried); fmt.Sprint(got.Results[0].Values) != "[[9]]" || c.outcome(kept).State != canvass.Committed {
		t.Fatalf("%+v", got)
	}
	agree(t, devices...)
	if c.Stats().Snapshots == 0 {
		t.Error("caught up without a snapshot")
	}
	c.stop()
	c.start().wantRows(canvass.Local, "SELECT qty FROM stock", "[[8]]")
}

func (d *device) databasePath() string {
	paths, err := filepath.Glob(filepath.Join(d.cfg.Dir, "clusters", "*", "database.sqlite"))
	check(d.t, err)
	return paths[0]
}

func TestTamperedDatabaseIsRepaired(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, c := devices[0], devices[2]
	a.exec(stock)
	agree(t, devices...)
	c.stop()
	db, err := sqlite3.Open(c.databasePath())
	check(t, err)
	check(t, db.Exec("UPDATE stock SET qty = 500"))
	check(t, db.Close())
	c.start()
	a.exec(sale().Statements[0].SQL)
	eventually(t, "the repair", func() bool { return c.Stats().Snapshots > 0 })
	agree(t, devices...)
	c.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
	c.exec(sale().Statements[0].SQL)
}

func TestLostDatabaseIsCopiedAgain(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	c := devices[2]
	c.exec(stock)
	c.stop()
	check(t, os.WriteFile(c.databasePath(), bytes.Repeat([]byte("junk"), 4096), 0o600))
	wantErr(t, c.tryStart(), nil, "database.sqlite away")
	check(t, os.Remove(c.databasePath()))
	c.start()
	agree(t, devices...)
	c.wantRows(canvass.Local, "SELECT qty FROM stock", "[[10]]")
}

func TestRestoredFolderStopsAndRejoins(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, b, c := devices[0], devices[1], devices[2]
	a.exec(stock)
	agree(t, devices...)
	link(t, devices)
	c.queue(canvass.SQL("UPDATE stock SET qty = qty - 1"))
	c.stop()
	backup := c.copyFolder()
	c.start()
	link(t, devices, devices...)
	c.exec("UPDATE stock SET qty = qty - 2")
	agree(t, devices...)
	c.stop()

	link(t, devices[:2], a, b)
	c.cfg.Dir = backup
	c.start().queue(canvass.SQL("UPDATE stock SET qty = qty - 4"))
	a.node.SetLinkFilter(nil)
	b.node.SetLinkFilter(nil)
	eventually(t, "the copy to stop", func() bool { return c.Ready() != nil })
	wantErr(t, c.Ready(), canvass.ErrUnavailable, "restored")
	c.stop()
	wantErr(t, c.start().Ready(), canvass.ErrUnavailable, "restored")
	c.stop()

	_, err := a.Remove(testContext(t), "c")
	check(t, err)
	c.cfg.Join = a.invite(canvass.InviteOptions{})
	c.start()
	agree(t, devices...)
	// The first sale was committed before and is skipped; the last one is new.
	a.wantRows(canvass.Linearizable, "SELECT qty FROM stock", "[[3]]")
	c.stop()
	c.start().exec("SELECT 1")
}

func TestRecoverAfterLosingTheMajority(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, b, c, ctx := devices[0], devices[1], devices[2], testContext(t)
	a.exec(stock)
	agree(t, devices...)
	link(t, devices)
	own := b.queue(canvass.SQL("UPDATE stock SET qty = qty - 1"))
	c.queue(canvass.SQL("UPDATE stock SET qty = qty - 2"))
	var file bytes.Buffer
	_, err := c.CarryOut(ctx, &file, "b")
	check(t, err)
	_, err = b.CarryIn(ctx, &file)
	check(t, err)
	c.queue(canvass.SQL("UPDATE stock SET qty = qty - 4"))
	a.stop()
	c.stop()

	_, err = canvass.Recover(ctx, b.cfg.Dir, "")
	wantErr(t, err, nil, "in use")
	b.stop()
	done, err := canvass.Recover(ctx, b.cfg.Dir, "")
	if check(t, err); done.Resubmitted != 2 || fmt.Sprint(done.Removed) != "[a c]" {
		t.Fatalf("%+v", done)
	}
	if b.start().outcome(own).State != canvass.Committed {
		t.Fatal("the survivor's pending sale was lost")
	}
	b.wantRows(canvass.Linearizable, "SELECT qty FROM stock", "[[7]]")

	// An old member cannot mix in, but can rejoin with its work.
	c.start()
	if s := c.Status(); s.Majority || s.ClusterID == b.Status().ClusterID {
		t.Fatalf("%+v", s)
	}
	c.stop()
	c.cfg.Join = b.invite(canvass.InviteOptions{})
	c.start()
	agree(t, b, c)
	c.wantRows(canvass.Local, "SELECT qty FROM stock", "[[3]]")
	if len(c.node.Clusters()) != 1 {
		t.Error("the old cluster was not replaced")
	}
}
