package canvass_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
)

const stock = "CREATE TABLE stock (item TEXT PRIMARY KEY, qty INTEGER CHECK (qty >= 0)); INSERT INTO stock VALUES ('cider', 10)"

func sale() canvass.Write { return canvass.SQL("UPDATE stock SET qty = qty - 1 WHERE item = 'cider'") }

func TestConcurrentWritesCommitOnceEverywhere(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	devices[0].exec("CREATE TABLE n (v INTEGER); INSERT INTO n VALUES (0)")
	var writers sync.WaitGroup
	for i := range 30 {
		writers.Go(func() {
			for range 20 {
				if _, err := devices[i%3].Submit(testContext(t), canvass.SQL("UPDATE n SET v = v + 1")); err != nil && !errors.Is(err, canvass.ErrPending) {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	agree(t, devices...)
	for _, d := range devices {
		d.wantRows(canvass.Linearizable, "SELECT v FROM n", "[[600]]")
	}
}

func TestChainWorksLikeAMesh(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, c := devices[0], devices[2]
	a.node.SetLinkFilter(func(name string) bool { return name == "b" })
	eventually(t, "the cut", func() bool { return len(a.member("a").Links) == 1 && a.Status().VotersInReach == 3 })
	a.exec(stock)
	c.exec(sale().Statements[0].SQL)
	a.wantRows(canvass.Linearizable, "SELECT qty FROM stock", "[[9]]")
}

func TestCutOffWrites(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, b, ctx := devices[0], devices[1], testContext(t)
	a.exec(stock)
	agree(t, devices...)
	link(t, devices)

	_, err := a.Execute(ctx, sale())
	wantErr(t, err, canvass.ErrNoMajority, "1 of 3")
	_, err = a.Query(ctx, canvass.Linearizable, "SELECT 1")
	wantErr(t, err, canvass.ErrNoMajority, "")
	first, err := a.Submit(ctx, canvass.SQL("UPDATE stock SET qty = qty - 6 RETURNING qty"))
	wantErr(t, err, canvass.ErrPending, first.ID)
	if fmt.Sprint(first.Results[0].Values) != "[[4]]" {
		t.Fatalf("tentative results: %+v", first.Results)
	}
	a.wantRows(canvass.Local, "SELECT qty FROM stock", "[[10]]")
	a.wantRows(canvass.Tentative, "SELECT qty FROM stock", "[[4]]")

	tooMany := canvass.SQL("UPDATE stock SET qty = qty - 5")
	refused, err := a.Queue(ctx, tooMany)
	wantErr(t, err, canvass.ErrRejected, "CHECK")
	if s := a.Status(); refused.ID != "" || s.Pending != 1 || !strings.Contains(s.Waiting, "a meeting with b or c") {
		t.Fatalf("after a refusal: %+v, %+v", refused, s)
	}
	tooMany.Force = true
	forced := a.queue(tooMany)
	dependent := a.queue(canvass.Write{Statements: sale().Statements, Requires: forced.ID, Force: true})
	urgent := b.queue(canvass.Write{Statements: []canvass.Statement{{SQL: "UPDATE stock SET qty = qty - 2 RETURNING qty"}}, Priority: 5})

	// Pending work survives a restart, and is seen by the tentative view after it.
	a.stop()
	a.start().node.SetLinkFilter(func(string) bool { return false })
	a.wantRows(canvass.Tentative, "SELECT qty FROM stock", "[[4]]")

	link(t, devices, a, b)
	if got := a.outcome(first); got.State != canvass.Committed || !*got.Changed || fmt.Sprint(got.Results[0].Values) != "[[2]]" {
		t.Fatalf("the first write: %+v", got)
	}
	if got := b.outcome(urgent); *got.Changed || got.Decision.WonBy == "" || len(got.Decision.Route) < 2 {
		t.Fatalf("the urgent write: %+v, %+v", got, got.Decision)
	}
	if a.outcome(forced).State != canvass.Rejected || !strings.Contains(a.outcome(dependent).Error, forced.ID) {
		t.Fatalf("%+v, %+v", a.outcome(forced), a.outcome(dependent))
	}
	a.exec("UPDATE stock SET qty = 7")
	_, err = a.Retry(ctx, forced.ID)
	check(t, err)
	a.wantRows(canvass.Local, "SELECT qty FROM stock", "[[2]]")
	_, err = a.Retry(ctx, first.ID)
	wantErr(t, err, canvass.ErrInvalid, "is committed")
}

func TestResendUnderAKeyRunsOnce(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, b := devices[0], devices[1]
	a.exec(stock)
	agree(t, devices...)
	link(t, devices)
	w := sale()
	w.Key = "receipt-1"
	first, again, elsewhere := a.queue(w), a.queue(w), b.queue(w)
	if again.ID != first.ID || again.Results[0].RowsAffected != 1 {
		t.Fatalf("resent as %+v", again)
	}
	link(t, devices, devices...)
	// Writes made in one millisecond may come in either order.
	ran, repeat := a.outcome(first), b.outcome(elsewhere)
	if ran.Repeats != "" {
		ran, repeat = repeat, ran
	}
	if repeat.State != canvass.Committed || repeat.Repeats != ran.ID {
		t.Fatalf("%+v, %+v", ran, repeat)
	}
	agree(t, devices...)
	if late := devices[2].queue(w); late.ID != ran.ID || late.State != canvass.Committed {
		t.Fatalf("resent late as %+v", late)
	}
	a.wantRows(canvass.Linearizable, "SELECT qty FROM stock", "[[9]]")
}

func TestBadWritesStoreNothing(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	one := sale().Statements
	for text, w := range map[string]canvass.Write{
		"no statements":    {},
		"priority 10":      {Statements: one, Priority: 10},
		"does not hold":    {Statements: one, Requires: "1-99"},
		"unsupported type": canvass.SQL("SELECT ?", struct{}{}),
		"at most 20 MiB":   canvass.SQL("SELECT ?", make([]byte, canvass.MaxTxnBytes)),
		"id key":           {Statements: one, Key: strings.Repeat("k", 300)},
	} {
		_, err := a.Submit(testContext(t), w)
		wantErr(t, err, nil, text)
	}
	if a.Cursor() != 0 {
		t.Fatalf("%d transactions were stored", a.Cursor())
	}
}

func TestListingsPageThroughDecidedAndPending(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	b := devices[1]
	want := []string{b.exec(stock).ID, b.exec("SELECT 1").ID, b.exec("SELECT 2").ID}
	link(t, devices)
	for range 4 {
		want = append(want, b.queue(sale()).ID)
	}
	for _, newest := range []bool{false, true} {
		var got []string
		for f := (canvass.TxnFilter{Origin: "b", Limit: 2, Newest: newest}); ; {
			page, err := b.Txns(testContext(t), f)
			check(t, err)
			for _, txn := range page.Txns {
				if newest {
					got = append([]string{txn.ID}, got...)
				} else {
					got = append(got, txn.ID)
				}
			}
			if f.Page = page.Next; f.Page == "" {
				break
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("newest %v: got %v, want %v", newest, got, want)
		}
	}
}

func TestSyncNamesWhoIsMissing(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, c := devices[0], devices[2]
	a.exec(stock)
	agree(t, devices...)
	link(t, devices, devices[:2]...)
	c.queue(sale())
	// b may be named too, if it has had no time to answer.
	eventually(t, "only c to be missing", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		failed, ok := errors.AsType[*canvass.SyncError](a.Sync(ctx))
		if !ok {
			t.Fatal("in sync without c")
		}
		return fmt.Sprint(failed.Missing) == "[c]"
	})
	link(t, devices, devices...)
	check(t, a.Sync(testContext(t)))
	a.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
}
