package world

import (
	"time"

	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

// snapshot is a node's applied state, with the protocol's part of it.
type snapshot struct {
	state state
	base  *pb.Base
}

// snapshot fails while the state is ahead of the journal.
func (n *Node) snapshot() (*snapshot, bool) {
	base, err := n.replica.BaseAt(n.state.round)
	return &snapshot{n.state, base}, err == nil
}

// fetchSnapshot gets one over a link, if the replica asks for it. A transfer
// that fails is tried again.
func (n *Node) fetchSnapshot() {
	const transfer = 100 * time.Millisecond
	if n.fetching {
		return
	}
	source := n.replica.SnapshotSource()
	if source == 0 {
		return
	}
	n.fetching = true
	n.after(transfer+2*n.w.Latency, func() {
		done := func() {
			n.fetching = false
			n.input()
		}
		if l := n.link(source); l != nil && l.opened && l.Deaf == [2]bool{} {
			if s, ok := l.far(n).snapshot(); ok {
				n.install(s, done)
				return
			}
		}
		done()
	})
}

// install puts the state on disk first, so a crash may leave it ahead of the journal.
func (n *Node) install(s *snapshot, then func()) {
	if s == nil || n.DiskFull || len(s.base.Roster.Members) < int(n.Number) {
		then()
		return
	}
	if s.state.round > n.state.round {
		n.w.Logf("%d takes a snapshot of round %d", n.Number, s.state.round)
		n.w.Stats.Snapshots++
		n.state, n.folder.base = s.state, s.base
	}
	n.folder.state = n.state
	n.after(n.w.Sync+n.w.UpTo(n.w.Weather.SlowDisk), func() {
		n.finishInstall(s.base)
		then()
	})
}

func (n *Node) finishInstall(base *pb.Base) {
	if err := n.input().Install(base); err != nil {
		n.w.Violate("member %d refused a snapshot: %w", n.Number, err)
	}
}

// File is one side of a meeting, to be carried.
type File struct {
	from     uint32
	snapshot *snapshot
	messages []*pb.Sync
}

// CarryOut makes a file for a member or, with 0, for all. It hands it over once
// all that it says is on disk, and never if the node crashes first.
func (n *Node) CarryOut(member uint32, handOver func(*File)) {
	if !n.Up() {
		return
	}
	r, f := n.input(), &File{from: n.Number}
	after := r.LeastSeen(member)
	if after < r.Floor() {
		var ok bool
		if f.snapshot, ok = n.snapshot(); ok {
			after = f.snapshot.state.round
		} else {
			f.snapshot, after = nil, r.Floor()
		}
	}
	f.messages = r.Export(after)
	n.afterFlush = append(n.afterFlush, func() { handOver(f) })
}

// CarryIn takes in a file, unless its sender is known to be removed.
func (n *Node) CarryIn(f *File) {
	if !n.Active() || f.from == n.Number || n.replica.Roster().Member(f.from).GetRemoved() {
		return
	}
	n.w.Logf("%d takes in a file from %d", n.Number, f.from)
	n.w.Stats.Files++
	n.install(f.snapshot, func() {
		msgs := make([]*replica.Message, len(f.messages))
		for i, m := range f.messages {
			msgs[i] = n.w.check(m)
		}
		n.input().Import(f.from, msgs)
	})
}

// Carry takes a file from one node to another, and lets a second pass.
func (w *World) Carry(from, to *Node) {
	from.CarryOut(to.Number, to.CarryIn)
	w.Run(time.Second)
}

// welcome starts the members whose admission a node is the first to apply.
func (w *World) welcome(sponsor *Node) {
	for len(w.ledger.admitted) > 0 && w.ledger.admitted[0].Since <= sponsor.state.round {
		s, ok := sponsor.snapshot()
		if !ok {
			return
		}
		w.addNode(w.ledger.admitted[0].Number, folder{journal: []*pb.Batch{{Base: s.base}}, state: s.state})
		w.ledger.admitted = w.ledger.admitted[1:]
	}
}

// Roster returns the roster after the last round that any member has applied.
func (w *World) Roster() *roster.Roster { return w.ledger.roster }
