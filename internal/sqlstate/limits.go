package sqlstate

// MaxKey is the most bytes that an id key may have.
const MaxKey = 1024

// MaxRecords is the most records that one call of Records returns.
const MaxRecords = 10_000

// limits holds the bounds that tests shrink.
type limits struct {
	// These decide outcomes, so they belong to the engine version. A weight is
	// a size in bytes that is the same on every replica.
	recentWeight uint64 // of the unbroken history
	failedWeight uint64 // of rejected and partial records
	pruneWeight  uint64 // of new records between two prunings
	tombstones   uint64 // failures remembered after their records have gone
	keys         uint64
	keyWeight    uint64
	keyOutcome   int // bytes of an outcome that are stored with its key
	body         int // bytes of a body that are recorded
	outcome      int // bytes of an outcome that are recorded
	imports      int64
	importBytes  int64  // of all staged parts
	importIdle   uint64 // transactions after its last part that an import is dropped

	// These are each node's own affair.
	batch      uint64 // transactions after which the next end of a round commits
	holdRoom   uint64 // free bytes on the disk below which no batch is held
	chunk      int    // bytes at which a chunk takes no more records
	feedBytes  int
	digests    int
	walFrames  int // between checkpoints
	viewMemory int // pages
}

func defaultLimits() limits {
	return limits{
		recentWeight: 32 << 20,
		failedWeight: 64 << 20,
		pruneWeight:  128 << 10,
		tombstones:   1_000_000,
		keys:         1_000_000,
		keyWeight:    256 << 20,
		keyOutcome:   16 << 10,
		body:         1 << 20,
		outcome:      2 << 20,
		imports:      64,
		importBytes:  8 << 30,
		importIdle:   1_000_000,

		batch:      1 << 16,
		holdRoom:   256 << 20,
		chunk:      32 << 10,
		feedBytes:  8 << 20,
		digests:    4096,
		walFrames:  4096,
		viewMemory: 4096,
	}
}
