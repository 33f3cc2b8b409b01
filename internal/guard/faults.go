package guard

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// rejection is a failure that every replica meets alike, and so is a result.
// An error of any other type is not.
type rejection string

func (r rejection) Error() string { return string(r) }

// reject makes a rejection of a message that may quote a user's bytes.
func reject(message string) rejection {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return rejection(strings.ToValidUTF8(message, "\uFFFD"))
}

func asRejection(err error) (rejection, bool) {
	r, ok := err.(rejection) //nolint:errorlint // A rejection is never wrapped.
	return r, ok
}

const (
	errBudget  rejection = "step budget exceeded: split the work into smaller transactions"
	errTimeout rejection = "query timeout"
)

// exhaustion means that SQLite ran out of heap or stack, which leaves the
// connection unusable. That depends on what was cached, so it becomes a
// rejection only if it happens on a fresh connection with the whole heap.
type exhaustion string

func (e exhaustion) Error() string { return string(e) }

const (
	errHeap  exhaustion = "out of memory: a statement may use 256 MiB"
	errStack exhaustion = "statement is nested too deeply"
)

// errEarly means that the statement was interrupted while still under budget.
var errEarly = errors.New("interrupted under budget")

// watchFaults records real I/O errors, under any VFS. An error code alone does
// not tell: SQL can raise SQLITE_FULL, and a virtual table can reword an error.
func (c *conn) watchFaults() {
	note := func(rc int32) int32 {
		if code := sqlite3.ExtendedErrorCode(rc); rc != 0 && code != sqlite3.IOERR_SHORT_READ && code.Code() != sqlite3.BUSY && c.fault == nil {
			c.fault = code
			if c.SysError != nil {
				c.fault = fmt.Errorf("%w: %w", code, c.SysError)
			}
		}
		return rc
	}
	type transfer = func(file, buf, n int32, offset int64) int32
	wrap(&c.engine, "go_read go_write", func(inner transfer) transfer {
		return func(file, buf, n int32, offset int64) int32 { return note(inner(file, buf, n, offset)) }
	})
	wrap(&c.engine, "go_truncate", func(inner func(int32, int64) int32) func(int32, int64) int32 {
		return func(file int32, size int64) int32 { return note(inner(file, size)) }
	})
	wrap(&c.engine, "go_sync go_file_size", func(inner func(_, _ int32) int32) func(_, _ int32) int32 {
		return func(file, arg int32) int32 { return note(inner(file, arg)) }
	})
	wrap(&c.engine, "go_open_wrapper", func(inner openFunc) openFunc {
		return func(vfs, name, file, flags, out int32) int32 { return note(inner(vfs, name, file, flags, out)) }
	})
}

type openFunc = func(vfs, name, file, flags, outFlags int32) int32

// watchHeap abandons the connection at the first failed allocation, so that no
// outcome depends on how SQLite copes with one.
func (c *conn) watchHeap() {
	check := func(ptr int32) int32 {
		if ptr == 0 {
			panic(errHeap)
		}
		return ptr
	}
	wrap(&c.engine, "sqlite3MemMalloc", func(inner func(int32) int32) func(int32) int32 {
		return func(size int32) int32 { return check(inner(size)) }
	})
	wrap(&c.engine, "sqlite3MemRealloc", func(inner func(_, _ int32) int32) func(_, _ int32) int32 {
		return func(ptr, size int32) int32 { return check(inner(ptr, size)) }
	})
}

// rescue, when deferred, turns a panic in SQLite into an error and marks the
// connection broken.
func (c *conn) rescue(err *error) {
	p := recover()
	if p == nil {
		return
	}
	c.broken = true
	cause, _ := p.(error)
	_, outOfBounds := p.(runtime.Error)
	switch {
	case c.fault != nil:
		*err = c.local(c.fault)
	case errors.Is(cause, errHeap), cause != nil && cause.Error() == sqlite3.NOMEM.Error():
		*err = errHeap
	case outOfBounds && c.ExtEnv != nil && c.overflowed():
		*err = errStack
	default:
		*err = fmt.Errorf("SQLite stopped: %v", p)
	}
}

// local describes an error that is not a result.
func (c *conn) local(err error) error {
	if c.fault != nil {
		err, c.fault = c.fault, nil
	}
	if isDamage(err) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// isDamage leaves out CORRUPT_VTAB, which SQL can cause by letting a full-text
// index fall out of step with its content table.
func isDamage(err error) bool {
	return errors.Is(err, sqlite3.NOTADB) || errors.Is(err, sqlite3.IOERR_DATA) ||
		errors.Is(err, sqlite3.CORRUPT) && !errors.Is(err, sqlite3.CORRUPT_VTAB)
}

// isLocal reports whether SQLite's error says something about this device.
func isLocal(err error) bool {
	var code sqlite3.ErrorCode
	if !errors.As(err, &code) {
		return true
	}
	switch code {
	case sqlite3.IOERR, sqlite3.CANTOPEN, sqlite3.BUSY, sqlite3.PROTOCOL, sqlite3.PERM,
		sqlite3.READONLY, sqlite3.NOLFS, sqlite3.SCHEMA, sqlite3.INTERNAL:
		return true
	}
	return isDamage(err)
}

// judge says what came of a call into SQLite for a user's statement: nil, a
// rejection, or an error that is not a result. It must directly follow the call.
//
// The budget outranks every other rejection, because one replica may be
// interrupted where another runs on and meets something else.
func (c *conn) judge(err error) error {
	c.clearInterrupt()
	switch {
	case c.fault != nil, err != nil && isLocal(err):
		return c.local(err)
	case err != nil && c.ctx.Err() != nil:
		return c.ctx.Err()
	case c.mode == writing && c.spent > c.budget:
		return errBudget
	case c.refused != "":
		return c.refused
	case err == nil:
		return nil
	case errors.Is(err, sqlite3.INTERRUPT), c.impatient:
		return errEarly
	}
	c.constraint = errors.Is(err, sqlite3.CONSTRAINT)
	return reject(c.message())
}
