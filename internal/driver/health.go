package driver

import (
	"errors"
	"fmt"

	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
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
	// outvoted is whether that is because of its digest.
	outvoted bool
	// regain is the round that a repaired database must reach before it is read,
	// since its snapshot may be older than what was read before.
	regain uint64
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
	if err := d.sound(); err != nil {
		return err
	}
	if regain := d.health.regain; regain > 0 && d.state.Position().Round < regain {
		return Fault{errors.New("the database was replaced by a snapshot, and is applying the rounds since; try again shortly")}
	}
	return nil
}

// sound says why the database cannot be built on, if so.
func (d *Driver) sound() error {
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
