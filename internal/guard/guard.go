// Package guard runs users' SQL on SQLite so that every replica reaches the
// same result, within bounds.
//
// A [Writer] runs many user transactions in one SQLite transaction, a batch.
// The outcome of each depends only on its body and on the rows before it: not
// on the batching, the CPU, the clock, or what is in a cache. Whatever goes
// wrong is sorted into one of two kinds, never confused: a rejection, which is
// part of the outcome, or a local fault, which is a Go error.
//
// A write's SQL is never rewritten. SQLite is controlled from inside, by its
// authorizer (authorize.go) and through its table of functions (engine.go).
package guard

import (
	"errors"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

var (
	// ErrDamaged is wrapped by errors that mean that the database file is
	// corrupt or is not a database.
	ErrDamaged = errors.New("database file is damaged")

	// ErrBatchLost means that the open SQLite transaction is gone, and perhaps
	// that the connection was replaced. The writer is usable again and out of
	// any transaction. The caller runs the batch again from its start. The
	// transaction that lost it then gets ErrAlone, so that the work before it is
	// committed, and is not redone a second time.
	ErrBatchLost = errors.New("batch was rolled back")

	// ErrAlone means that Run did nothing, because this transaction must be run
	// with RunAlone. The open batch is intact.
	ErrAlone = errors.New("transaction must run alone")
)

// Txn is one user transaction.
type Txn struct {
	// Key is unique to the transaction.
	Key [2]uint64
	// Body gives Statements, Atomic, Time, Seed, Budget and Migrate. A migrate
	// transaction is always atomic.
	Body *pb.Body
	// NoSchema denies DDL and PRAGMA user_version=, for the writer role.
	NoSchema bool
	// More, if set (RunAlone only), yields the statements in place of
	// Body.Statements, part by part, until it returns none; it may read through
	// Own. It is called from part 0 again if the run has to restart. The whole is
	// atomic, and each part has its own step budget. Only one Result is kept,
	// with the total of rows affected. An error names lines[i] of the failing
	// statement.
	More func(part int) (stmts []*pb.Statement, lines []uint64, err error)
}

// Observer is told of the effects of the running transaction, for the digest
// and the change feed.
type Observer interface {
	// Row reports a row change in a user table (FTS5 and R*Tree shadow tables
	// included, flagged by shadow). old and new are encoded rows, without virtual
	// generated columns, valid only during the call; DecodeRow reads them. The
	// rowid is the new one, or for a deletion the old.
	Row(op sqlite3.AuthorizerActionCode, table string, shadow bool, rowid int64, old, new []byte)
	// Schema reports that a statement with this text changed the schema.
	Schema(sql string)
	// Mark returns a point that Undo can go back to, when a statement or the
	// transaction is rolled back.
	Mark() int
	// Undo forgets what was reported after the mark.
	Undo(mark int)
}

// Options says which file to open, and how.
type Options struct {
	Path string
	// VFS, if set, names the VFS to use (the tentative view's overlay), and the
	// journal mode is left to the caller. Otherwise the file is opened in WAL
	// mode with synchronous=NORMAL.
	VFS string
	// Setup, if set, runs unguarded on each new connection, before anything else
	// reads the file.
	Setup func(*sqlite3.Conn) error
	// Observer may be nil.
	Observer Observer
}

// unobserved stands in for a nil Observer.
type unobserved struct{}

func (unobserved) Row(sqlite3.AuthorizerActionCode, string, bool, int64, []byte, []byte) {}
func (unobserved) Schema(string)                                                         {}
func (unobserved) Mark() int                                                             { return 0 }
func (unobserved) Undo(int)                                                              {}
