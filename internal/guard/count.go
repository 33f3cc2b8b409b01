package guard

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// SQLite counts a whole table in one step, however large it is. Its price cannot
// come from the pages read, which replicas need not agree on. So a connection
// that writes goes without that shortcut, and takes steps for every row.

const (
	// countShortcut is SQLITE_FUNC_COUNT, which allows it.
	countShortcut = 0x100
	// flagsBeforeStep is how far a FuncDef's flags lie before its step function.
	flagsBeforeStep = 12
)

// findCountFlags returns the address of the flags of count(*), or zero.
func (e *engine) findCountFlags() int32 {
	le := binary.LittleEndian
	functions := le.AppendUint32(le.AppendUint32(nil, uint32(e.slots["countStep"])), uint32(e.slots["countFinalize"]))
	at := int32(bytes.Index(e.Buf, functions)) - flagsBeforeStep
	if at <= 0 || e.pointerAt(at)&countShortcut == 0 {
		return 0
	}
	return at
}

// countRowByRow turns the shortcut off for this connection alone.
func (c *conn) countRowByRow() error {
	if c.countFlags == 0 {
		return errors.New("this build of SQLite has an unknown layout of functions")
	}
	binary.LittleEndian.PutUint32(c.Buf[c.countFlags:], uint32(c.pointerAt(c.countFlags)&^countShortcut))
	return nil
}
