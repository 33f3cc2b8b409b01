package guard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// sqliteVersion is the one build that the names and offsets used here, and all
// outcomes, are known for.
const sqliteVersion = 3_054_001

// Two fields of a connection that SQLite has no call to reset. attach checks them.
const (
	changesOffset   = 104
	interruptOffset = 312
)

// engine is the inside of one connection's SQLite, as a loaded extension sees
// it. This SQLite is WebAssembly translated to Go. Each connection has its own
// memory and its own table of the functions that C calls through a pointer: the
// clock, file I/O, hooks and the built-in SQL functions. Wrapping an entry
// changes that connection alone, and keeps what SQLite knows about the function,
// such as that date() may be indexed unless it reads the clock.
type engine struct {
	*sqlite3.ExtEnv
	db    int32
	stack int32 // the stack pointer while SQLite is not running

	// These two are used only while the connection is being set up.
	slots map[string]int
	err   error
}

// sqlFunc is a built-in SQL function, or an aggregate's step.
type sqlFunc = func(ctx, argc, argv int32)

// Xsqlite3_extension_init is the entry point of an extension.
func (e *engine) Xsqlite3_extension_init(db, _, _ int32) int32 {
	e.db = db
	return 0
}

// attach finds the engine behind db, and the names in its function table.
func (e *engine) attach(db *sqlite3.Conn) error {
	//nolint:staticcheck // Its successor needs Go 1.27.
	err := sqlite3.ExtensionInit(db,
		func(env *sqlite3.ExtEnv) *engine { e.ExtEnv = env; return e },
		func() (_, _, _, _ int64) { return })
	if err != nil {
		return err
	}
	e.stack = *e.X__stack_pointer()
	if v := e.Xsqlite3_libversion_number(); v != sqliteVersion {
		return fmt.Errorf("built with SQLite %d, but replicas agree only on %d: build with the go-sqlite3 version in Canvass's go.mod", v, sqliteVersion)
	}
	const probe = 0x0123456789
	e.setChanges(probe)
	e.interrupt()
	e.clearInterrupt()
	if db.Changes() != probe || e.Xsqlite3_is_interrupted(e.db) != 0 {
		return errors.New("this build of SQLite has an unknown layout")
	}
	e.setChanges(0)

	e.slots = map[string]int{}
	for i, fn := range *e.X__indirect_function_table() {
		if fn != nil {
			name := runtime.FuncForPC(reflect.ValueOf(fn).Pointer()).Name()
			name = name[strings.LastIndexByte(name, '.')+1:]
			e.slots[strings.TrimSuffix(strings.TrimPrefix(name, "_"), "-fm")] = i
		}
	}
	return nil
}

// wrap replaces each of the named C functions, given as a list with spaces.
func wrap[F any](e *engine, names string, with func(inner F) F) {
	table := *e.X__indirect_function_table()
	for name := range strings.FieldsSeq(names) {
		i := e.slots[name] // entry 0 is the null pointer
		if inner, ok := table[i].(F); ok {
			table[i] = with(inner)
		} else {
			e.err = fmt.Errorf("this build of SQLite lacks the function %s", name)
		}
	}
}

func (e *engine) setChanges(n int64) { e.put64(e.db+changesOffset, n) }

func (e *engine) put64(ptr int32, v int64) {
	binary.LittleEndian.PutUint64(e.Buf[ptr:], uint64(v))
}

func (e *engine) pointerAt(ptr int32) int32 {
	return int32(binary.LittleEndian.Uint32(e.Buf[ptr:]))
}

// stringAt returns a C string, valid until SQLite next runs.
func (e *engine) stringAt(ptr int32) []byte {
	s, _, _ := bytes.Cut(e.Buf[ptr:], []byte{0})
	return s
}

// arg returns a function's i-th argument.
func (e *engine) arg(argv, i int32) int32 { return e.pointerAt(argv + 4*i) }

// resultOf returns the value that a function has just set.
func (e *engine) resultOf(ctx int32) int32 { return e.pointerAt(ctx) }

func (e *engine) typeOf(value int32) sqlite3.Datatype {
	return sqlite3.Datatype(e.Xsqlite3_value_type(value))
}

// sizeOf returns the length of a string or blob, and 0 for any other value.
func (e *engine) sizeOf(value int32) uint64 {
	if t := e.typeOf(value); t != sqlite3.TEXT && t != sqlite3.BLOB {
		return 0
	}
	return uint64(e.Xsqlite3_value_bytes(value))
}

// bytesOf returns a string or blob, valid until SQLite next runs.
func (e *engine) bytesOf(value int32) []byte {
	n := int32(e.sizeOf(value))
	if n == 0 {
		return nil
	}
	ptr := e.Xsqlite3_value_blob(value)
	return e.Buf[ptr : ptr+n]
}

// fail makes the running function end its statement with this message.
func (e *engine) fail(ctx int32, message rejection) {
	ptr := e.NewString(string(message))
	e.Xsqlite3_result_error(ctx, int32(ptr), int32(len(message)))
	e.Free(ptr)
}

// message is SQLite's own text for the last error.
func (e *engine) message() string { return string(e.stringAt(e.Xsqlite3_errmsg(e.db))) }

// interrupt stops the running statement at its next jump.
func (e *engine) interrupt() { e.Xsqlite3_interrupt(e.db) }

// clearInterrupt does what SQLite does by itself only when no statement is
// active, and an R*Tree keeps one active between writes.
func (e *engine) clearInterrupt() { clear(e.Buf[e.db+interruptOffset:][:4]) }

// unwound reports whether every call into SQLite has returned.
func (e *engine) unwound() bool { return *e.X__stack_pointer() == e.stack }

// overflowed reports whether the stack, which grows down to address 0, is used up.
func (e *engine) overflowed() bool { return *e.X__stack_pointer() < 1024 }

// mendUnfetch works round go-sqlite3 v0.38.0, which panics if it is asked to drop
// the memory map of a file with page checksums. A checkpoint asks that whenever
// another connection has written since. Nothing here maps a file.
func (e *engine) mendUnfetch() {
	type unfetch = func(file int32, offset int64, page int32) int32
	wrap(e, "go_unfetch", func(unfetch) unfetch {
		return func(int32, int64, int32) int32 { return 0 }
	})
}

// Mend makes an unguarded connection safe to run checkpoints on.
func Mend(db *sqlite3.Conn) error {
	var e engine
	if err := e.attach(db); err != nil {
		return err
	}
	e.mendUnfetch()
	return e.err
}
