package driver

import (
	"fmt"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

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
