package canvass

import (
	"bytes"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/roster"
)

// A rejoin gives a node a new lane, but its callers still hold IDs of the old
// one, whose places the cluster may lack or may have filled with other work. On
// this node such an ID keeps its meaning: it leads to the resubmission.

// locate returns the place of the transaction that an ID means on this node, and
// the ID again if that is no longer its own.
func (c *Cluster) locate(id string) (place lane.ID, was string, err error) {
	asked, err := parseID(id)
	if err != nil {
		return place, "", err
	}
	// Each rejoin adds at most one step, and none leads back.
	for place = asked; ; was = formatID(asked) {
		move, ok := c.moves.Find(place.Lane, place.Seq)
		if !ok {
			return place, was, nil
		}
		if move.ToLane != 0 {
			place = lane.ID{Lane: move.ToLane, Seq: move.ToSeq}
			continue
		}
		if record, err := c.record(place); err == nil && record.Hash == move.Hash {
			return place, was, nil
		}
		return place, was, errorOf(ErrNotFound, "transaction %s is from before this node rejoined, and has no outcome in the cluster: "+
			"roster changes, lock operations, imports and work that was rejected or is no longer kept are not resubmitted", asked)
	}
}

// firstLost is the place in this membership's lane from which a base has none of its work.
func (c *Cluster) firstLost(next folder.Cluster, base *lane.Log, names *roster.Roster) uint64 {
	self := c.entry.Number
	// A cluster recovered by a member that never knew this one gives out its number again.
	if self >= next.Number || !bytes.Equal(names.Member(self).GetKey(), c.roster().Member(self).GetKey()) {
		return 1
	}
	return base.Committed(self) + 1
}

// movesOf returns the moves of earlier memberships, and one, not yet resubmitted,
// for each place of this one's lane that the cluster may lack: those of the work
// held, and all from lost to head.
func (c *Cluster) movesOf(held []work, lost, head uint64) folder.Moves {
	self, moves := c.entry.Number, slices.Clone(c.moves)
	// Places that the last rejoin skipped keep the meaning that they had.
	skipped := lastMoved(c.moves, self)
	lost = max(lost, skipped+1)
	gapBefore := func(seq uint64) {
		if lost < seq {
			moves = append(moves, folder.Move{Lane: self, Seq: lost, Count: seq - lost})
		}
	}
	for _, w := range held {
		if w.Lane == self && w.Seq > skipped {
			gapBefore(w.Seq)
			moves, lost = append(moves, folder.Move{Lane: self, Seq: w.Seq, Count: 1, Hash: w.Hash}), max(lost, w.Seq+1)
		}
	}
	gapBefore(head + 1)
	return moves
}

// lastMoved is the last place in a lane that has a move, or zero.
func lastMoved(moves folder.Moves, number uint32) (seq uint64) {
	for _, m := range moves {
		if m.Lane == number {
			seq = max(seq, m.Seq+m.Count-1)
		}
	}
	return seq
}

// skipMoved fills the places of a new lane that old IDs name with empty
// transactions, so that this node never gives out one ID twice.
func skipMoved(log *lane.Log, number uint32, moves folder.Moves) (empty [][]byte, err error) {
	last := lastMoved(moves, number)
	if last > MaxPendingTxns/2 {
		return nil, errorOf(ErrLimit, "the cluster gave this node the number %d, under which it has written too much before; "+
			"remove it, and join with a new invitation", number)
	}
	for range last {
		t, err := log.Append(number, time.Now().UnixMilli(), lane.Draft{})
		if err != nil {
			return nil, err
		}
		empty = append(empty, t.Raw)
	}
	return empty, nil
}

// saveMoves points the moves at their resubmissions, and stores them with the new
// membership. That is before the manifest names it.
func (c *Cluster) saveMoves(next folder.Cluster, moves folder.Moves, moved map[lane.ID]lane.ID) error {
	for i := len(c.moves); i < len(moves); i++ {
		m := &moves[i]
		if to, ok := moved[lane.ID{Lane: m.Lane, Seq: m.Seq}]; ok {
			m.ToLane, m.ToSeq, m.Hash = to.Lane, to.Seq, [16]byte{}
		}
	}
	return c.node.folder.Paths(next).SaveMoves(folder.Pack(moves))
}
