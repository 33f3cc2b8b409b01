package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// applyTxns is how many transactions make one call to the database enough.
const applyTxns = 8192

func (d *Driver) applyLoop() {
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-d.applyWanted:
		}
		d.applying.Lock()
		if d.applyNext(d.ctx) {
			wake(d.applyWanted)
		}
		d.compareDigests()
		d.applying.Unlock()
		d.mu.Lock()
		bytes, stalled := d.replica.HistoryBytes(), d.health.apply != nil
		d.mu.Unlock()
		if bytes > d.tending.kept.Load()+pruneBytes {
			wake(d.tending.urgent)
		}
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
	stalled := d.health.apply != nil
	d.mu.Unlock()
	var batch []sqlstate.Round
	count := 0
	for _, round := range rounds {
		if round.Number > durable || count >= applyTxns {
			break
		}
		batch = append(batch, stateRound(round))
		count += len(round.Entries)
	}
	if wrong {
		return false
	}
	// With no rounds, this learns of a commit that was put off and then failed.
	result, err := d.state.Apply(ctx, batch)
	if len(batch) > 0 || err != nil || stalled {
		d.report(batch, result, err)
		if err == nil {
			d.answerFromRecords()
		}
	}
	if err == nil && d.installFailed {
		d.finishFailedInstall()
	}
	return err == nil && len(batch) > 0 && batch[len(batch)-1].Number < durable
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
	// A slow round outlasts the tending that its flush asked for.
	wake(d.tending.wanted)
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

// AwaitRound waits until the database has applied a round.
func (d *Driver) AwaitRound(ctx context.Context, round uint64) error {
	for {
		applied := d.Signals.Applied.Next()
		if d.state.Position().Round >= round {
			return nil
		}
		d.mu.Lock()
		err := d.sound()
		if d.health.apply != nil {
			err = Fault{d.health.apply}
		}
		d.mu.Unlock()
		if err != nil {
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

// answerFromRecords answers the tickets whose outcomes did not pass through
// report: those in a snapshot, or in a commit that seemed to fail. Tickets are
// answered in order, so one left over would hold up all the rest.
func (d *Driver) answerFromRecords() {
	for head := d.state.Head(d.cfg.Self); ; {
		d.mu.Lock()
		tickets := d.writes.tickets
		// A database that is ahead of the replica may have a copied folder's transaction in this place.
		if len(tickets) == 0 || tickets[0].ID.Seq > min(head, d.replica.Log().Committed(d.cfg.Self)) {
			d.mu.Unlock()
			return
		}
		id := tickets[0].ID
		d.mu.Unlock()
		record, err := d.state.Record(sqlstate.ID(id))
		if err != nil {
			record = &sqlstate.Record{}
		}
		d.mu.Lock()
		d.answer(id, record.Outcome, record.Round, record.Index, time.Since(d.start))
		d.mu.Unlock()
	}
}
