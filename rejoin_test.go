package canvass_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/canvassdb/canvass"
)

// rejoin restarts a stopped device with an invitation from another.
func (d *device) rejoin(through *device, o canvass.InviteOptions) {
	d.t.Helper()
	d.cfg.Join = through.invite(o)
	d.start()
}

// recoverAlone makes a running device the only member of a new cluster.
func (d *device) recoverAlone() {
	d.t.Helper()
	d.stop()
	_, err := canvass.Recover(testContext(d.t), d.cfg.Dir, "")
	check(d.t, err)
	d.start()
}

// wantMoved checks that an ID from before a rejoin leads to a resubmission in this state.
func (d *device) wantMoved(old *canvass.Txn, state canvass.State) {
	d.t.Helper()
	got := d.outcome(old)
	shown, err := d.Txn(testContext(d.t), old.ID)
	if check(d.t, err); got.State != state || got.Was != old.ID || got.ID == old.ID || shown.ID != got.ID || shown.Was != old.ID {
		d.t.Fatalf("%s leads to %+v", old.ID, got)
	}
}

func TestOldIDsOfARestoredFolderNeverNameOtherWork(t *testing.T) {
	t.Parallel()
	a, ctx := newDevice(t, "a").start(), testContext(t)
	a.exec("CREATE TABLE t (x UNIQUE)")
	b := a.admit("b", canvass.InviteOptions{NoVote: true})
	agree(t, a, b)
	b.stop()
	backup := b.copyFolder()
	taken := b.start().exec("INSERT INTO t VALUES (1)")
	b.exec("INSERT INTO t VALUES (2)")
	b.stop()

	link(t, []*device{a})
	b.cfg.Dir = backup
	loser := b.start().queue(canvass.SQL("INSERT INTO t VALUES (1)"))
	demotion, _ := b.Demote(ctx, "b")
	if loser.ID != taken.ID || demotion == nil {
		t.Fatalf("%s does not take the place of %s, or %v was not stored", loser.ID, taken.ID, demotion)
	}
	a.node.SetLinkFilter(nil)
	eventually(t, "the copy to stop", func() bool { return b.Ready() != nil })
	b.stop()
	_, err := a.Remove(ctx, "b")
	check(t, err)
	b.rejoin(a, canvass.InviteOptions{NoVote: true})
	b.wantMoved(loser, canvass.Rejected)
	b.stop()
	b.start().wantMoved(loser, canvass.Rejected)
	_, err = b.Wait(ctx, demotion.ID)
	wantErr(t, err, canvass.ErrNotFound, "not resubmitted")

	b.exec("DELETE FROM t")
	dependent := canvass.SQL("INSERT INTO t VALUES (3)")
	dependent.Requires = loser.ID
	_, err = b.Execute(ctx, dependent)
	wantErr(t, err, canvass.ErrRejected, "did not commit")
	_, err = b.Retry(ctx, loser.ID)
	check(t, err)
	b.wantRows(canvass.Local, "SELECT x FROM t", "[[1]]")
}

func TestOldIDsSurviveTwoRejoinsAndAReusedNumber(t *testing.T) {
	t.Parallel()
	a := newDevice(t, "a").start()
	// An absent member keeps b from pruning the history that it resubmits from.
	admitAbsent := func(name string) { a.admit(name, canvass.InviteOptions{NoVote: true}).stop() }
	a.exec(stock)
	a.stop()
	beforeB := a.copyFolder()
	a.start()
	admitAbsent("x")
	b := a.admit("b", canvass.InviteOptions{NoVote: true})
	decided := b.exec("UPDATE stock SET qty = qty - 1")
	a.stop()
	pending := b.queue(canvass.SQL("UPDATE stock SET qty = qty - 2"))
	b.stop()

	// This survivor never knew b, and gives it the same number again.
	a.cfg.Dir = beforeB
	a.start().recoverAlone()
	a.stop()
	beforeB = a.copyFolder()
	a.start()
	admitAbsent("y")
	b.rejoin(a, canvass.InviteOptions{NoVote: true})
	b.wantMoved(decided, canvass.Committed)
	b.wantMoved(pending, canvass.Committed)
	later := b.exec("UPDATE stock SET qty = qty - 4")
	if got := b.outcome(later); got.ID != later.ID || got.Was != "" {
		t.Fatalf("%s leads to %+v", later.ID, got)
	}
	b.stop()
	a.stop()

	a.cfg.Dir = beforeB
	a.start().recoverAlone()
	admitAbsent("z")
	a.admit("c", canvass.InviteOptions{NoVote: true}).exec("SELECT 1")
	b.rejoin(a, canvass.InviteOptions{NoVote: true})
	for _, old := range []*canvass.Txn{decided, pending, later} {
		b.wantMoved(old, canvass.Committed)
	}
	b.wantRows(canvass.Local, "SELECT qty FROM stock", "[[3]]")
}

func TestWriterLeavesAnAdminsSchemaChangeToItsOrigin(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	a.exec(stock)
	asWriter := canvass.InviteOptions{Role: canvass.Writer, NoVote: true}
	admin, writer := a.admit("b", canvass.InviteOptions{NoVote: true}), a.admit("w", asWriter)
	agree(t, a, admin, writer)
	link(t, []*device{a, admin, writer})
	admin.queue(sale())
	admin.queue(canvass.SQL("CREATE TABLE t (x)"))
	insert := admin.queue(canvass.SQL("INSERT INTO t VALUES (1)"))
	var file bytes.Buffer
	_, err := admin.CarryOut(ctx, &file, "w")
	check(t, err)
	_, err = writer.CarryIn(ctx, &file)
	check(t, err)
	admin.stop()
	writer.stop()

	a.recoverAlone()
	writer.rejoin(a, asWriter)
	agree(t, a, writer)
	a.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
	admin.rejoin(a, canvass.InviteOptions{NoVote: true})
	admin.wantMoved(insert, canvass.Committed)
	admin.wantRows(canvass.Local, "SELECT x, qty FROM t, stock", "[[1 9]]")
}

func TestLeaveTellsWhatItSetsAside(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	a.exec(stock)
	b := a.admit("b", canvass.InviteOptions{NoVote: true})
	link(t, []*device{a, b})
	b.queue(sale())
	_, err := a.Remove(ctx, "b")
	check(t, err)
	a.node.SetLinkFilter(nil)
	b.node.SetLinkFilter(nil)
	eventually(t, "the removed member to be told", func() bool { return b.Ready() != nil })
	left, err := b.node.Leave(ctx, "")
	check(t, err)
	if files, err := os.ReadDir(left.Dir); left.Pending != 1 || len(files) == 0 {
		t.Fatalf("%+v: %v", left, err)
	}
}
