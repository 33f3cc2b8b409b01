package folder

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// Move says what became of a run of IDs that this node gave out under an
// earlier membership. In the cluster, their places may be other transactions'.
type Move struct {
	Lane       uint32
	Seq, Count uint64
	// ToLane and ToSeq name the resubmission of the first, and the rest follow it.
	// They are zero if the run was not resubmitted.
	ToLane uint32
	ToSeq  uint64
	// Hash is that of a single transaction that was not resubmitted, if it is known.
	Hash [16]byte
}

// Moves is in order of lane and place, and no two overlap.
type Moves []Move

// Pack sorts moves, and joins those that follow one another.
func Pack(moves []Move) (packed Moves) {
	order := func(a, b Move) int { return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Seq, b.Seq)) }
	for _, m := range slices.SortedFunc(slices.Values(moves), order) {
		if n := len(packed) - 1; n >= 0 && packed[n].leadsTo(m) {
			packed[n].Count += m.Count
		} else {
			packed = append(packed, m)
		}
	}
	return packed
}

func (m Move) leadsTo(next Move) bool {
	return m.Lane == next.Lane && m.Seq+m.Count == next.Seq && m.ToLane == next.ToLane && m.ToSeq+m.Count == next.ToSeq
}

// Find returns the move of one ID, as a run of one.
func (ms Moves) Find(lane uint32, seq uint64) (Move, bool) {
	i, _ := slices.BinarySearchFunc(ms, seq, func(m Move, seq uint64) int {
		return cmp.Or(cmp.Compare(m.Lane, lane), cmp.Compare(m.Seq+m.Count-1, seq))
	})
	if i == len(ms) || ms[i].Lane != lane || ms[i].Seq > seq {
		return Move{}, false
	}
	m := ms[i]
	if m.ToLane != 0 {
		m.ToSeq += seq - m.Seq
	}
	m.Seq, m.Count = seq, 1
	return m, true
}

// SaveMoves durably replaces a membership's moves.
func (p Paths) SaveMoves(ms Moves) error {
	raw, err := binary.Append(nil, binary.LittleEndian, []Move(ms))
	if err != nil {
		return err
	}
	return WriteChecked(p.Moves, raw)
}

// LoadMoves returns a membership's moves. One that replaced no other has none.
func (p Paths) LoadMoves() (Moves, error) {
	raw, err := ReadChecked(p.Moves)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, errDamaged):
		return nil, fmt.Errorf("%w; delete it and start again, and do not rely on transaction IDs from before this node rejoined", err)
	case err != nil:
		return nil, err
	}
	ms := make([]Move, len(raw)/binary.Size(Move{}))
	_, err = binary.Decode(raw, binary.LittleEndian, ms)
	return ms, err
}
