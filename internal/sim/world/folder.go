package world

import (
	"encoding/binary"
	"slices"

	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

// folder is what survives a crash.
type folder struct {
	journal []*pb.Batch
	state   state
	// base is that of the last snapshot installed, which is saved before its state.
	base *pb.Base
}

// state stands in for the database: a hash of all that was applied, in order.
type state struct {
	round, hash uint64
}

func (s state) after(round *replica.Round) state {
	const prime = 0x100000001b3
	mix := func(v uint64) { s.hash = (s.hash ^ v ^ s.hash>>32) * prime }
	mix(round.Number)
	mix(uint64(round.Time))
	for _, e := range round.Entries {
		mix(binary.LittleEndian.Uint64(e.Hash[:]))
		mix(uint64(len(e.Refusal)))
	}
	return state{round.Number, s.hash}
}

func (s state) digest() []byte { return binary.LittleEndian.AppendUint64(nil, s.hash) }

// store appends to the journal. Like the real one it drops the oldest batches
// that a new base covers, but one at a time, which is the harshest case.
func (n *Node) store(b *pb.Batch) {
	journal := n.folder.journal
	for b.Base != nil && len(journal) > 0 && journal[0].Halt == nil && (b.Restart || covers(b.Base, journal[0])) {
		journal = journal[1:]
		n.w.Stats.DroppedBatches++
	}
	n.folder.journal = append(journal, b)
}

func covers(base *pb.Base, b *pb.Batch) bool {
	for i, l := range b.Reach.GetLanes() {
		if at := slices.Index(base.Cut.GetLanes(), l); at < 0 || base.Cut.Seqs[at] < b.Reach.Seqs[i] {
			return false
		}
	}
	return b.ReachRound <= base.Round
}

// apply runs the rounds up to decided.
func (n *Node) apply(decided uint64) {
	w, before := n.w, n.state
	if before.round < n.replica.Floor() {
		w.Violate("member %d has pruned rounds that it has not applied", n.Number)
	}
	for _, round := range n.replica.Rounds(before.round) {
		if round.Number > decided {
			break
		}
		if w.Log != nil {
			w.Logf("%d applies round %d", n.Number, round.Number)
		}
		n.state = n.state.after(round)
		w.witness(n, round)
	}
	if n.state != before {
		n.input().Applied(n.state.round, n.state.digest())
		w.welcome(n)
		if w.CheckpointRounds > 0 && n.state.round >= n.folder.state.round+w.CheckpointRounds {
			n.Checkpoint()
		}
	}
	n.report()
}

// report gives the outcomes that the applied state holds to their writers.
func (n *Node) report() {
	for len(n.undecided) > 0 && n.undecided[0].Round != 0 && n.undecided[0].Round <= n.state.round {
		write := n.undecided[0]
		n.undecided = n.undecided[1:]
		write.Known, write.KnownAt = true, n.w.now
		if write.Then != nil {
			write.Then()
		}
	}
}

// Checkpoint makes the applied state durable, and prunes history.
func (n *Node) Checkpoint() {
	if n.Up() && !n.DiskFull {
		n.folder.state = n.state
		n.input().Prune(n.state.round)
	}
}

// Copy returns a copy of the node's folder as it is on disk, not yet started.
// Neither is an honest member from then on.
func (n *Node) Copy() *Node {
	n.copied = true
	twin := &Node{Number: n.Number, w: n.w, copied: true, folder: folder{slices.Clone(n.folder.journal), n.folder.state, n.folder.base}}
	n.w.Nodes = append(n.w.Nodes, twin)
	return twin
}

// Recover makes the node the only member, as `canvass recover` does. The others
// must never meet it again: in a real cluster the new cluster ID sees to that.
func (n *Node) Recover() {
	n.Start()
	batch, err := n.replica.Recover()
	if err != nil {
		n.w.Violate("member %d cannot recover: %w", n.Number, err)
		return
	}
	n.Isolate(0)
	n.process, n.folder.journal = nil, []*pb.Batch{batch}
	n.Start()
}
