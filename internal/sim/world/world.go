// Package world runs production replicas on a simulated network, disks and
// clocks. A run depends on nothing but its seed, and is checked as it goes:
// see ledger.go. In place of SQL, each member hashes the order of its commits.
package world

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/replica"
)

// Config describes a world. The durations may be zero.
type Config struct {
	Seed uint64
	// Members start on the roster, numbered from 1, and the first Voters of them vote.
	Members, Voters int
	// FixedVoters keeps the light server from changing who votes.
	FixedVoters bool
	// Latency is one way. Up to Jitter is added to each message.
	Latency, Jitter time.Duration
	// Bandwidth is the bytes a second that a member can send, over all its links. Zero is no limit.
	Bandwidth int64
	// Sync is how long a journal write takes.
	Sync time.Duration
	// CheckpointRounds is how often the applied state is made durable and history pruned. Zero is never.
	CheckpointRounds uint64
	// HistoryBytes and OnePerAgent are those of replica.Config.
	HistoryBytes int64
	OnePerAgent  bool
	// Log, if set, gets a line for each event.
	Log io.Writer
}

// Stats counts what has happened, over all members.
type Stats struct {
	Messages, Writes, Flushes int
	// Crossings is the transactions sent over links.
	Crossings             int
	Snapshots, Starts     int
	Files, DroppedBatches int
}

// World is some members, and all that lies between them.
type World struct {
	Config
	// Weather and Flaw may be changed at any time.
	Weather Weather
	Flaw    Flaw
	// Rand is the one source of chance.
	Rand *rand.Rand
	// Nodes is every folder there has been. Member n is Nodes[n-1] until one is copied.
	Nodes []*Node
	Stats Stats
	// OnRound, if set, sees each round when it is first applied anywhere.
	OnRound func(*replica.Round)

	now    time.Duration
	queue  queue
	ledger ledger
	parsed map[*byte]*lane.Txn
	keys   uint64
	err    error
}

// epoch is the true wall time at the start, in Unix milliseconds.
const epoch = 1_700_000_000_000

// New returns a world whose members are running, and have no links.
func New(c Config) *World {
	w := &World{Config: c, Rand: rand.New(rand.NewPCG(c.Seed, 0)), parsed: map[*byte]*lane.Txn{}}
	w.found()
	return w
}

// Now returns the simulated time.
func (w *World) Now() time.Duration { return w.now }

// Node returns a member's original folder.
func (w *World) Node(member int) *Node { return w.Nodes[member-1] }

// Err returns the first violation. Time stands still after one.
func (w *World) Err() error { return w.err }

// Violate records that a guarantee was broken.
func (w *World) Violate(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf("at %v: %w", w.now, fmt.Errorf(format, args...))
	}
}

// Logf adds a line to the log.
func (w *World) Logf(format string, args ...any) {
	if w.Log != nil {
		fmt.Fprintf(w.Log, "%12.3f ms  %s\n", float64(w.now)/float64(time.Millisecond), fmt.Sprintf(format, args...))
	}
}

// After runs f later.
func (w *World) After(d time.Duration, f func()) { w.queue.push(w.now+d, f) }

// Run lets time pass.
func (w *World) Run(d time.Duration) { w.RunUntil(d, func() bool { return false }) }

// RunUntil lets time pass until done, and reports whether that came within the limit.
func (w *World) RunUntil(limit time.Duration, done func() bool) bool {
	// Far more than any honest burst; without it a livelock would hang the run.
	const maxAtOneInstant = 1_000_000
	end, burst := w.now+limit, 0
	for w.err == nil {
		if done() {
			return true
		}
		if len(w.queue.events) == 0 || w.queue.events[0].at > end {
			w.now = end
			break
		}
		e := w.queue.pop()
		if e.at > w.now {
			w.now, burst = e.at, 0
		}
		if burst++; burst > maxAtOneInstant {
			w.Violate("events follow each other without end, and no time passes")
		}
		e.run()
	}
	return false
}

// Chance is true with probability p.
func (w *World) Chance(p float64) bool { return p > 0 && w.Rand.Float64() < p }

// UpTo draws a duration below d, or zero.
func (w *World) UpTo(d time.Duration) time.Duration {
	if d <= 0 {
		return 0
	}
	return time.Duration(w.Rand.Int64N(int64(d)))
}
