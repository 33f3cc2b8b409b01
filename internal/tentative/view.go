// Package tentative keeps a cluster's tentative view in step with its replica:
// the committed state, plus the transactions held and not yet applied, in the
// order in which they would commit now.
package tentative

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// View is built when first used, extended while transactions only join its end,
// and dropped when a round is applied. It is safe for concurrent use, and holds
// no lock that commits need.
type View struct {
	driver *driver.Driver
	state  *sqlstate.Store
	// turn is held by whoever is using the fields below.
	turn chan struct{}
	// open is nil unless a view is built.
	open *sqlstate.View
	// ran is the transactions run on it, and heads how far that is in each lane.
	ran   []lane.ID
	heads map[uint32]uint64
	// owed is the end of ran that a caller gave up on. The next goes on with it,
	// or callers with short deadlines would never get through a long backlog.
	owed []sqlstate.Entry
	// dropped is closed when open is, to end the goroutine that watches for rounds.
	dropped  chan struct{}
	watching sync.WaitGroup
	closed   bool
}

// New returns a cluster's view.
func New(d *driver.Driver) *View {
	return &View{driver: d, state: d.State(), turn: make(chan struct{}, 1)}
}

// Close drops the view for good.
func (v *View) Close() {
	v.turn <- struct{}{}
	v.drop()
	v.closed = true
	<-v.turn
	v.watching.Wait()
}

func (v *View) drop() {
	if v.open != nil {
		_ = v.open.Close() // it holds nothing that matters
		close(v.dropped)
		v.open, v.ran, v.heads, v.owed = nil, nil, nil, nil
	}
}

// with runs f on a view that is up to date.
func (v *View) with(ctx context.Context, f func() error) error {
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if v.closed {
		return driver.ErrClosed
	}
	for {
		err := v.update(ctx)
		if err == nil {
			err = f()
		}
		if err != nil && !isRefusal(err) {
			v.drop()
		}
		if !errors.Is(err, sqlstate.ErrStale) || ctx.Err() != nil {
			return err
		}
	}
}

// refusal is an error that leaves the view as it was.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

func (v *View) update(ctx context.Context) error {
	if err := v.driver.Readable(); err != nil {
		return err
	}
	if v.open != nil && v.open.Round() != v.state.Position().Round {
		v.drop()
	}
	if v.open == nil {
		if err := v.build(); err != nil {
			return err
		}
	}
	missing, ok := v.missing()
	if !ok {
		return sqlstate.ErrStale
	}
	for _, e := range missing {
		v.owed = append(v.owed, driver.StateEntry(e))
		v.note(e.ID)
	}
	for len(v.owed) > 0 {
		n := min(len(v.owed), runAtOnce)
		if err := v.open.Add(ctx, time.Now().UnixMilli(), v.owed[:n]); err != nil {
			return unlessGivenUp(ctx, err)
		}
		v.owed = v.owed[n:]
	}
	v.owed = nil
	return nil
}

// runAtOnce bounds the work that is lost when a caller gives up.
const runAtOnce = 256

// unlessGivenUp keeps the view if an error is only that ctx ended.
func unlessGivenUp(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return refusal{err}
	}
	return err
}

func (v *View) note(id lane.ID) {
	v.ran, v.heads[id.Lane] = append(v.ran, id), id.Seq
}

func (v *View) head(n uint32) uint64 { return max(v.heads[n], v.open.Head(n)) }

// missing returns what the view must run to be up to date, or false if the
// order has changed under it.
func (v *View) missing() (entries []replica.Entry, ok bool) {
	// A node's own transaction comes after all that it held, so it always joins the end.
	onlyOwn := false
	v.driver.Inspect(func(r *replica.Replica) {
		self, log := r.Self(), r.Log()
		onlyOwn = !slices.ContainsFunc(log.Heads(), func(p lane.Place) bool { return p.Lane != self && p.Seq != v.head(p.Lane) }) &&
			log.Head(self).Seq >= v.head(self) && len(v.ran) > 0
		for seq := v.head(self) + 1; onlyOwn && seq <= log.Head(self).Seq; seq++ {
			t := log.Get(lane.ID{Lane: self, Seq: seq})
			if onlyOwn = t != nil; onlyOwn {
				entries = append(entries, driver.PendingEntry(t, r.Roster()))
			}
		}
	})
	if onlyOwn {
		return entries, true
	}
	entries, _ = v.driver.Unapplied(v.open.Round())
	if v.driver.Floor() > v.open.Round() {
		return nil, false
	}
	entries = slices.DeleteFunc(entries, func(e replica.Entry) bool { return e.Seq <= v.open.Head(e.Lane) })
	prefix := len(entries) >= len(v.ran) &&
		slices.EqualFunc(entries[:len(v.ran)], v.ran, func(e replica.Entry, id lane.ID) bool { return e.ID == id })
	if !prefix {
		return nil, false
	}
	return entries[len(v.ran):], true
}

// build opens a view, to be dropped once a round is applied: it pins the
// database's log, which would grow for as long as it stayed.
func (v *View) build() (err error) {
	applied := v.driver.Signals.Applied.Next()
	if v.open, err = v.state.View(); err != nil {
		return err
	}
	dropped := make(chan struct{})
	v.heads, v.dropped = map[uint32]uint64{}, dropped
	v.watching.Go(func() {
		select {
		case <-applied:
		case <-dropped:
			return
		}
		select {
		case v.turn <- struct{}{}:
			if v.dropped == dropped {
				v.drop()
			}
			<-v.turn
		case <-dropped:
		}
	})
	return nil
}

// idle reports whether the view would be just the committed state.
func (v *View) idle() (idle bool) {
	v.driver.Inspect(func(r *replica.Replica) {
		pending, _ := r.Log().Pending()
		idle = pending == 0 && v.state.Position().Round >= r.Decided()
	})
	return idle
}

// Query runs reads on the view.
func (v *View) Query(ctx context.Context, stmts []*pb.Statement) (results []*pb.Result, err error) {
	if v.idle() {
		return v.state.Query(ctx, stmts)
	}
	err = v.with(ctx, func() (err error) {
		results, err = v.open.Query(ctx, stmts)
		return unlessGivenUp(ctx, err)
	})
	return results, err
}

// ReadOnly reports whether sql only reads, on a schema that pending work may have changed.
func (v *View) ReadOnly(ctx context.Context, sql string) (only bool, err error) {
	// With a majority in reach, the committed schema is about to catch up.
	if v.idle() || v.driver.Admits(0, true) == nil {
		return false, nil
	}
	err = v.with(ctx, func() (err error) {
		only, err = v.open.ReadOnly(ctx, sql)
		return err
	})
	return only, err
}
