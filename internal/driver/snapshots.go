package driver

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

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

// Need is a snapshot that this node needs.
type Need struct {
	// From is the linked members that may have it. It may be empty.
	From  []uint32
	Least uint64
	// Repair is whether the database is to be replaced even by an older one.
	Repair bool
}

// Need says whether this node needs a snapshot.
func (d *Driver) Need() (Need, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r, h := d.replica, &d.health
	if h.closed || h.journal != nil || r.Halted() != nil {
		return Need{}, false
	}
	need := Need{Least: r.Floor(), Repair: d.sound() != nil}
	if source := r.SnapshotSource(); source != 0 && !need.Repair {
		return Need{From: []uint32{source}, Least: r.Decided() + 1}, true
	}
	for member := range d.links {
		// One that agrees with a wrong database is wrong too.
		if !h.outvoted || h.dissent[member] {
			need.From = append(need.From, member)
		}
	}
	slices.Sort(need.From)
	return need, need.Repair
}

// Install makes a snapshot the database, if that is any use, and consumes the
// file. The database goes first: after a crash it may be ahead of the journal,
// which FinishInstall mends, but never behind it.
func (d *Driver) Install(base *pb.Base, path string) error {
	defer os.Remove(path)
	// Also after a failure, which may leave the database closed until the next Apply.
	defer wake(d.applyWanted)
	d.tending.pruning.Lock()
	defer d.tending.pruning.Unlock()
	d.applying.Lock()
	defer d.applying.Unlock()
	d.mu.Lock()
	err, repair, floor := d.journaling(), d.sound() != nil, d.replica.Floor()
	if repair {
		d.health.regain = d.durable
	}
	d.mu.Unlock()
	if err != nil || base.Round < floor {
		return err
	}
	if repair || base.Round > d.state.Position().Round {
		if err := d.installDatabase(base, path); err != nil {
			return err
		}
	}
	d.Update(func(r *replica.Replica) {
		err = r.Install(base)
		d.health.wrong, d.health.outvoted, d.health.apply = nil, false, nil
		clear(d.health.dissent)
		d.stats.Snapshots++
	})
	d.cfg.Logger.Info("installed a snapshot", "round", base.Round)
	d.databaseReplaced()
	return err
}

// databaseReplaced tells all who wait on the database that any of it may have changed.
func (d *Driver) databaseReplaced() {
	d.answerFromRecords()
	d.noteApplied()
	d.Signals.Applied.Fire()
	d.Signals.Wrote.Fire()
	d.Signals.Locks.Fire()
}
