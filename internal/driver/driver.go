// Package driver runs one cluster's replica against real clocks, disks and
// links. Events go into the replica under a lock, from whichever goroutine has
// them. One goroutine flushes: it writes to the journal all that has gathered,
// and only then sends. Another applies the decided rounds to the database, and a
// third prunes the history.
package driver

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/canvassdb/canvass/internal/journal"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// ErrClosed is returned once Close has begun.
var ErrClosed = errors.New("node is closed")

// Config is what Open needs.
type Config struct {
	Self         uint32
	Journal      string
	Database     string
	HistoryBytes int64
	// MaxPendingTxns and MaxPendingBytes bound what may be undecided when Submit is called.
	MaxPendingTxns  int
	MaxPendingBytes int64
	Logger          *slog.Logger
	// Changed is called, with no lock held, after the roster, the members in
	// reach, the light server or a halt may have changed. It must not block.
	Changed func()
}

// Link is the way to a linked member.
type Link interface {
	Send(*pb.Sync)
	RTT() time.Duration
}

// Driver is one running cluster. It is safe for concurrent use.
type Driver struct {
	cfg   Config
	start time.Time
	state *sqlstate.Store
	// journal belongs to the flushing goroutine.
	journal *journal.Journal

	mu      sync.Mutex
	replica *replica.Replica
	links   map[uint32]Link
	writes  writes
	health  health
	stats   Stats
	// durable is the last round whose decision is on disk.
	durable uint64

	// applying is held while the database changes.
	applying sync.Mutex
	// installFailed, which applying guards, is set until the database is open again.
	installFailed bool
	tending       tending

	// Signals are for those who wait on the cluster.
	Signals Signals

	gathering gathering

	flushWanted, applyWanted chan struct{}
	ctx                      context.Context
	stop                     context.CancelFunc
	running                  sync.WaitGroup
}

// Signals fire when something may have changed.
type Signals struct {
	// Flushed fires after each flush, and Held after one that stored transactions.
	Flushed, Held Signal
	// Applied fires after rounds or a snapshot went into the database; Wrote if
	// users' rows may have changed, and Locks if the named locks or the light server may have.
	Applied, Wrote, Locks Signal
	// Ailing fires when Need may have something to say.
	Ailing Signal
}

// Open starts a cluster from its files. It returns once the database has all
// the rounds that the journal has, so that reads never go back after a restart.
func Open(ctx context.Context, cfg Config) (*Driver, error) {
	d := &Driver{
		cfg: cfg, start: time.Now(), links: map[uint32]Link{},
		flushWanted: make(chan struct{}, 1), applyWanted: make(chan struct{}, 1),
	}
	d.tending.wanted, d.tending.urgent = make(chan struct{}, 1), make(chan struct{}, 1)
	d.gathering.timer = time.NewTimer(gatherFor)
	var err error
	if d.journal, d.replica, err = d.load(); err != nil {
		return nil, err
	}
	if d.state, err = sqlstate.Open(cfg.Database); err != nil {
		return nil, errors.Join(err, d.journal.Close())
	}
	d.durable = d.replica.Decided()
	d.finishInstall()
	for d.applyNext(ctx) {
	}
	if err := ctx.Err(); err != nil {
		return nil, errors.Join(err, d.state.Close(), d.journal.Close())
	}
	d.stats = Stats{}
	d.noteApplied()
	d.ctx, d.stop = context.WithCancel(context.Background())
	d.flush()
	d.running.Go(d.flushLoop)
	d.running.Go(d.applyLoop)
	d.running.Go(d.tendLoop)
	return d, nil
}

func (d *Driver) load() (*journal.Journal, *replica.Replica, error) {
	j, batches, err := journal.Open(d.cfg.Journal)
	if err != nil {
		return nil, nil, err
	}
	r, err := replica.Restore(replica.Config{
		Self: d.cfg.Self, HistoryBytes: d.cfg.HistoryBytes, Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}, d.now(), batches)
	if err != nil {
		return nil, nil, errors.Join(journal.ErrDamaged, err, j.Close())
	}
	return j, r, nil
}

func (d *Driver) now() replica.Time {
	now := time.Now()
	return replica.Time{Mono: now.Sub(d.start), Wall: now.UnixMilli()}
}

// Close stores what was submitted, and stops.
func (d *Driver) Close() error {
	d.mu.Lock()
	d.health.closed = true
	d.mu.Unlock()
	d.stop()
	d.running.Wait()

	d.applying.Lock()
	d.state.Release()
	d.applying.Unlock()
	// An Install may still be running, and takes pruning before applying.
	d.prune(true)
	d.applying.Lock()
	defer d.applying.Unlock()
	d.flush()
	d.mu.Lock()
	d.writes.abandon(0, ErrClosed)
	d.mu.Unlock()
	d.Signals.Flushed.Fire()
	err := d.state.Close()
	if d.journal != nil {
		err = errors.Join(err, d.journal.Close())
	}
	return err
}

// Context ends when Close begins.
func (d *Driver) Context() context.Context { return d.ctx }

// State is the database, for reading.
func (d *Driver) State() *sqlstate.Store { return d.state }

// Inspect lets f look at the replica. It holds up the cluster, so f must be quick.
func (d *Driver) Inspect(f func(*replica.Replica)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.replica.Advance(d.now())
	f(d.replica)
}

// Update lets f change the replica, and has the result flushed.
func (d *Driver) Update(f func(*replica.Replica)) {
	d.Inspect(f)
	wake(d.flushWanted)
}

// LinkUp opens a link to a member whose identity has been checked.
func (d *Driver) LinkUp(member uint32, link Link) {
	d.Update(func(r *replica.Replica) {
		d.links[member] = link
		r.LinkUp(member)
	})
}

// LinkDown closes it, unless another has taken its place.
func (d *Driver) LinkDown(member uint32, link Link) {
	d.Update(func(r *replica.Replica) {
		if d.links[member] == link {
			delete(d.links, member)
			r.LinkDown(member)
		}
	})
}

// Receive takes a message from a linked member.
func (d *Driver) Receive(from uint32, m *pb.Sync) error {
	msg, err := replica.Check(m)
	if err != nil {
		return err
	}
	var awaited bool
	d.Inspect(func(r *replica.Replica) {
		// Others wait for a vote on a new agent, and for the next agent.
		awaited = len(m.Ballots.GetAgents()) > 0 || r.DispatchesFirst() && m.Ballots != nil
		// Dropping is safe: the protocol takes it for a loss, and asks again. It keeps
		// memory bounded while the disk is full, or the database cannot keep up.
		swamped := len(m.Txns) > 0 && r.HistoryBytes() > d.cfg.HistoryBytes+2*d.cfg.MaxPendingBytes
		if d.health.journal == nil && !swamped {
			r.Receive(from, msg)
		}
	})
	if awaited {
		wake(d.flushWanted)
	} else {
		d.flushSoon()
	}
	return nil
}

func wake(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
