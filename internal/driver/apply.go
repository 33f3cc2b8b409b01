package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

const (
	// applyTxns is how many transactions make one call to the database enough.
	applyTxns = 8192
	// History is pruned after pruneBytes more of it, or else every pruneEvery.
	pruneBytes = 2 << 20
	pruneEvery = 2 * time.Second
	// saveEvery is how often the sightings are saved even if nothing is pruned.
	saveEvery = time.Hour
)

func (d *Driver) applyLoop() {
	ticker := time.NewTicker(pruneEvery)
	defer ticker.Stop()
	saved := time.Now()
	var kept int64
	for {
		due := false
		select {
		case <-d.ctx.Done():
			return
		case <-d.applyWanted:
		case <-ticker.C:
			due = true
		}
		d.applying.Lock()
		if d.applyNext(d.ctx) {
			wake(d.applyWanted)
		}
		d.compareDigests()
		d.mu.Lock()
		bytes, stalled := d.replica.HistoryBytes(), d.health.apply != nil
		d.mu.Unlock()
		if due || bytes > kept+pruneBytes {
			save := time.Since(saved) > saveEvery
			if kept = d.prune(save); save {
				saved = time.Now()
			}
		}
		d.applying.Unlock()
		if stalled {
			select {
			case <-d.ctx.Done():
			case <-time.After(retryEvery):
				wake(d.applyWanted)
			}
		}
	}
}

// applyNext applies some decided rounds, and reports whether more may be waiting.
func (d *Driver) applyNext(ctx context.Context) bool {
	applied := d.state.Position().Round
	d.mu.Lock()
	rounds, durable, wrong := d.replica.Rounds(applied), d.durable, d.health.wrong != nil
	d.mu.Unlock()
	var batch []sqlstate.Round
	count := 0
	for _, round := range rounds {
		if round.Number > durable || count >= applyTxns || wrong {
			break
		}
		batch = append(batch, stateRound(round))
		count += len(round.Entries)
	}
	if len(batch) == 0 {
		return false
	}
	result, err := d.state.Apply(ctx, batch)
	d.report(batch, result, err)
	return err == nil && batch[len(batch)-1].Number < durable
}

func stateRound(round *replica.Round) sqlstate.Round {
	out := sqlstate.Round{
		Number: round.Number, Time: round.Time, Engine: round.Engine, Decision: round.Decision,
		Entries: make([]sqlstate.Entry, len(round.Entries)),
	}
	for i, e := range round.Entries {
		out.Entries[i] = StateEntry(e)
	}
	return out
}

// StateEntry is an entry as the database takes it.
func StateEntry(e replica.Entry) sqlstate.Entry {
	return sqlstate.Entry{
		ID: sqlstate.ID(e.ID), Hash: e.Hash, Priority: e.Priority, Body: e.Body,
		Role: e.Role, Refusal: e.Refusal, Note: e.Note, Duty: e.Roster.GetKind() == pb.RosterChange_VOTERS,
	}
}

// report hands out the outcomes of the rounds that went in, and notes a fault.
func (d *Driver) report(batch []sqlstate.Round, result sqlstate.Applied, err error) {
	now := time.Since(d.start)
	d.mu.Lock()
	i := 0
	for _, round := range batch {
		for _, e := range round.Entries[:min(len(round.Entries), len(result.Outcomes)-i)] {
			outcome := result.Outcomes[i]
			if (len(e.Body) > 0 || e.Note != "") && !e.Duty {
				d.stats.count(outcome.State)
			}
			if e.Lane == d.cfg.Self {
				d.answer(lane.ID(e.ID), outcome, round.Number, result.FirstIndex+uint64(i), now)
			}
			i++
		}
	}
	switch was := d.health.apply; {
	case errors.Is(err, sqlstate.ErrDamaged):
		d.health.apply = nil
		d.distrust(err)
	case err != nil && !errors.Is(err, context.Canceled):
		d.health.apply = fmt.Errorf("cannot apply round %d (%w); this node resumes when it can", d.state.Position().Round+1, err)
		if was == nil {
			d.cfg.Logger.Error("applying stopped", "error", err)
		}
	case was != nil:
		d.health.apply = nil
		d.cfg.Logger.Info("applying again")
	}
	d.mu.Unlock()
	d.noteApplied()
	d.Signals.Applied.Fire()
	if result.Wrote {
		d.Signals.Wrote.Fire()
	}
	if result.LocksChanged {
		d.Signals.Locks.Fire()
	}
}

// noteApplied gives the replica the digest to gossip. It goes with the next flush.
func (d *Driver) noteApplied() {
	at := d.state.Position()
	d.Inspect(func(r *replica.Replica) { r.Applied(at.Round, at.Digest) })
}

// prune lets the replica forget what the database has durably, and returns the
// size of what it keeps. With save it writes the sightings in any case.
func (d *Driver) prune(save bool) (kept int64) {
	applied := d.state.Position().Round
	worth := save
	d.Update(func(r *replica.Replica) {
		worth = (worth || r.Prunable(applied) > r.Floor()) && d.health.journal == nil && d.health.wrong == nil
		kept = r.HistoryBytes()
	})
	if !worth || d.pins.Load() > 0 {
		return kept
	}
	durable, err := d.state.Sync()
	if err != nil {
		d.cfg.Logger.Warn("cannot sync the database, so history is kept", "error", err)
		return kept
	}
	d.Update(func(r *replica.Replica) {
		if d.pins.Load() == 0 {
			r.Prune(durable)
		}
		kept = r.HistoryBytes()
	})
	return kept
}

// AwaitRound waits until the database has applied a round.
func (d *Driver) AwaitRound(ctx context.Context, round uint64) error {
	for {
		applied := d.Signals.Applied.Next()
		if d.state.Position().Round >= round {
			return nil
		}
		d.mu.Lock()
		err := d.health.apply
		d.mu.Unlock()
		if err != nil {
			return Fault{err}
		}
		if err := d.Readable(); err != nil {
			return err
		}
		select {
		case <-applied:
		case <-ctx.Done():
			return ctx.Err()
		case <-d.ctx.Done():
			return ErrClosed
		}
	}
}

// Snapshot writes the database to path, at a round no earlier than least, and
// returns the protocol's state at that round.
func (d *Driver) Snapshot(ctx context.Context, least uint64, path string) (base *pb.Base, err error) {
	release := d.Pin()
	defer release()
	if err := errors.Join(d.Readable(), d.AwaitRound(ctx, least)); err != nil {
		return nil, err
	}
	at, err := d.state.Snapshot(ctx, path)
	if err != nil {
		return nil, err
	}
	// The sightings in the base include this node's own, which must be on disk.
	err = d.Settle(ctx, func(r *replica.Replica) (err error) {
		base, err = r.BaseAt(at.Round)
		return err
	})
	return base, err
}

// Pin keeps history from being pruned until release is called.
func (d *Driver) Pin() (release func()) {
	d.pins.Add(1)
	return func() { d.pins.Add(-1) }
}

// Floor is the round up to which history is pruned.
func (d *Driver) Floor() (floor uint64) {
	d.Inspect(func(r *replica.Replica) { floor = r.Floor() })
	return floor
}

// Unapplied returns the transactions held that come after a round: those decided
// since, then the pending ones as they would commit now. It also returns the roster.
func (d *Driver) Unapplied(round uint64) (entries []replica.Entry, names *roster.Roster) {
	d.Inspect(func(r *replica.Replica) {
		names = r.Roster()
		for _, decided := range r.Rounds(round) {
			entries = append(entries, decided.Entries...)
		}
		for _, t := range r.Pending() {
			entries = append(entries, PendingEntry(t, names))
		}
	})
	return entries, names
}

// PendingEntry is a pending transaction as the present roster would judge it.
func PendingEntry(t *lane.Txn, names *roster.Roster) replica.Entry {
	origin := names.Member(t.Lane)
	e := replica.Entry{Txn: t, Role: origin.GetRole()}
	if origin.GetRemoved() {
		e.Refusal = fmt.Sprintf("%s %v", origin.Name, roster.ErrRemoved)
	}
	return e
}
