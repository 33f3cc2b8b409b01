package guard

import (
	"errors"

	"github.com/ncruces/go-sqlite3"
)

var errClosed = errors.New("database is closed")

// handle owns a connection, and replaces it when it breaks or grows large.
type handle struct {
	options  Options
	readOnly bool
	closed   bool
	c        *conn // nil until it is next needed
}

// ready makes sure that there is a working connection.
func (h *handle) ready() error {
	if h.c != nil && !h.c.broken {
		return nil
	}
	return h.reopen(usualHeap)
}

func (h *handle) reopen(heap int64) (err error) {
	if h.closed {
		return errClosed
	}
	h.drop()
	h.c, err = openConn(h.options, h.readOnly, heap)
	return err
}

// drop closes the connection, which rolls back whatever is open on it.
func (h *handle) drop() {
	if h.c != nil {
		_ = h.c.close() // nothing that was committed depends on it
		h.c = nil
	}
}

// tidy drops a connection that is broken, or is large and not in use.
func (h *handle) tidy() {
	if h.c != nil && (h.c.broken || h.c.bloated(h.readOnly) && h.c.sqlite.GetAutocommit()) {
		h.drop()
	}
}

func (h *handle) own(sql string, row func(*sqlite3.Stmt) error, args []any) (err error) {
	if err := h.ready(); err != nil {
		return err
	}
	c := h.c
	defer c.rescue(&err)
	if err := c.exec(sql, row, args...); err != nil {
		return c.local(err)
	}
	return nil
}

// Conn is the current connection, for checkpoints, backups and file controls.
// It is valid until the next call of another method, and is nil if the database
// cannot be opened.
func (h *handle) Conn() *sqlite3.Conn {
	if h.ready() != nil {
		return nil
	}
	return h.c.sqlite
}

// Close closes the connection.
func (h *handle) Close() error {
	c := h.c
	h.c, h.closed = nil, true
	if c == nil {
		return nil
	}
	return c.close()
}
