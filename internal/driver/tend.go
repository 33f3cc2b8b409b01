package driver

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/canvassdb/canvass/internal/replica"
)

const (
	// History is pruned after pruneBytes more of it, or else tendAfter after any activity.
	pruneBytes = 8 << 20
	tendAfter  = 2 * time.Second
	// saveEvery is how often the sightings are saved even if nothing is pruned.
	saveEvery = time.Hour
)

// tending is the upkeep of a cluster. It has a goroutine of its own, so that the
// applier never waits for the database to sync, and no timer runs while it is idle.
type tending struct {
	// wanted follows each flush and each applied round, and urgent a history that has grown by pruneBytes.
	// Urgent only cuts short the wait that wanted begins.
	wanted, urgent chan struct{}
	// kept is the size of the history at the last pruning.
	kept atomic.Int64
	// pruning is held from the database's sync until the history is pruned, so that
	// no older database takes its place meanwhile.
	pruning sync.Mutex
	// pins counts the snapshots being made, during which history is not pruned.
	pins atomic.Int32
}

func (d *Driver) tendLoop() {
	t := &d.tending
	saving := time.NewTicker(saveEvery)
	defer saving.Stop()
	var round uint64 // the one applied at the last turn
	for {
		save := false
		select {
		case <-d.ctx.Done():
			return
		case <-t.wanted:
		case <-saving.C:
			save = true
		}
		quiet := false
		select {
		case <-d.ctx.Done():
			return
		case <-t.urgent:
		case <-time.After(tendAfter):
			quiet = round == d.state.Position().Round
		}
		round = d.state.Position().Round
		// The applier learns of a commit that was put off and then failed.
		wake(d.applyWanted)
		if more := d.prune(save); more || !quiet {
			wake(t.wanted)
		}
		if err := d.state.CheckpointFailure(); err != nil {
			d.cfg.Logger.Warn("cannot checkpoint the database, so its write-ahead log grows", "error", err)
		}
		if quiet {
			d.applying.Lock()
			d.state.Rest()
			d.applying.Unlock()
		}
	}
}

// prune lets the replica forget what the database has durably, and reports
// whether it is worth another try. With save it writes the sightings in any case.
func (d *Driver) prune(save bool) (more bool) {
	t := &d.tending
	t.pruning.Lock()
	defer t.pruning.Unlock()
	applied, committed := d.state.Position().Round, d.state.Committed()
	worth := save
	d.Inspect(func(r *replica.Replica) {
		sound := d.health.journal == nil && d.health.wrong == nil
		worth = sound && (worth || r.Prunable(committed) > r.Floor())
		more = sound && r.Prunable(applied) > r.Floor()
		t.kept.Store(r.HistoryBytes())
	})
	if !worth || t.pins.Load() > 0 {
		return more
	}
	durable, err := d.state.Sync()
	if err != nil {
		d.cfg.Logger.Warn("cannot sync the database, so history is kept", "error", err)
		return true
	}
	d.Update(func(r *replica.Replica) {
		if t.pins.Load() == 0 {
			r.Prune(durable)
		}
		t.kept.Store(r.HistoryBytes())
	})
	return more
}

// Pin keeps history from being pruned until release is called.
func (d *Driver) Pin() (release func()) {
	d.tending.pins.Add(1)
	return func() { d.tending.pins.Add(-1) }
}
