package canvass

import "time"

// Statement is SQL with its arguments. The SQL may hold several statements,
// which use up the positional arguments in order; the last gives the result.
//
// An argument is nil, a bool, an integer, a float, a string, a []byte, a
// time.Time (stored as UTC text), a driver.Valuer, or a sql.NamedArg of one.
type Statement struct {
	SQL  string
	Args []any
}

// Stmt makes a Statement.
func Stmt(sql string, args ...any) Statement { return Statement{SQL: sql, Args: args} }

// Write is one transaction to be stored.
type Write struct {
	Statements []Statement
	// Separate lets each statement stand or fall alone. Otherwise they are atomic.
	Separate bool
	// Priority, from 0 to MaxPriority, lets it overtake concurrent work.
	Priority int
	// Key makes a resend safe: under one key, at any member, the write runs once.
	Key string
	// Requires is the ID of a transaction that this node holds. The write is
	// rejected unless that one committed.
	Requires string
	// Expires rejects the write if it is decided more than this long from now.
	Expires time.Duration
	// Lock is a fencing token. The write is rejected unless it is still held.
	Lock uint64
	// Force stores the write even if it fails on the tentative view.
	Force bool
	// Migrate turns foreign key actions off and checks the keys at the end.
	Migrate bool
}

// SQL makes a Write of one statement.
func SQL(sql string, args ...any) Write { return Write{Statements: []Statement{Stmt(sql, args...)}} }

// Result is what one Statement gave. Values are nil, int64, float64, string or []byte.
type Result struct {
	// Columns is nil for a statement that returns no rows by its nature.
	Columns      []string
	Types        []string
	Values       [][]any
	RowsAffected int64
	// LastInsertID is left zero in tentative results, since it may change.
	LastInsertID int64
	Error        string
}

// State is how a transaction stands.
type State string

// A transaction is Pending until it is decided, and then never changes.
const (
	Pending   State = "pending"
	Committed State = "committed"
	Rejected  State = "rejected"
	// Partial means that some statements of a Separate write failed.
	Partial State = "partial"
)

// Txn is a transaction as this node knows it.
type Txn struct {
	// ID is the origin's member number and its own count, as in "3-17".
	ID string
	// Was is the ID that it was asked for by, if this node has since rejoined and
	// resubmitted it under a new one.
	Was   string
	State State
	// Round is the round that decided it, or zero.
	Round  uint64
	Origin string
	// Time is the origin's clock when it was written: its SQL's 'now'.
	Time     time.Time
	Priority int
	Key      string
	// Statements is left out of the answers to writes.
	Statements []Statement
	// Note describes a transaction that is not SQL, such as an admission.
	Note string
	// Results are final once the transaction is decided. In the answer to a write
	// that is Pending they are tentative: a hope, not a fact.
	Results []Result
	Error   string
	// Changed, at the origin of a write that had tentative results, is whether
	// row counts or returned values turned out otherwise.
	Changed *bool
	// Repeats is the ID of the earlier transaction with the same Key, which ran
	// in place of this one and whose outcome this is.
	Repeats string
	// Decision is how its round was won. Txn and Wait give it.
	Decision *Decision
	// Cursor is a decided transaction's place in the log, the same on every member.
	Cursor uint64
}

// Decision is how a round was won, as this node learned it.
type Decision struct {
	Agent  string `json:"agent"`
	Home   string `json:"home"`
	Ballot int    `json:"ballot"`
	// WonBy is "majority", "count" or "tie"; or "acks" if the votes were not seen.
	WonBy string `json:"won_by"`
	// Route names the members that the agent is known to have reached, in order.
	Route []string `json:"route"`
	// Tally maps each agent to the voters known to have voted for it.
	Tally map[string][]string `json:"tally"`
}

// TxnFilter selects transactions. Decided ones are listed in log order, and
// pending ones follow in the order in which they would commit now.
type TxnFilter struct {
	// State keeps only that state, if set.
	State State
	// Origin keeps only that member's, if set.
	Origin string
	// Newest reverses the order.
	Newest bool
	// Page continues a listing: it is an earlier TxnPage.Next.
	Page string
	// Limit is at most MaxPage. The default is 100.
	Limit int
}

// TxnPage is one page of a listing.
type TxnPage struct {
	Txns []*Txn
	// Next is the Page of the rest, or empty at the end.
	Next string
}

// Level is how fresh a read must be.
type Level string

const (
	// Local reads this node's committed state. It works offline, and is the default.
	Local Level = "none"
	// Tentative adds the pending transactions that this node holds.
	Tentative Level = "tentative"
	// Linearizable sees every write committed anywhere before it began. It needs a majority.
	Linearizable Level = "linearizable"
)

// RoundChanges is the committed row changes of one round.
type RoundChanges struct {
	Round   uint64
	Changes []Change
}

// Change is one committed change to a row, or to the schema.
type Change struct {
	Txn   string
	Table string
	// Op is "insert", "update", "delete" or "schema".
	Op      string
	RowID   int64
	Columns []string
	Old     []any
	New     []any
}
