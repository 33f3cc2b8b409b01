package driver

import (
	"fmt"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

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
