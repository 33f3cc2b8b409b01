package canvass

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// A listener reads for itself, on its own goroutine, when a signal says that
// there may be more. Nothing is queued for it, so a slow one slows nothing else.

// errStopped means that the listener's loop has ended by itself.
var errStopped = errors.New("stopped")

// listen makes a loop of run, which gives values to emit until it fails. run's
// context also ends when the cluster closes, and nothing is emitted after that.
func listen[T any](ctx context.Context, c *Cluster, run func(ctx context.Context, emit func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		select {
		case c.listeners <- struct{}{}:
			defer func() { <-c.listeners }()
		default:
			yield(none, errorOf(ErrLimit, "a cluster has at most %d listeners on one node", MaxListeners))
			return
		}
		live, cancel := either(ctx, c.ctx)
		defer cancel()
		err := run(live, func(v T) error {
			if err := cmp.Or(ctx.Err(), c.ctx.Err()); err != nil {
				return err
			}
			if !yield(v, nil) {
				return errStopped
			}
			return nil
		})
		switch {
		case errors.Is(err, errStopped):
		case c.ctx.Err() != nil:
			yield(none, ErrClosed)
		default:
			// A query that ctx interrupted has an error of its own, which is not the cause.
			yield(none, cmp.Or(ctx.Err(), err))
		}
	}
}

// Watch yields a query's result, and again whenever it changes. A slow loop
// skips to the latest. Like Follow and Changes it ends by yielding one error:
// ctx's, ErrClosed, ErrLimit, or here a *QueryError.
func (c *Cluster) Watch(ctx context.Context, level Level, sql string, args ...any) iter.Seq2[*Result, error] {
	return listen(ctx, c, func(ctx context.Context, emit func(*Result) error) error {
		stmts, err := encodeStatements([]Statement{{sql, args}})
		if err != nil {
			return err
		}
		var last []*pb.Result
		for level := level; ; {
			signals := &c.driver.Signals
			changed, held := signals.Wrote.Next(), (<-chan struct{})(nil)
			if level == Tentative {
				changed, held = signals.Applied.Next(), signals.Held.Next()
			}
			began := time.Now()
			results, err := c.query(ctx, level, stmts)
			if err != nil {
				return err
			}
			took := time.Since(began)
			if last == nil || !slices.EqualFunc(results, last, (*pb.Result).EqualVT) {
				result, err := onlyResult(decodeResults(results))
				if err != nil {
					return err
				}
				if err := emit(result); err != nil {
					return err
				}
				last = results
			}
			if level == Linearizable {
				level = Local
			}
			// However many there are, watches rest for most of the time between them.
			sleep(ctx, max(10*time.Millisecond, min(4*took*time.Duration(len(c.listeners)), 5*time.Second)))
			select {
			case <-changed:
			case <-held:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
}

// Follow yields the decided transactions after a Cursor that match f's State and
// Origin, and then each as it is decided. After 0 it starts at the oldest kept.
// It ends with ErrMissed if some that it should yield are no longer kept.
func (c *Cluster) Follow(ctx context.Context, after uint64, f TxnFilter) iter.Seq2[*Txn, error] {
	return listen(ctx, c, func(ctx context.Context, emit func(*Txn) error) error {
		if f.State == Pending {
			return errorOf(ErrInvalid, "only decided transactions can be followed")
		}
		filter, err := c.filter(TxnFilter{State: f.State, Origin: f.Origin, Limit: 256})
		if err != nil {
			return err
		}
		// What is gone up to excused is not a loss: it was gone when a listener from
		// 0 began, or it has been shown to be none of the lane's.
		var excused uint64
		if oldest, _ := c.state.IndexRange(); after == 0 {
			excused = max(oldest, 1) - 1
		}
		for filter.After = after; ctx.Err() == nil; {
			applied, newest := c.driver.Signals.Applied.Next(), c.Cursor()
			filter.Before = newest + 1
			records, err := c.state.Records(filter)
			if err != nil {
				return c.failed(ctx, err)
			}
			if oldest, _ := c.state.IndexRange(); max(filter.After, excused)+1 < oldest {
				if !c.unbroken(filter.Lane, filter.After, oldest) {
					return errorOf(ErrMissed, "the transactions from %d to %d are no longer all kept; start again from 0 to get those that are", filter.After+1, oldest-1)
				}
				excused = oldest - 1
			}
			names := c.roster()
			for _, record := range records {
				if err := emit(c.showRecord(record, names)); err != nil {
					return err
				}
				filter.After = record.Index
			}
			if len(records) == filter.Limit {
				continue
			}
			filter.After = max(filter.After, newest)
			if err := c.await(ctx, applied); err != nil {
				return err
			}
			sleep(ctx, 5*time.Millisecond)
		}
		return ctx.Err()
	})
}

// unbroken reports whether one lane has all its records after a cursor, although
// others' before oldest are gone. Records do not go in order, since failures and
// undelivered outcomes stay longer, so each is looked for.
func (c *Cluster) unbroken(number uint32, after, oldest uint64) bool {
	if number == 0 {
		return false
	}
	seq := c.state.Head(number)
	// Those from oldest on are all there.
	if first, err := c.state.Records(sqlstate.Filter{Lane: number, After: oldest - 1, Limit: 1}); err == nil && len(first) > 0 {
		seq = first[0].Seq - 1
	}
	for ; seq > 0; seq-- {
		if record, err := c.state.Record(sqlstate.ID{Lane: number, Seq: seq}); err != nil || record.Index <= after {
			return err == nil
		}
	}
	return true
}

// Changes yields the committed row changes of each round after since that has
// any. It ends with ErrMissed if some are no longer kept; read the tables afresh then.
func (c *Cluster) Changes(ctx context.Context, since uint64) iter.Seq2[RoundChanges, error] {
	return listen(ctx, c, func(ctx context.Context, emit func(RoundChanges) error) error {
		for since := since; ; {
			if err := c.driver.Readable(); err != nil {
				return public(err)
			}
			applied := c.driver.Signals.Applied.Next()
			rounds, through, err := c.state.Changes(since)
			if errors.Is(err, sqlstate.ErrForgotten) {
				return errorOf(ErrMissed, "the changes after round %d are no longer kept; read the tables, and go on from round %d", since, c.state.Position().Round)
			} else if err != nil {
				return c.failed(ctx, err)
			}
			for _, round := range rounds {
				if err := emit(showChanges(round)); err != nil {
					return err
				}
			}
			if since = max(since, through); since < c.state.Position().Round && ctx.Err() == nil {
				continue
			}
			if err := c.await(ctx, applied); err != nil {
				return err
			}
		}
	})
}

func showChanges(round sqlstate.RoundChanges) RoundChanges {
	out := RoundChanges{Round: round.Round, Changes: make([]Change, len(round.Changes))}
	for i, ch := range round.Changes {
		out.Changes[i] = Change{
			Txn: formatID(lane.ID(ch.Txn)), Table: ch.Table, Op: ch.Op, RowID: ch.RowID,
			Columns: ch.Columns, Old: decodeValues(ch.Old), New: decodeValues(ch.New),
		}
	}
	return out
}
