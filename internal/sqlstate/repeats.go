package sqlstate

import (
	"bytes"
	"context"
	"crypto/sha256"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// A transaction is a repeat if an earlier one had its id key, or was the same
// work under another ID: an original and its resubmissions. A repeat does not
// run, and gets the outcome of the first.

func (t *txn) ref() *pb.Ref { return &pb.Ref{Lane: t.Lane, Seq: t.Seq, Hash: t.Hash[:]} }

// repeatOfOriginal returns the outcome that a resubmission gets if its work is already decided.
func (m *machine) repeatOfOriginal(t *txn) (*pb.Outcome, error) {
	original := t.body.Original
	if original == nil {
		return nil, nil
	}
	if len(original.Hash) != len(t.Hash) {
		return rejected("a resubmission must name its original by hash"), nil
	}
	if out, err := m.claimant(original); out != nil || err != nil {
		return out, err
	}
	if original.Seq > m.lanes[original.Lane].Head {
		return nil, nil
	}
	rec, err := m.find(ID{original.Lane, original.Seq})
	switch {
	case err != nil:
		return nil, err
	case rec == nil:
		return rejected("it resubmits a transaction so old that it cannot be told whether that one ran: check the data before you send it again"), nil
	case !rec.matches(original):
		return nil, nil
	}
	out, err := decodeOutcome(rec.outcome)
	if err == nil && out.Repeats == nil {
		out.Repeats = original
	}
	return out, err
}

// claimant returns the outcome, as a repeat, of the resubmission that ran in
// the place of ref, if one did. A ref with no hash matches any.
func (m *machine) claimant(ref *pb.Ref) (*pb.Outcome, error) {
	if ref.Seq > m.lanes[ref.Lane].Claimed {
		return nil, nil
	}
	var first firstOutcome
	err := m.w.Own(`SELECT trimmed, outcome, hash FROM _canvass_claims WHERE lane = ? AND seq = ? ORDER BY hash`,
		func(s *sqlite3.Stmt) error {
			if len(ref.Hash) == 0 || bytes.Equal(ref.Hash, s.ColumnRawBlob(2)) {
				return first.read(s)
			}
			return nil
		}, ID{ref.Lane, ref.Seq}.args()...)
	if err != nil {
		return nil, err
	}
	return m.restore(first)
}

// claim notes that a resubmission has run. A claim never expires, since its
// original may turn up after any time.
func (m *machine) claim(t *txn, out *pb.Outcome) error {
	original := t.body.Original
	if original == nil {
		return nil
	}
	lane := m.lanes[original.Lane]
	lane.Claimed = max(lane.Claimed, original.Seq)
	m.setLane(original.Lane, lane)
	trimmed, data := m.encodeFirst(t, out)
	return m.w.Own(`INSERT OR IGNORE INTO _canvass_claims VALUES(?, ?, ?, ?, ?)`, nil,
		int64(original.Lane), bounded(original.Seq), original.Hash, trimmed, data)
}

// keyOverhead is the weight of a key's row and index entry, apart from their fields.
const keyOverhead = 64

// runOncePerKey runs t unless its id key has been used.
func (m *machine) runOncePerKey(ctx context.Context, t *txn) (*pb.Outcome, error) {
	if t.body.Key == "" {
		return m.run(ctx, t)
	}
	key := []byte(t.body.Key)
	if len(key) > MaxKey {
		return rejected("an id may have at most %d bytes, not %d", MaxKey, len(key)), nil
	}
	work := hashWork(t.body)
	var first firstOutcome
	var same bool
	err := m.w.Own(`SELECT trimmed, outcome, work FROM _canvass_keys WHERE key = ?`, func(s *sqlite3.Stmt) error {
		same = bytes.Equal(work, s.ColumnRawBlob(2))
		return first.read(s)
	}, key)
	switch {
	case err != nil:
		return nil, err
	case same:
		return m.restore(first)
	case first.outcome != nil:
		return rejected("the id %q was already used for other statements: give each write an id of its own", key), nil
	}
	out, err := m.run(ctx, t)
	if err != nil {
		return nil, err
	}
	trimmed, data := m.encodeFirst(t, out)
	m.Keys++
	m.KeyWeight += uint64(keyOverhead + 2*len(key) + len(data))
	return out, m.w.Own(`INSERT INTO _canvass_keys VALUES(?, ?, ?, ?, ?, ?)`, nil,
		int64(m.Keys), int64(m.KeyWeight), key, work, trimmed, data)
}

// hashWork hashes what a resend has in common with the first: not its time or seed.
func hashWork(b *pb.Body) []byte {
	sum := sha256.Sum256(appendMessage(nil, &pb.Body{Statements: b.Statements, LockOp: b.LockOp, ImportOp: b.ImportOp}))
	return sum[:16]
}

// firstOutcome is an outcome as stored for its repeats.
type firstOutcome struct {
	trimmed bool
	outcome *pb.Outcome
}

func (f *firstOutcome) read(s *sqlite3.Stmt) (err error) {
	f.trimmed = s.ColumnBool(0)
	f.outcome, err = decodeOutcome(s.ColumnRawBlob(1))
	return err
}

// encodeFirst stores only the start of a large outcome, so that a few of those
// cannot push every other key out.
func (m *machine) encodeFirst(t *txn, out *pb.Outcome) (trimmed int64, data []byte) {
	repeat := &pb.Outcome{State: out.State, Results: out.Results, Error: out.Error, Repeats: out.Repeats}
	if repeat.Repeats == nil {
		repeat.Repeats = t.ref()
	}
	if repeat.SizeVT() > m.lim.keyOutcome {
		repeat, trimmed = trimOutcome(repeat, m.lim.keyOutcome), 1
	}
	return trimmed, appendMessage(nil, repeat)
}

// restore returns f's outcome, whole if the record of the first is still kept.
func (m *machine) restore(f firstOutcome) (*pb.Outcome, error) {
	if !f.trimmed {
		return f.outcome, nil
	}
	first := f.outcome.Repeats
	rec, err := m.find(ID{first.GetLane(), first.GetSeq()})
	if rec == nil || err != nil {
		return f.outcome, err
	}
	out, err := decodeOutcome(rec.outcome)
	if err == nil {
		out.Repeats = first
	}
	return out, err
}

// pruneKeys drops the oldest keys. The rule counts keys and bytes, never time,
// so that no wrong clock can expire one early.
func (m *machine) pruneKeys() error {
	var last int64
	err := m.w.Own(`SELECT n, weight FROM _canvass_keys ORDER BY n`, func(s *sqlite3.Stmt) error {
		n, weight := s.ColumnInt64(0), s.ColumnInt64(1)
		if m.Keys-uint64(n) < m.lim.keys && m.KeyWeight-uint64(weight) < m.lim.keyWeight {
			return errEnough
		}
		last = n
		return nil
	})
	if err = unlessEnough(err); err != nil || last == 0 {
		return err
	}
	return m.w.Own(`DELETE FROM _canvass_keys WHERE n <= ?`, nil, last)
}
