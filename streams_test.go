package canvass_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"testing"

	"github.com/canvassdb/canvass"
)

// listener takes from a stream only when asked, so in between it is as slow as can be.
type listener[T any] struct {
	t    *testing.T
	pull func() (T, error, bool)
}

func listenTo[T any](t *testing.T, stream iter.Seq2[T, error]) listener[T] {
	pull, stop := iter.Pull2(stream)
	t.Cleanup(stop)
	return listener[T]{t, pull}
}

func (l listener[T]) next() T {
	l.t.Helper()
	v, err, ok := l.pull()
	if check(l.t, err); !ok {
		l.t.Fatal("the stream ended without an error")
	}
	return v
}

// ends checks that the very next thing is the stream's last, an error of this kind.
func (l listener[T]) ends(kind error, text string) {
	l.t.Helper()
	_, err, _ := l.pull()
	wantErr(l.t, err, kind, text)
	if _, _, more := l.pull(); more {
		l.t.Fatal("the stream went on after its error")
	}
}

func wantResult(l listener[*canvass.Result], want string) {
	l.t.Helper()
	if got := fmt.Sprint(l.next().Values); got != want {
		l.t.Fatalf("the watch gave %s, want %s", got, want)
	}
}

func TestWatchCommittedAndTentative(t *testing.T) {
	t.Parallel()
	devices, ctx := apart(t, stock+"; CREATE TABLE other (v)"), testContext(t)
	a, b := devices[0], devices[1]
	committed := listenTo(t, a.Watch(ctx, canvass.Local, "SELECT qty FROM stock WHERE item = ?", "cider"))
	hoped := listenTo(t, a.Watch(ctx, canvass.Tentative, "SELECT qty FROM stock"))
	wantResult(committed, "[[10]]")
	wantResult(hoped, "[[10]]")
	mine := a.queue(canvass.SQL("UPDATE stock SET qty = qty - 6"))
	wantResult(hoped, "[[4]]")

	// The hope is dashed by urgent work, and the committed watch never saw it.
	b.queue(canvass.Write{Statements: []canvass.Statement{{SQL: "UPDATE stock SET qty = qty - 7"}}, Priority: 9})
	link(t, devices, a, b)
	wantResult(hoped, "[[3]]")
	wantResult(committed, "[[3]]")
	a.outcome(mine)

	// A slow watch skips to the latest.
	a.exec("INSERT INTO other VALUES (1)")
	for range 3 {
		a.exec("UPDATE stock SET qty = qty - 1")
	}
	wantResult(committed, "[[0]]")
	a.exec("DROP TABLE stock")
	committed.ends(nil, "no such table")
	listenTo(t, a.Watch(ctx, canvass.Local, "DELETE FROM other")).ends(nil, "")
	a.wantRows(canvass.Local, "SELECT v FROM other", "[[1]]")
}

func TestChangesResume(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	since := a.exec(stock).Round
	sold := a.exec("UPDATE stock SET qty = 9")
	_, err := a.Execute(ctx, canvass.SQL("INSERT INTO stock VALUES ('tea', 1); UPDATE stock SET qty = -1"))
	wantErr(t, err, canvass.ErrRejected, "CHECK")
	gone := a.exec("DELETE FROM stock")

	first := listenTo(t, a.Changes(ctx, since)).next()
	if want := fmt.Sprintf("{%d [{%s stock update 1 [item qty] [cider 10] [cider 9]}]}", sold.Round, sold.ID); fmt.Sprint(first) != want {
		t.Fatalf("got %v, want %s", first, want)
	}
	resumed := listenTo(t, a.Changes(ctx, first.Round))
	if got := resumed.next(); got.Round != gone.Round || got.Changes[0].Op != "delete" || got.Changes[0].New != nil {
		t.Fatalf("%+v", got)
	}
	a.stop()
	resumed.ends(canvass.ErrClosed, "")

	// Changes are kept in memory, so a restart loses them unless the listener had them all.
	a.start()
	listenTo(t, a.Changes(ctx, first.Round)).ends(canvass.ErrMissed, fmt.Sprint("go on from round ", gone.Round))
	added := a.exec("INSERT INTO stock VALUES ('tea', 1)")
	if got := listenTo(t, a.Changes(ctx, gone.Round)).next(); got.Round != added.Round {
		t.Fatalf("%+v", got)
	}
}

func TestFollowResumesAnywhere(t *testing.T) {
	t.Parallel()
	devices, ctx := team(t, 3), testContext(t)
	a, b := devices[0], devices[1]
	start := a.exec(stock).Cursor
	// More than a page, of which ten commit.
	var writers sync.WaitGroup
	for range 300 {
		writers.Go(func() {
			if _, err := b.Queue(ctx, canvass.Write{Statements: sale().Statements, Force: true}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	var seen []string
	cursor := start
	take := func(d *device, count int) {
		l := listenTo(t, d.Follow(ctx, cursor, canvass.TxnFilter{Origin: "b"}))
		for range count {
			txn := l.next()
			seen, cursor = append(seen, txn.ID), txn.Cursor
		}
	}
	take(b, 7)
	take(a, 280)
	agree(t, devices...)
	b.stop()
	take(b.start(), 13)
	if slices.Sort(seen); len(slices.Compact(seen)) != 300 {
		t.Fatalf("repeats among %v", seen)
	}
	if got := listenTo(t, a.Follow(ctx, 0, canvass.TxnFilter{State: canvass.Rejected})).next(); got.State != canvass.Rejected {
		t.Fatalf("%+v", got)
	}
	listenTo(t, a.Follow(ctx, 0, canvass.TxnFilter{State: canvass.Pending})).ends(canvass.ErrInvalid, "only decided")

	cancelled, cancel := context.WithCancel(ctx)
	l := listenTo(t, a.Follow(cancelled, start, canvass.TxnFilter{}))
	l.next()
	cancel()
	l.ends(context.Canceled, "")
}

func TestSlowListenersBlockNothingAndAreToldWhatTheyMissed(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	b := a.admit("b", canvass.InviteOptions{NoVote: true})
	first := a.exec("CREATE TABLE big (id INTEGER PRIMARY KEY, b BLOB)")
	changes := listenTo(t, a.Changes(ctx, first.Round-1))
	follow := listenTo(t, a.Follow(ctx, first.Cursor-1, canvass.TxnFilter{}))
	watch := listenTo(t, a.Watch(ctx, canvass.Local, "SELECT count(*) FROM big"))
	changes.next()
	follow.next()
	wantResult(watch, "[[0]]")
	quiet := b.exec("SELECT 1")
	b.stop()

	// Failures outlast the unbroken history, and these fill more than a page.
	var writers sync.WaitGroup
	for range 300 {
		writers.Go(func() { _, _ = a.Execute(ctx, canvass.SQL("SELECT assert(0, 'no')")) })
	}
	writers.Wait()
	var last *canvass.Txn
	for range 56 {
		last = a.exec("INSERT OR REPLACE INTO big VALUES (1, ?)", make([]byte, 1000_000))
	}
	changes.ends(canvass.ErrMissed, "no longer kept")
	follow.ends(canvass.ErrMissed, "start again from 0")
	wantResult(watch, "[[1]]")
	listenTo(t, a.Follow(ctx, first.Cursor, canvass.TxnFilter{Origin: "a"})).ends(canvass.ErrMissed, "")

	rejected := 0
	for afresh, txn := listenTo(t, a.Follow(ctx, 0, canvass.TxnFilter{})), first; txn.ID != last.ID; {
		if txn = afresh.next(); txn.State == canvass.Rejected {
			rejected++
		}
	}
	if rejected != 300 {
		t.Errorf("%d rejections are kept", rejected)
	}
	// An absent member's outcomes wait for it, so one that follows those has missed nothing.
	if got := listenTo(t, a.Follow(ctx, first.Cursor, canvass.TxnFilter{Origin: "b"})).next(); got.ID != quiet.ID {
		t.Fatalf("%+v", got)
	}
}

func TestListenersAcrossASnapshot(t *testing.T) {
	t.Parallel()
	devices, ctx := apart(t, stock, shortHistory), testContext(t)
	a, c := devices[0], devices[2]
	changes := listenTo(t, c.Changes(ctx, c.Status().Round))
	follow := listenTo(t, c.Follow(ctx, c.Cursor(), canvass.TxnFilter{}))
	watch := listenTo(t, c.Watch(ctx, canvass.Local, "SELECT qty FROM stock"))
	wantResult(watch, "[[10]]")
	link(t, devices, devices[:2]...)
	sold := a.exec("UPDATE stock SET qty = 9")
	c.carryIn(a.outrun("c"))

	// A snapshot has the rows and the outcomes, but not the changes.
	wantResult(watch, "[[9]]")
	changes.ends(canvass.ErrMissed, "")
	if got := follow.next(); got.ID != sold.ID {
		t.Fatalf("%+v", got)
	}
}

func TestListenerLimit(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	a.exec(stock)
	ctx := testContext(t)
	var last listener[canvass.RoundChanges]
	for range canvass.MaxListeners {
		last = listenTo(t, a.Changes(ctx, 0))
		last.next()
	}
	listenTo(t, a.Watch(ctx, canvass.Local, "SELECT 1")).ends(canvass.ErrLimit, "at most 1024")
	a.exec("DELETE FROM stock")
	last.next()
	a.stop()
	last.ends(canvass.ErrClosed, "")
	// The one that ended has made room.
	listenTo(t, a.Changes(ctx, 0)).ends(canvass.ErrClosed, "")
}

func drain[T any](stream iter.Seq2[T, error]) (err error) {
	for _, err = range stream {
	}
	return err
}

// TestMain checks that these calls leave no goroutine.
func TestCloseEndsCallsInFlight(t *testing.T) {
	t.Parallel()
	devices, ctx := team(t, 3), context.Background()
	a := devices[0]
	a.exec(stock)
	holding := make(chan struct{})
	var calls sync.WaitGroup
	run := func(name string, call func() error) {
		calls.Go(func() {
			if err := call(); !errors.Is(err, canvass.ErrClosed) {
				t.Errorf("%s ended with %v", name, err)
			}
		})
	}
	run("WithLock", func() error {
		return a.WithLock(ctx, itemsOf("tug"), func(ctx context.Context, _ *canvass.Lock) error {
			close(holding)
			<-ctx.Done()
			return ctx.Err()
		})
	})
	<-holding
	run("Acquire", func() error { _, err := a.Acquire(ctx, itemsOf("tug")); return err })
	eventually(t, "the second request", func() bool { return len(a.Locks()) == 2 })
	link(t, devices)
	pending := a.queue(sale())

	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
	run("Watch", func() error { return drain(a.Watch(ctx, canvass.Tentative, "SELECT qty FROM stock")) })
	run("Changes", func() error { return drain(a.Changes(ctx, 0)) })
	run("Follow", func() error { return drain(a.Follow(ctx, 0, canvass.TxnFilter{})) })
	run("Wait", func() error { _, err := a.Wait(ctx, pending.ID); return err })
	run("Wait for the unheard of", func() error { _, err := a.Wait(ctx, "2-99"); return err })
	run("Sync", func() error { return a.Sync(ctx) })
	run("Query", func() error { _, err := a.Query(ctx, canvass.Local, endless); return err })
	run("Queue", func() (err error) {
		for err == nil {
			_, err = a.Queue(ctx, canvass.SQL("UPDATE stock SET qty = qty"))
		}
		return err
	})
	eventually(t, "the calls to be under way", func() bool { return a.Status().Pending > 20 })
	a.stop()
	calls.Wait()
}
