package guard

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

const errLastRowid rejection = "rowid 9223372036854775807 is not allowed: after it SQLite picks rowids at random"

// watcher reports row changes to the Observer.
type watcher struct {
	observer Observer
	watching bool // changes are a user's

	// What the running statement has done.
	touched    bool
	insertedID int64

	table    string // the last one seen, kept to save allocating its name
	old, new []byte
	scratch  int32 // room in SQLite's memory for one pointer
}

// watchRows installs the pre-update hook, even with no Observer: its presence
// changes the programs that SQLite compiles, and so the count of steps.
func (c *conn) watchRows(observer Observer) {
	if c.observer = observer; observer == nil {
		c.observer = unobserved{}
	}
	c.scratch = int32(c.New(4))
	c.Xsqlite3_preupdate_hook_go(c.db, 1)
	type hook = func(arg, db, op, schema, table int32, oldID, newID int64)
	wrap(&c.engine, "go_preupdate_hook", func(hook) hook {
		return func(_, _, op, _, table int32, oldID, newID int64) {
			if !c.watching {
				return
			}
			if name := c.stringAt(table); string(name) != c.table {
				c.table = string(name)
			}
			c.rowChanged(sqlite3.AuthorizerActionCode(op), oldID, newID)
		}
	})
}

func (c *conn) rowChanged(op sqlite3.AuthorizerActionCode, oldID, newID int64) {
	c.touched = true
	rowid := oldID
	var before, after []byte
	if op != sqlite3.AUTH_INSERT {
		c.old = c.encodeRow(c.old[:0], c.Xsqlite3_preupdate_old)
		before = c.old
	}
	if op != sqlite3.AUTH_DELETE {
		c.new = c.encodeRow(c.new[:0], c.Xsqlite3_preupdate_new)
		after, rowid = c.new, newID
		if newID == math.MaxInt64 {
			c.refuse(errLastRowid)
		}
	}
	if op == sqlite3.AUTH_INSERT && c.Xsqlite3_preupdate_depth(c.db) == 0 {
		c.insertedID = newID
	}
	c.charge(rowPrice + uint64(len(before)+len(after))/bytesPerStep)

	// The only rows that CREATE inserts are those of a new virtual table.
	shadow := c.verb == verbCreate || c.schema.shadows[c.table]
	c.observer.Row(op, c.table, shadow, rowid, before, after)
	if cap(c.old)+cap(c.new) > 64<<10 {
		c.old, c.new = nil, nil
	}
}

// encodeRow writes each value as its kind, then a varint, eight bytes, or a
// length and bytes.
func (c *conn) encodeRow(b []byte, column func(db, i, out int32) int32) []byte {
	for i := range c.Xsqlite3_preupdate_count(c.db) {
		if column(c.db, i, c.scratch) != 0 {
			continue // a virtual generated column, which is not stored
		}
		value := c.pointerAt(c.scratch)
		switch t := c.typeOf(value); t {
		case sqlite3.INTEGER:
			b = binary.AppendVarint(append(b, byte(pb.Value_INTEGER)), c.Xsqlite3_value_int64(value))
		case sqlite3.FLOAT:
			b = binary.BigEndian.AppendUint64(append(b, byte(pb.Value_REAL)), math.Float64bits(c.Xsqlite3_value_double(value)))
		case sqlite3.TEXT, sqlite3.BLOB:
			kind, data := pb.Value_BLOB, c.bytesOf(value)
			if t == sqlite3.TEXT {
				kind = pb.Value_TEXT
			}
			b = append(binary.AppendUvarint(append(b, byte(kind)), uint64(len(data))), data...)
		default:
			b = append(b, byte(pb.Value_NULL))
		}
	}
	return b
}

// DecodeRow reads a row given to an Observer. It stops at the first value that
// is not whole.
func DecodeRow(row []byte) []*pb.Value {
	var values []*pb.Value
	for len(row) > 0 {
		v, rest, n := &pb.Value{Kind: pb.Value_Kind(row[0])}, row[1:], 0
		switch v.Kind {
		case pb.Value_NULL:
		case pb.Value_INTEGER:
			if v.Integer, n = binary.Varint(rest); n <= 0 {
				return values
			}
		case pb.Value_REAL:
			if n = 8; len(rest) < n {
				return values
			}
			v.Real = binary.BigEndian.Uint64(rest)
		default:
			size, start := binary.Uvarint(rest)
			if start <= 0 || size > uint64(len(rest)-start) {
				return values
			}
			n = start + int(size)
			v.Data = bytes.Clone(rest[start:n])
		}
		values, row = append(values, v), rest[n:]
	}
	return values
}
