package sqlstate

import (
	"cmp"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// Outcomes depend on which records are kept, so every rule here reads only the
// log: weights, whole rounds and Body.Delivered, never chunks, batches or time.
//
// The unbroken history is the newest rounds, up to recentWeight. A record that
// did not commit, or that leaves the history before its origin has had it for
// an epoch, is also in _canvass_kept. There it stays until it is delivered, and
// then for a lease: recentWeight of further records if it committed, otherwise
// failedWeight of further failures, after which it leaves a tombstone.

// epochs is how many epochs the unbroken history spans.
const epochs = 4

// keepRecord puts a record in _canvass_kept.
func (m *machine) keepRecord(p *packed) error {
	var lease any
	if lane := m.lanes[p.Lane]; p.Seq <= lane.Delivered {
		lease = int64(m.Weight)
	} else {
		lane.Held = max(lane.Held, p.Seq)
		m.setLane(p.Lane, lane)
	}
	return m.w.Own(`REPLACE INTO _canvass_kept VALUES(?, ?, ?, ?, ?, ?, ?, ?)`, nil,
		int64(p.index), int64(p.Lane), bounded(p.Seq), int64(p.state), lease, int64(p.round), p.decision, p.appendTo(nil))
}

// advanceLane moves t's lane on, and starts the leases of what t declares delivered.
func (m *machine) advanceLane(t *txn) error {
	lane := m.lanes[t.Lane]
	before := lane.Delivered
	lane.Head = max(lane.Head, t.Seq)
	// A resubmitted body may speak of the lane that it was first written in.
	if t.body.Original == nil && !m.tentative() {
		lane.Delivered = max(before, min(t.body.Delivered, t.Seq-1))
	}
	m.setLane(t.Lane, lane)
	if lane.Delivered == before || lane.Held <= before {
		return nil
	}
	return m.w.Own(`UPDATE _canvass_kept SET lease = iif(state = ?, ?, ?) WHERE lane = ? AND seq > ? AND seq <= ?`, nil,
		int64(pb.Outcome_COMMITTED), int64(m.Weight), int64(m.FailedWeight), int64(t.Lane), bounded(before), bounded(lane.Delivered))
}

// prune drops what is too old, at the end of a round. It works in small steps,
// so that no round waits long for it.
func (m *machine) prune() error {
	if m.Weight-m.Pruned < m.lim.pruneWeight {
		return nil
	}
	if epoch := m.lim.recentWeight / epochs; m.Weight/epoch != m.Pruned/epoch {
		for number, lane := range m.lanes {
			if lane.Settled != lane.Delivered {
				lane.Settled, lane.Earlier = lane.Earlier, lane.Delivered
				m.setLane(number, lane)
			}
		}
	}
	m.Pruned = m.Weight
	for _, step := range [...]func() error{m.pruneLog, m.pruneKept, m.pruneKeys, m.pruneImports} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) pruneLog() error {
	if m.Weight <= m.lim.recentWeight {
		return nil
	}
	var last int64
	err := m.w.Own(`SELECT first, flags, weight FROM _canvass_log ORDER BY first`, func(s *sqlite3.Stmt) error {
		if uint64(s.ColumnInt64(2)) > m.Weight-m.lim.recentWeight {
			return errEnough
		}
		if s.ColumnInt64(1)&chunkEndsRound != 0 {
			last = s.ColumnInt64(0)
		}
		return nil
	})
	if err = unlessEnough(err); err != nil || last == 0 {
		return err
	}
	lasts := map[uint32]uint64{}
	for m.Oldest <= uint64(last) {
		if err := m.retire(last, lasts); err != nil {
			return err
		}
	}
	for lane, seq := range lasts {
		if err := m.w.Own(`DELETE FROM _canvass_places WHERE lane = ? AND seq <= ?`, nil, int64(lane), bounded(seq)); err != nil {
			return err
		}
	}
	return m.w.Own(`DELETE FROM _canvass_log WHERE first <= ?`, nil, last)
}

// retireAtOnce bounds the memory that retiring a large round takes.
const retireAtOnce = 1 << 20

// retire moves Oldest past some chunks, up to the one that starts at last. It
// keeps the records that their origins may still need, and notes the last of each lane.
func (m *machine) retire(last int64, lasts map[uint32]uint64) error {
	var needed []*packed
	var weight uint64
	oldest := m.Oldest
	err := m.w.Own(`SELECT `+rowColumns+` FROM _canvass_log WHERE first BETWEEN ? AND ? ORDER BY first`, func(s *sqlite3.Stmt) error {
		if weight > retireAtOnce {
			return errEnough
		}
		return unpackRow(s, func(p *packed) error {
			m.Oldest, lasts[p.Lane] = p.index+1, p.Seq
			if p.state == pb.Outcome_COMMITTED && p.flags&recordBare == 0 && p.Seq > m.lanes[p.Lane].Settled {
				needed, weight = append(needed, p.clone()), weight+p.weight()
			}
			return nil
		})
	}, int64(oldest), last)
	if err = unlessEnough(err); err == nil && m.Oldest == oldest {
		return errEncoding("the history")
	}
	for i := 0; err == nil && i < len(needed); i++ {
		err = m.keepRecord(needed[i])
	}
	return err
}

func (m *machine) pruneKept() error {
	err := m.w.Own(`DELETE FROM _canvass_kept INDEXED BY _canvass_kept_lease WHERE state = ? AND lease <= ?`, nil,
		int64(pb.Outcome_COMMITTED), int64(m.Weight)-int64(m.lim.recentWeight))
	if err != nil || m.FailedWeight < m.lim.failedWeight {
		return err
	}
	gone, err := m.deleteIDs(`DELETE FROM _canvass_kept INDEXED BY _canvass_kept_lease WHERE state IN (?, ?) AND lease <= ? RETURNING lane, seq`,
		int64(pb.Outcome_REJECTED), int64(pb.Outcome_PARTIAL), int64(m.FailedWeight-m.lim.failedWeight))
	for i := 0; err == nil && i < len(gone); i++ {
		m.Tombstones++
		err = m.w.Own(`INSERT INTO _canvass_tombstones VALUES(?, ?, ?)`, nil, int64(m.Tombstones), int64(gone[i].Lane), bounded(gone[i].Seq))
	}
	if err != nil || m.Tombstones <= m.lim.tombstones {
		return err
	}
	gone, err = m.deleteIDs(`DELETE FROM _canvass_tombstones WHERE n <= ? RETURNING lane, seq`, int64(m.Tombstones-m.lim.tombstones))
	for _, id := range gone {
		lane := m.lanes[id.Lane]
		lane.Untold = max(lane.Untold, id.Seq)
		m.setLane(id.Lane, lane)
	}
	return err
}

// deleteIDs runs a statement that returns IDs, and sorts them: SQLite promises no order.
func (m *machine) deleteIDs(sql string, args ...any) ([]ID, error) {
	var ids []ID
	err := m.w.Own(sql, func(s *sqlite3.Stmt) error {
		ids = append(ids, ID{uint32(s.ColumnInt64(0)), uint64(s.ColumnInt64(1))})
		return nil
	}, args...)
	slices.SortFunc(ids, func(a, b ID) int { return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Seq, b.Seq)) })
	return ids, err
}
