package sqlstate

import (
	"maps"

	"github.com/ncruces/go-sqlite3"
)

// header is the applied position, and the counters that rules depend on.
type header struct {
	Round  uint64   // the last whole round
	Digest [16]byte // after that round
	Done   uint64   // entries applied of the next round
	Chain  [16]byte // the digest after those entries
	Index  uint64   // of the last entry applied
	Oldest uint64   // the first Index of the unbroken history

	Weight       uint64 // of all records ever
	FailedWeight uint64 // of those that did not commit
	Pruned       uint64 // Weight at the last pruning
	Keys         uint64 // id keys ever used
	KeyWeight    uint64 // of those
	Tombstones   uint64 // ever made
	LastToken    uint64
}

func (h header) position() Position {
	return Position{Round: h.Round, Index: h.Index - h.Done, Digest: h.Digest[:]}
}

// laneState is what is known of one lane. Each field is a sequence number.
type laneState struct {
	Head uint64
	// Delivered is how far the origin has its outcomes. Earlier is what that was
	// at the start of this epoch, and Settled at the start of the one before.
	Delivered, Earlier, Settled uint64
	// No kept record beyond Held awaits delivery.
	Held uint64
	// No resubmission has run in the place of a transaction beyond Claimed.
	Claimed uint64
	// Every failure beyond Untold has a record or a tombstone.
	Untold uint64
}

// state is the contents of _canvass_state, with the means to undo a batch.
type state struct {
	header
	lanes map[uint32]laneState

	// The values at the last commit: of the header, and of the lanes changed since.
	saved      header
	savedLanes map[uint32]laneState
	scratch    []byte
}

func loadHeader(q querier) (header, error) {
	var h header
	var data []byte
	err := q.Own(`SELECT data FROM _canvass_state WHERE id = ?`, func(s *sqlite3.Stmt) error {
		data = s.ColumnBlob(0, nil)
		return nil
	}, headerRow)
	if err == nil {
		err = decodeFixed(data, &h)
	}
	return h, err
}

// loadLanes reads the lanes numbered from first to last.
func loadLanes(q querier, first, last uint32) (map[uint32]laneState, error) {
	lanes := map[uint32]laneState{}
	return lanes, q.Own(`SELECT id, data FROM _canvass_state WHERE id BETWEEN ? AND ?`, func(s *sqlite3.Stmt) error {
		var l laneState
		err := decodeFixed(s.ColumnRawBlob(1), &l)
		lanes[uint32(s.ColumnInt64(0))] = l
		return err
	}, int64(first), int64(last))
}

func (s *state) load(q querier) (err error) {
	if s.header, err = loadHeader(q); err != nil {
		return err
	}
	s.saved, s.savedLanes = s.header, map[uint32]laneState{}
	s.lanes, err = loadLanes(q, 0, ^uint32(0))
	return err
}

func (s *state) setLane(lane uint32, l laneState) {
	if _, ok := s.savedLanes[lane]; !ok {
		s.savedLanes[lane] = s.lanes[lane]
	}
	s.lanes[lane] = l
}

// write puts what has changed into the open batch.
func (s *state) write(q querier) error {
	const put = `INSERT INTO _canvass_state VALUES(?1, ?2) ON CONFLICT DO UPDATE SET data = ?2`
	for lane := range s.savedLanes {
		l := s.lanes[lane]
		s.scratch = encodeFixed(s.scratch[:0], &l)
		if err := q.Own(put, nil, int64(lane), s.scratch); err != nil {
			return err
		}
	}
	s.scratch = encodeFixed(s.scratch[:0], &s.header)
	return q.Own(put, nil, headerRow, s.scratch)
}

func (s *state) keep() {
	s.saved = s.header
	clear(s.savedLanes)
}

func (s *state) undo() {
	s.header = s.saved
	maps.Copy(s.lanes, s.savedLanes)
	clear(s.savedLanes)
}

// heads returns the head of every lane.
func (s *state) heads() map[uint32]uint64 {
	heads := make(map[uint32]uint64, len(s.lanes))
	for lane, l := range s.lanes {
		heads[lane] = l.Head
	}
	return heads
}
