package sqlstate

import (
	"errors"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/pb"
)

// Errors that callers tell apart with errors.Is.
var (
	// ErrDamaged means that a database or snapshot file is corrupt.
	ErrDamaged = guard.ErrDamaged
	// ErrFormat means that a file is some other SQLite database, or one of a newer release.
	ErrFormat = errors.New("not a database that this release can use")
	// ErrEngine means that a round needs a newer SQL engine than this build has.
	ErrEngine = errors.New("this release lacks the cluster's SQL engine version")
	// ErrNotFound means that a transaction has not been applied.
	ErrNotFound = errors.New("not applied yet")
	// ErrForgotten means that what was asked for is no longer kept.
	ErrForgotten = errors.New("no longer kept")
	// ErrStale means that a view must be closed, and another opened.
	ErrStale = errors.New("the tentative view is out of date")
	// ErrClosed means that the store is closed.
	ErrClosed = errors.New("the database is closed")
)

// Engine is the newest SQL engine version that this build can apply.
const Engine = 1

// ID names a transaction.
type ID struct {
	Lane uint32
	Seq  uint64
}

// Entry is one transaction in its place in the order.
type Entry struct {
	ID
	Hash     [16]byte
	Priority uint8
	// Body is an encoded pb.Body, never modified. It is empty for a barrier.
	Body []byte
	// Role is the origin's role: a writer cannot change the schema, and a reader
	// cannot run statements or take locks (barriers and EXPIRE are open to all).
	Role pb.Role
	// Refusal, if set, is why the protocol core has rejected it already.
	Refusal string
	// Note describes a roster change in words. The core has carried it out; it is kept for listings.
	Note string
	// Duty marks a light server's act on the roster, which is not listed if it is rejected.
	Duty bool
}

// Round is one decided round.
type Round struct {
	Number uint64
	// Time is the round's wall time in Unix milliseconds.
	Time int64
	// Engine is the engine version in force. Apply fails, as a local fault, on a newer one than this build has.
	Engine  uint32
	Entries []Entry
	// Decision is kept to be shown. Its route and votes differ between nodes, so nothing replicated may depend on it.
	Decision *pb.Decision
}

// Position is how far the database has been applied.
type Position struct {
	Round  uint64
	Index  uint64 // of the round's last transaction
	Digest []byte // 16 bytes
}

// Record is a decided transaction.
type Record struct {
	ID
	Hash     [16]byte
	Priority uint8
	Round    uint64
	// Index is its place in the whole log, from 1, the same on every replica. It is the cursor for listings.
	Index uint64
	Body  *pb.Body
	// Trimmed is set if the body's statements (of a STAGE part or a huge body),
	// or the rows of a huge outcome, were cut short.
	Trimmed  bool
	Note     string
	Outcome  *pb.Outcome
	Decision *pb.Decision
}

// Applied is what one Apply call did.
type Applied struct {
	Position
	// Outcomes has one outcome for each entry of each round, in order.
	Outcomes []*pb.Outcome
	// FirstIndex is the Index of the first of them.
	FirstIndex uint64
	// Wrote is whether any user table or the schema may have changed.
	Wrote bool
	// LocksChanged is whether Locks would now answer differently.
	LocksChanged bool
}

// Lock is a request for named locks, granted if it has a token.
type Lock struct {
	Request  ID
	Owner    string
	Items    []string
	Priority uint8
	TTLMs    int64
	Token    uint64
	Renewal  uint64
}

// Change is one committed row change.
type Change struct {
	Txn   ID
	Table string
	Op    string // "insert", "update", "delete", or "schema" with no row
	RowID int64
	// Columns is nil if the same transaction went on to drop or reshape the table.
	Columns []string
	Old     []*pb.Value
	New     []*pb.Value
	// SQL is the statement behind a "schema" change.
	SQL string
}

// RoundChanges is the row changes of one round.
type RoundChanges struct {
	Round   uint64
	Changes []Change
}

// Filter selects records for Records.
type Filter struct {
	After  uint64           // only Index > After
	Before uint64           // only Index < Before; 0 is no bound
	State  pb.Outcome_State // PENDING is any
	Lane   uint32           // 0 is any
	Newest bool             // newest first
	Limit  int              // 0, or more than MaxRecords, is MaxRecords
}
