package guard

import "math/bits"

// These limits and the prices in cost.go and registers.go decide outcomes. A
// change to one is a change of engine version.
const (
	// DefaultBudget is the steps allowed to a transaction that names no budget.
	DefaultBudget = 150_000_000
	// MaxHeap is the memory that SQLite may use for one transaction or query.
	MaxHeap = 256 << 20
	// MaxValue is the size of the largest string, blob, row or SQL statement.
	MaxValue = 64 << 20
	// MaxWriteResult is the size of the rows that one transaction may return.
	MaxWriteResult = 8 << 20
	// MaxQueryResult is the size of the rows that one call of Query may return.
	MaxQueryResult = 64 << 20

	// valueOverhead is what each value adds to the size of a result, so that the
	// number of rows is bounded too.
	valueOverhead = 32
	// maxMessage is the length at which an error message is cut.
	maxMessage = 4 << 10

	// These three keep a schema loadable within SQLite's 64 KiB stack.
	maxExprDepth    = 100
	maxTriggerDepth = 16
	maxCompound     = 50

	// writerCacheKiB is the writer's page cache. It also sets where a sort spills
	// to disk, which has a price.
	writerCacheKiB = 32 << 10
)

// These limits change speed and memory, never an outcome.
const (
	// usualHeap is the heap of a connection in everyday use: half of MaxHeap, or
	// a quarter where address space is scarce. What fits in it, whatever is cached,
	// fits in MaxHeap on a fresh connection.
	usualHeap = MaxHeap / (2 + 2*(64-bits.UintSize)/32)
	// idleHeap is the size past which a connection is replaced after use, since a
	// heap never shrinks. A writer may keep its page cache on top until it rests.
	idleHeap    = 16 << 20
	restingHeap = 2 << 20

	readerCacheKiB = 1024
	maxCached      = 128
	maxCachedSQL   = 4 << 10
	maxLessons     = 1024
)
