package journal

import "github.com/canvassdb/canvass/internal/pb"

// extent is a round and a position in each of some lanes.
type extent struct {
	round uint64
	seqs  map[uint32]uint64
}

func (e *extent) extend(round uint64, p *pb.Positions) {
	e.round = max(e.round, round)
	if e.seqs == nil {
		e.seqs = map[uint32]uint64{}
	}
	lanes, seqs := p.GetLanes(), p.GetSeqs()
	for i := range min(len(lanes), len(seqs)) {
		e.seqs[lanes[i]] = max(e.seqs[lanes[i]], seqs[i])
	}
}

func (e extent) covers(other extent) bool {
	for lane, seq := range other.seqs {
		if seq > e.seqs[lane] {
			return false
		}
	}
	return other.round <= e.round
}

// contents is what decides whether a segment is still needed.
type contents struct {
	reach extent
	halt  bool
}

// note takes account of a durable batch in the last segment.
func (j *Journal) note(b *pb.Batch) {
	s := j.last()
	if b.GetRestart() {
		// What came before is void, and no base may ever cover it.
		for _, earlier := range j.segments {
			earlier.reach = extent{}
		}
	}
	s.reach.extend(b.GetReachRound(), b.GetReach())
	s.halt = s.halt || b.GetHalt() != nil
}

// needlessAfter counts the oldest segments that can go once b is durable in the
// last one. Only a new base frees any, so the latest base is never among them.
func (j *Journal) needlessAfter(b *pb.Batch) int {
	if b.GetBase() == nil {
		return 0
	}
	var base extent
	base.extend(b.GetBase().GetRound(), b.GetBase().GetCut())
	for n, s := range j.segments[:len(j.segments)-1] {
		if s.halt || !b.GetRestart() && !base.covers(s.reach) {
			return n
		}
	}
	return len(j.segments) - 1
}
