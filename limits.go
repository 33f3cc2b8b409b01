package canvass

import "time"

// Limits. Passing one is refused at once with an error that wraps ErrLimit.
const (
	// MaxTxnBytes bounds one transaction's SQL and arguments together.
	MaxTxnBytes = 20 << 20
	// MaxStatements bounds the statements of one Write or Read.
	MaxStatements = 100_000
	// MaxKeyBytes bounds Write.Key.
	MaxKeyBytes = 256
	// MaxPriority is the most urgent priority. Zero is the least.
	MaxPriority = 9
	// MaxPendingTxns and MaxPendingBytes bound the undecided work that a node
	// may hold and still take a write of its own.
	MaxPendingTxns  = 1_000_000
	MaxPendingBytes = 256 << 20
	// MaxListeners bounds the open Watch, Changes and Follow loops of a cluster.
	MaxListeners = 1024
	// MaxPage bounds the transactions that one Txns call returns.
	MaxPage = 1000
	// MaxHistoryBytes bounds Config.HistoryBytes. History is kept in memory.
	MaxHistoryBytes = 512 << 20
	// MaxClusters bounds the clusters of one node.
	MaxClusters = 256
	// MaxQueryTime bounds a read, whatever its context allows.
	MaxQueryTime = time.Minute
)

// Defaults.
const (
	// DefaultHistoryBytes is the default of Config.HistoryBytes.
	DefaultHistoryBytes = 16 << 20
	// DefaultInvitationTTL is the default of InviteOptions.TTL.
	DefaultInvitationTTL = 24 * time.Hour
	// DefaultLockTTL is the default of LockRequest.TTL.
	DefaultLockTTL = 30 * time.Second
)
