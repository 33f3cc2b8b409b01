package world

import (
	"math/rand/v2"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

// Node is one member's folder and, while it is up, the driver of its replica.
type Node struct {
	Number uint32
	// Skew is how far its wall clock is ahead.
	Skew time.Duration
	// DiskFull makes its writes fail.
	DiskFull bool

	w      *World
	folder folder
	links  []*Link
	// radioFree is when it has sent all that it has queued.
	radioFree time.Duration
	// undecided is the acknowledged writes whose outcome it has not applied.
	undecided []*Write
	// copied excuses it from what only an honest folder guarantees.
	copied bool
	*process
}

// process is what a crash wipes out.
type process struct {
	replica *replica.Replica
	started time.Duration
	state   state
	// busy is set from when a Flush is scheduled until it is carried out, and
	// dirty when there has been input since it began.
	busy, dirty bool
	writing     *pb.Batch
	// submitted and afterFlush wait for the next Flush to be carried out.
	submitted  []*Write
	afterFlush []func()
	// alarm is the earliest timer event in the queue, if set.
	alarm    time.Duration
	alarmSet bool
	fetching bool
}

// Write is a submitted transaction.
type Write struct {
	*lane.Txn
	// Stored is set once it is acknowledged, and Known once its origin has the outcome.
	Stored, Known bool
	// Submitted and KnownAt are simulated times.
	Submitted, KnownAt time.Duration
	// Round, Place (in the whole order, from 1) and Refusal are set once any member has applied it.
	Round   uint64
	Place   int
	Refusal string
	// Then, if set, runs when Known is set.
	Then func()
}

// Up reports whether the node is running.
func (n *Node) Up() bool { return n.process != nil }

// Active reports whether it is running, and has not stopped itself.
func (n *Node) Active() bool { return n.Up() && n.replica.Halted() == nil }

// Replica returns the running replica, to be looked at.
func (n *Node) Replica() *replica.Replica { return n.replica }

// Applied returns the last round that it has applied.
func (n *Node) Applied() uint64 { return n.state.round }

// Undecided counts its acknowledged writes whose outcome it does not know.
func (n *Node) Undecided() int { return len(n.undecided) }

// Idle reports whether it has nothing left to write or send.
func (n *Node) Idle() bool { return !n.Up() || !n.busy }

func (n *Node) time() replica.Time {
	return replica.Time{Mono: n.w.now - n.started, Wall: epoch + (n.w.now + n.Skew).Milliseconds()}
}

// after runs f later, unless the process has ended by then.
func (n *Node) after(d time.Duration, f func()) {
	p := n.process
	n.w.After(d, func() {
		if n.process == p {
			f()
		}
	})
}

// Start runs the node from its folder, and opens its links.
func (n *Node) Start() {
	if n.Up() {
		return
	}
	n.w.Logf("%d starts", n.Number)
	n.restore(n.folder.state)
	for _, l := range n.links {
		l.open()
	}
}

func (n *Node) restore(applied state) {
	w := n.w
	w.Stats.Starts++
	n.process = &process{started: w.now, state: applied}
	cfg := replica.Config{
		Self: n.Number, Rand: rand.New(rand.NewPCG(w.Rand.Uint64(), 0)),
		HistoryBytes: w.HistoryBytes, OnePerAgent: w.OnePerAgent,
	}
	var err error
	if n.replica, err = replica.Restore(cfg, n.time(), n.folder.journal); err != nil {
		panic(err) // Nothing can go on without a replica.
	}
	n.checkKept()
	if n.input(); applied.round > n.replica.Decided() {
		n.finishInstall(n.folder.base)
	}
}

// Crash cuts the power: a write in progress may or may not be on disk, and the
// applied state goes back to its last checkpoint. Peers notice after a while.
func (n *Node) Crash(unnoticed time.Duration) {
	if !n.Up() {
		return
	}
	n.w.Logf("%d crashes", n.Number)
	if n.writing != nil && n.w.Chance(0.5) {
		n.store(n.writing)
	}
	if last := len(n.folder.journal) - 1; n.w.Flaw == DiskForgets && n.folder.journal[last].Base == nil {
		n.folder.journal = n.folder.journal[:last]
	}
	n.process = nil
	for _, l := range n.links {
		l.close(unnoticed)
	}
}

// input returns the replica, ready for an event, and sees that a Flush follows.
func (n *Node) input() *replica.Replica {
	n.replica.Advance(n.time())
	n.dirty = true
	if !n.busy {
		n.busy = true
		n.after(0, n.flush)
	}
	return n.replica
}

// Submit appends to the node's lane. It returns nil if the node is not active.
func (n *Node) Submit(d lane.Draft) *Write {
	if !n.Active() {
		return nil
	}
	t, err := n.input().Submit(d)
	if err != nil {
		n.w.Violate("member %d refused a write: %w", n.Number, err)
		return nil
	}
	if n.w.Log != nil {
		n.w.Logf("%d submits %s %s", n.Number, t.ID, t.Roster.GetKind())
	}
	write := &Write{Txn: t, Submitted: n.w.now}
	n.submitted = append(n.submitted, write)
	return write
}

// flushed is a Flush, and what waits for its write.
type flushed struct {
	replica.Effects
	roster    *roster.Roster
	submitted []*Write
	then      []func()
}

func (n *Node) flush() {
	w := n.w
	w.Stats.Flushes++
	n.replica.Advance(n.time())
	f := flushed{n.replica.Flush(), n.replica.Roster(), n.submitted, n.afterFlush}
	n.dirty, n.submitted, n.afterFlush = false, nil, nil
	n.checkHalt()
	if f.Write == nil {
		n.carryOut(f)
		return
	}
	if w.Flaw == SendsEarly {
		n.send(f.Sends)
	}
	n.writing = f.Write
	n.after(w.Sync+w.UpTo(w.Weather.SlowDisk), func() {
		n.writing = nil
		if n.DiskFull {
			n.failWrite()
			return
		}
		w.Stats.Writes++
		n.store(f.Write)
		n.carryOut(f)
	})
}

// failWrite goes back to the journal, on the links that are still open.
func (n *Node) failWrite() {
	const pause = 50 * time.Millisecond
	n.w.Logf("%d cannot write", n.Number)
	n.after(pause, func() {
		n.restore(n.state)
		for _, l := range n.links {
			if l.opened {
				l.greet(n)
			}
		}
	})
}

// carryOut does what had to wait for the disk.
func (n *Node) carryOut(f flushed) {
	n.send(f.Sends)
	for _, write := range f.submitted {
		write.Stored = true
		n.undecided = append(n.undecided, write)
		n.w.ledger.promise(n, write)
	}
	n.apply(f.Decided)
	for _, d := range f.Digests {
		n.w.checkDigest(d)
	}
	for _, then := range f.then {
		then()
	}
	n.dismissRemoved(f.roster)
	n.fetchSnapshot()
	if n.dirty {
		n.after(0, n.flush)
		return
	}
	n.busy = false
	n.setAlarm()
}

// setAlarm keeps one event in the queue for the replica's deadline.
func (n *Node) setAlarm() {
	at, ok := n.replica.Deadline()
	if at = max(at+n.started, n.w.now); !ok || n.alarmSet && n.alarm <= at {
		return
	}
	n.alarm, n.alarmSet = at, true
	n.after(at-n.w.now, func() {
		if n.alarm != at || !n.alarmSet {
			return
		}
		n.alarmSet = false
		if due, ok := n.replica.Deadline(); ok && due+n.started <= at {
			n.input()
		} else {
			n.setAlarm()
		}
	})
}
