package canvass_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
)

func (d *device) acquire(r canvass.LockRequest) *canvass.Lock {
	d.t.Helper()
	eventually(d.t, "a majority", func() bool { return d.Status().Majority })
	lock, err := d.Acquire(testContext(d.t), r)
	check(d.t, err)
	return lock
}

func itemsOf(items ...string) canvass.LockRequest {
	return canvass.LockRequest{Items: items, TTL: time.Hour}
}

// grant is one client's lock, with the places in the log of its request and its release.
type grant struct {
	*canvass.Lock
	asked, released uint64
}

func (g *grant) overlaps(other *grant) bool {
	return slices.ContainsFunc(g.Items, func(item string) bool { return slices.Contains(other.Items, item) })
}

func TestCrowdLocksThreeOfSixtyItems(t *testing.T) {
	t.Parallel()
	devices, ctx := team(t, 3), testContext(t)
	a := devices[0]
	a.exec("CREATE TABLE use (item TEXT, token INTEGER)")
	// Half the items are held until everyone has asked, so that long queues form.
	var names []string
	for i := range 60 {
		names = append(names, fmt.Sprint("item-", i))
	}
	gate := a.acquire(itemsOf(names[:30]...))

	var holders [60]atomic.Int32
	var clients sync.WaitGroup
	var finished atomic.Int32
	grants, random := make([]*grant, 120), rand.New(rand.NewPCG(4, 3))
	for i := range grants {
		d, picks := devices[i%3], random.Perm(60)[:3]
		r := itemsOf(names[picks[0]], names[picks[1]], names[picks[2]])
		r.Priority, r.Owner = random.IntN(10), fmt.Sprint("client-", i)
		clients.Go(func() {
			defer finished.Add(1)
			err := d.WithLock(ctx, r, func(ctx context.Context, l *canvass.Lock) error {
				grants[i] = &grant{Lock: l}
				w := canvass.Write{Lock: l.Token}
				for _, pick := range picks {
					if holders[pick].Add(1) != 1 {
						t.Errorf("%s has two holders", names[pick])
					}
					defer holders[pick].Add(-1)
					w.Statements = append(w.Statements, canvass.Stmt("INSERT INTO use VALUES (?, ?)", names[pick], l.Token))
				}
				_, err := d.Execute(ctx, w)
				return err
			})
			if err != nil {
				t.Errorf("%s: %v", r.Owner, err)
			}
		})
	}
	eventually(t, "everyone to ask", func() bool { return len(a.Locks())+int(finished.Load()) > len(grants) })
	check(t, a.Release(ctx, gate.Token))
	clients.Wait()
	if t.Failed() {
		return
	}
	agree(t, devices...)
	a.wantRows(canvass.Local, "SELECT count(*) FROM use", "[[360]]")
	a.wantRows(canvass.Local, "SELECT count(*) FROM use x JOIN use y USING (item) WHERE x.rowid < y.rowid AND x.token >= y.token", "[[0]]")
	if left := a.Locks(); len(left) > 0 {
		t.Fatalf("left over: %+v", left)
	}
	checkOrderOfService(a, append(grants, &grant{Lock: gate}))
}

// checkOrderOfService judges grants by the log alone. A request that was served
// ahead of a better one for the same item must have been free to go before that one asked.
func checkOrderOfService(d *device, grants []*grant) {
	page, err := d.Txns(testContext(d.t), canvass.TxnFilter{Limit: canvass.MaxPage})
	check(d.t, err)
	places := map[string]uint64{}
	for _, txn := range page.Txns {
		places[txn.ID], places[txn.Note] = txn.Cursor, txn.Cursor
	}
	for _, g := range grants {
		if g.asked, g.released = places[g.Txn], places[fmt.Sprint("lock release ", g.Token)]; g.asked == 0 || g.released == 0 {
			d.t.Fatalf("the log lacks the request or the release of %+v", g.Lock)
		}
	}
	overtakes := 0
	for _, g := range grants {
		earliest := g.asked
		for _, before := range grants {
			if before.Token < g.Token && before.overlaps(g) {
				earliest = max(earliest, before.released)
			}
		}
		for _, later := range grants {
			if later.Token <= g.Token || !later.overlaps(g) {
				continue
			}
			better := later.Priority > g.Priority || later.Priority == g.Priority && later.asked < g.asked
			if better && later.asked < earliest {
				d.t.Errorf("%+v passed %+v, which was waiting", g.Lock, later.Lock)
			}
			if later.asked < g.asked {
				overtakes++
			}
		}
	}
	if overtakes == 0 {
		d.t.Error("no request overtook another, so priorities were not put to the test")
	}
}

func TestDeadHoldersLockExpiresAcrossATakeover(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, b, c := devices[0], devices[1], devices[2]
	a.exec(stock)
	// Left to itself, a higher member takes its time to claim the role.
	var light *device
	eventually(t, "one light server", func() bool {
		name := a.Status().LightServer
		if i := slices.IndexFunc(devices, func(d *device) bool { return d.cfg.Name == name }); i >= 0 {
			light = devices[i]
		}
		return name != "" && b.Status().LightServer == name && c.Status().LightServer == name
	})
	survivors := slices.DeleteFunc(slices.Clone(devices), func(d *device) bool { return d == light })
	const ttl = 2 * time.Second
	asked := time.Now()
	dead := light.acquire(canvass.LockRequest{Items: []string{"tug"}, TTL: ttl})
	light.stop()

	next := survivors[0].acquire(itemsOf("tug"))
	if waited := time.Since(asked); next.Token <= dead.Token || waited < ttl {
		t.Fatalf("token %d followed %d after %v", next.Token, dead.Token, waited)
	}
	w := sale()
	w.Lock = dead.Token
	_, err := survivors[1].Execute(testContext(t), w)
	wantErr(t, err, canvass.ErrRejected, "not held")
}

func TestLockFencesWrites(t *testing.T) {
	t.Parallel()
	devices, ctx := team(t, 3), testContext(t)
	a, b := devices[0], devices[1]
	a.exec(stock)
	lock := a.acquire(canvass.LockRequest{Items: []string{"cider"}, Owner: "till", TTL: time.Hour})
	fenced := sale()
	fenced.Lock = lock.Token
	_, err := a.Execute(ctx, fenced)
	check(t, err)
	check(t, b.Renew(ctx, lock.Token))
	_, err = b.Acquire(ctx, canvass.LockRequest{Items: []string{"tea"}, Owner: "till"})
	wantErr(t, err, canvass.ErrRejected, "already holds")

	// Cut off, the holder cannot know that it has lost the lock.
	link(t, devices, devices[1:]...)
	late := a.queue(fenced)
	_, err = a.Acquire(ctx, itemsOf("tea"))
	wantErr(t, err, canvass.ErrNoMajority, "")
	b.exec("SELECT 1")
	check(t, b.Release(ctx, lock.Token))
	link(t, devices, devices...)
	if got := a.outcome(late); got.State != canvass.Rejected || !strings.Contains(got.Error, "not held") {
		t.Fatalf("%+v", got)
	}
	wantErr(t, b.Renew(ctx, lock.Token), canvass.ErrRejected, "not held")
	a.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
}

func TestAbandonedLockRequestIsWithdrawn(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	held := a.acquire(itemsOf("tug"))
	ctx, cancel := context.WithCancel(testContext(t))
	failed := make(chan error)
	go func() {
		_, err := a.Acquire(ctx, canvass.LockRequest{Items: []string{"tug", "gate"}, Priority: 9})
		failed <- err
	}()
	eventually(t, "the request", func() bool { return len(a.Locks()) == 2 })
	cancel()
	wantErr(t, <-failed, context.Canceled, "")
	// Its ceiling on the gate goes with it.
	if gate := a.acquire(itemsOf("gate")); gate.Token != held.Token+1 {
		t.Fatalf("%+v", a.Locks())
	}
	a.stop()
	if left := a.start().Locks(); len(left) != 2 || left[0].Token != held.Token {
		t.Fatalf("after a restart: %+v", left)
	}
}

func TestBadLockRequestsStoreNothing(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	for text, r := range map[string]canvass.LockRequest{
		"one or more items": {},
		"none of them":      itemsOf("tug", ""),
		"priority 10":       {Items: []string{"tug"}, Priority: 10},
		"negative":          {Items: []string{"tug"}, TTL: -1},
		"30 days":           {Items: []string{"tug"}, TTL: 31 * 24 * time.Hour},
		"256 items":         itemsOf(slices.Repeat([]string{"tug"}, 257)...),
		"256 bytes":         itemsOf(strings.Repeat("t", 257)),
	} {
		_, err := a.Acquire(testContext(t), r)
		wantErr(t, err, nil, text)
	}
	if a.Cursor() != 0 {
		t.Fatalf("%d transactions were stored", a.Cursor())
	}
}

func TestWithLockRenewsAndReleases(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	a.exec(stock)
	err := a.WithLock(testContext(t), canvass.LockRequest{Items: []string{"cider"}, TTL: 3 * time.Second}, func(ctx context.Context, l *canvass.Lock) error {
		// Four renewals outlast the time to live.
		granted := a.Cursor()
		eventually(t, "renewals", func() bool { return a.Cursor() >= granted+4 || ctx.Err() != nil })
		_, err := a.Execute(ctx, canvass.Write{Statements: sale().Statements, Lock: l.Token})
		check(t, err)
		return fmt.Errorf("the work's own error")
	})
	wantErr(t, err, nil, "own error")
	if left := a.Locks(); len(left) > 0 {
		t.Fatalf("not released: %+v", left)
	}
}

func TestWithLockEndsItsWorkWhenCutOff(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	err := devices[0].WithLock(testContext(t), canvass.LockRequest{Items: []string{"tug"}, TTL: 2 * time.Second}, func(ctx context.Context, _ *canvass.Lock) error {
		link(t, devices, devices[1:]...)
		<-ctx.Done()
		return ctx.Err()
	})
	wantErr(t, err, canvass.ErrUnavailable, "may have been lost")
	devices[1].acquire(itemsOf("tug"))
}
