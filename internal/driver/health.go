package driver

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// Fault is a local reason not to take work. It is never a transaction's result.
type Fault struct{ error }

func (f Fault) Unwrap() error { return f.error }

// health is what may be wrong with this node.
type health struct {
	closed bool
	// journal and apply are faults that pass when the disk does.
	journal, apply error
	// wrong is why the database must be replaced.
	wrong error
	// reports is each member's digest that is yet to be compared, and dissent
	// those whose last one differed.
	reports map[uint32]replica.Digest
	dissent map[uint32]bool
	shown   shown
}

// shown is what was last reported through Config.Changed.
type shown struct {
	reach       uint64
	lightServer uint32
	majority    bool
	halted      bool
}

// Readable says why the database may not be read, if so.
func (d *Driver) Readable() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.readable()
}

// Writable says why this node takes no writes, if so.
func (d *Driver) Writable() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.writable()
}

func (d *Driver) readable() error {
	switch {
	case d.health.closed:
		return ErrClosed
	case d.health.wrong != nil:
		return Fault{fmt.Errorf("%w; this node serves again once it has copied a snapshot from another member", d.health.wrong)}
	case d.state.Position().Round < d.replica.Floor():
		return Fault{errors.New("the database is missing or older than the journal; this node serves again once it has copied a snapshot from another member")}
	}
	return nil
}

func (d *Driver) journaling() error {
	switch {
	case d.health.closed:
		return ErrClosed
	case d.health.journal != nil:
		return Fault{d.health.journal}
	}
	return nil
}

func (d *Driver) writable() error {
	if err := d.journaling(); err != nil {
		return err
	}
	if halt := d.replica.Halted(); halt != nil {
		return Fault{haltError(halt)}
	}
	if d.health.apply != nil {
		return Fault{d.health.apply}
	}
	return d.readable()
}

func haltError(halt *pb.Halt) error {
	if halt.Cause == pb.Halt_REMOVED {
		return fmt.Errorf("%s; to come back it needs a new invitation", halt.Reason)
	}
	return fmt.Errorf("%s. It has stopped voting and writing, and must rejoin under a new key: remove it on another member, "+
		"then start it with `canvass serve --join` and a new invitation. Its pending work is kept", halt.Reason)
}

// note keeps digests to compare. An older report stays until it has been
// compared, or a member that is always ahead would never be.
func (h *health) note(reports []replica.Digest) {
	for _, report := range reports {
		if h.reports == nil {
			h.reports, h.dissent = map[uint32]replica.Digest{}, map[uint32]bool{}
		}
		if _, waiting := h.reports[report.Member]; !waiting {
			report.Digest = bytes.Clone(report.Digest)
			h.reports[report.Member] = report
		}
	}
}

// compareDigests stops serving if a majority of voters disagree with this database.
func (d *Driver) compareDigests() {
	applied := d.state.Position().Round
	var due []replica.Digest
	d.mu.Lock()
	maps.DeleteFunc(d.health.reports, func(_ uint32, report replica.Digest) bool {
		if report.Round <= applied {
			due = append(due, report)
		}
		return report.Round <= applied
	})
	d.mu.Unlock()
	for _, report := range due {
		if own, kept := d.state.Digest(report.Round); kept {
			d.Inspect(func(r *replica.Replica) { d.weigh(r, report, bytes.Equal(own, report.Digest)) })
		}
	}
}

func (d *Driver) weigh(r *replica.Replica, report replica.Digest, agrees bool) {
	h := &d.health
	if agrees {
		delete(h.dissent, report.Member)
		return
	}
	if !h.dissent[report.Member] {
		d.cfg.Logger.Warn("digests differ", "member", r.Roster().Name(report.Member), "round", report.Round)
	}
	h.dissent[report.Member] = true
	voters := r.Roster().Voters()
	against := slices.DeleteFunc(slices.Clone(voters), func(v uint32) bool { return !h.dissent[v] })
	if len(against) >= hvu.Majority(len(voters)) {
		d.distrust(fmt.Errorf("the database's digest at round %d differs from that of a majority of voters", report.Round))
	}
}

func (d *Driver) distrust(why error) {
	if d.health.wrong == nil {
		d.health.wrong = why
		d.cfg.Logger.Error("stopped serving, to copy a snapshot", "reason", why)
	}
	d.Signals.Ailing.Fire()
}

// Damaged reports that a read met damage in the database.
func (d *Driver) Damaged(why error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.distrust(why)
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
	need := Need{Least: r.Floor(), Repair: d.readable() != nil}
	if source := r.SnapshotSource(); source != 0 && !need.Repair {
		return Need{From: []uint32{source}, Least: r.Decided() + 1}, true
	}
	for member := range d.links {
		// One that agrees with a wrong database is wrong too.
		if len(h.dissent) == 0 || h.dissent[member] {
			need.From = append(need.From, member)
		}
	}
	slices.Sort(need.From)
	return need, need.Repair
}

// Install makes a snapshot the database, if that is any use, and consumes the
// file. The database goes first: after a crash it may be ahead of the journal,
// which is harmless, but never behind it.
func (d *Driver) Install(base *pb.Base, path string) error {
	defer os.Remove(path)
	d.applying.Lock()
	defer d.applying.Unlock()
	d.mu.Lock()
	err, repair, floor := d.journaling(), d.readable() != nil, d.replica.Floor()
	d.mu.Unlock()
	if err != nil || base.Round < floor {
		return err
	}
	if repair || base.Round > d.state.Position().Round {
		at, err := d.state.Install(path)
		if err != nil {
			return err
		}
		if at.Round != base.Round {
			err = fmt.Errorf("the snapshot holds round %d and claims round %d", at.Round, base.Round)
			d.Damaged(err)
			return err
		}
	}
	d.Update(func(r *replica.Replica) {
		err = r.Install(base)
		d.health.wrong, d.health.apply = nil, nil
		clear(d.health.dissent)
		d.stats.Snapshots++
	})
	d.cfg.Logger.Info("installed a snapshot", "round", base.Round)
	d.answerFromRecords()
	d.noteApplied()
	wake(d.applyWanted)
	d.Signals.Applied.Fire()
	d.Signals.Wrote.Fire()
	d.Signals.Locks.Fire()
	return err
}

// answerFromRecords answers the tickets of transactions that a snapshot decided.
func (d *Driver) answerFromRecords() {
	for head := d.state.Head(d.cfg.Self); ; {
		d.mu.Lock()
		tickets := d.writes.tickets
		if len(tickets) == 0 || tickets[0].ID.Seq > head || d.replica.Halted().GetCause() == pb.Halt_FORKED {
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
