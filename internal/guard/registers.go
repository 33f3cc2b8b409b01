package guard

import (
	"encoding/binary"
	"errors"
	"reflect"

	"github.com/ncruces/go-sqlite3"
)

// Joining, loading or storing a large value is one step and calls no hook. It is
// priced by sampling: at each tick of a statement, every large value that has
// been put in a register since the last tick is paid for. The ticks of a
// statement, and what its registers then hold, are the same on every replica.
const (
	largeValue = 4 << 10
	// sampledBytesPerStep is low because a register is filled many times a tick.
	sampledBytesPerStep = 2
	maxSampled          = 4096 // registers

	// CREATE TABLE AS stores rows unseen by the pre-update hook, so there the
	// sample also stands in for the price of the rows, and bounds the disk they take.
	largeCopiedValue = 128
	copiedBytePrice  = 4
)

// The layout of SQLite's struct Vdbe and struct Mem. calibrate checks it.
const (
	vdbeCount, vdbeRegisters = 20, 88

	memSize                                = 40
	memZeros, memData, memLength, memFlags = 0, 8, 12, 16
	memCapacity, memBuffer                 = 24, 32

	flagText, flagBlob, flagZeros, flagOwned = 0x0002, 0x0010, 0x0400, 0x1000
	// flagSeen is MEM_Cleared, which means nothing unless the value is NULL, and
	// which any new value clears.
	flagSeen = 0x0100
)

// vdbeOf returns the address of a statement in SQLite's memory.
func vdbeOf(s *sqlite3.Stmt) int32 {
	return int32(reflect.ValueOf(s).Elem().FieldByName("handle").Uint())
}

// newBytes returns the size of the large values that a statement has made since
// the last call. Arguments, literals and references to other registers are free.
func (e *engine) newBytes(vdbe int32, large uint64) (total uint64) {
	registers := e.pointerAt(vdbe + vdbeRegisters)
	for i := range min(e.pointerAt(vdbe+vdbeCount), maxSampled) {
		mem := registers + i*memSize
		flags := binary.LittleEndian.Uint16(e.Buf[mem+memFlags:])
		if flags&(flagText|flagBlob) == 0 || flags&flagSeen != 0 {
			continue
		}
		inBuffer := e.pointerAt(mem+memCapacity) > 0 && e.pointerAt(mem+memData) == e.pointerAt(mem+memBuffer)
		size := uint64(e.pointerAt(mem + memLength))
		if flags&flagZeros != 0 {
			size += uint64(e.pointerAt(mem + memZeros))
		}
		if size >= large && (inBuffer || flags&flagOwned != 0) {
			total += size
			binary.LittleEndian.PutUint16(e.Buf[mem+memFlags:], flags|flagSeen)
		}
	}
	return total
}

// sample prices the running statement's registers. It passes over the ticks of
// statements that run inside that one, which have a deeper stack.
func (c *conn) sample() {
	switch stack := *c.X__stack_pointer(); {
	case c.mode == trusted && c.running != 0 && c.tickStack == 0:
		c.tickStack = stack
	case c.mode != writing || !c.metered || stack != c.tickStack:
	case c.verb == verbCreate:
		c.spent += c.newBytes(c.running, largeCopiedValue) * copiedBytePrice
	default:
		c.spent += c.newBytes(c.running, largeValue) / sampledBytesPerStep
	}
}

// calibrate learns the depth of the stack at a statement's own tick, and checks
// that a large value is seen, once.
func (c *conn) calibrate() error {
	stmt, _, err := c.sqlite.Prepare("SELECT zeroblob(5000) || 'a', (SELECT count(*) FROM generate_series(1, 600))")
	if err != nil {
		return err
	}
	defer stmt.Close()
	if c.running = vdbeOf(stmt); !stmt.Step() {
		return stmt.Err()
	}
	if c.tickStack == 0 || c.newBytes(c.running, largeValue) < 5001 || c.newBytes(c.running, largeValue) != 0 {
		return errors.New("this build of SQLite has an unknown layout of registers")
	}
	return c.countRowByRow()
}
