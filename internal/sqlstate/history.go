package sqlstate

import (
	"errors"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// Flags of a chunk.
const (
	chunkEndsRound = 1 << iota
	chunkListed    // it has a listed record
	chunkCommitted // it has a listed record that committed
)

// chunk is the records, all of one round, that will be the next row of _canvass_log.
type chunk struct {
	data   []byte
	first  uint64
	flags  int64
	weight uint64 // header.Weight after its last record
	lasts  []ID   // the last record of each lane
	// scratch is for encoding an outcome or a decision.
	scratch []byte
}

func (c *chunk) reset() {
	*c = chunk{data: reuse(c.data), lasts: c.lasts[:0], scratch: reuse(c.scratch)}
}

// reuse empties a buffer, and lets go of one that a rare large job made large.
func reuse(b []byte) []byte {
	if cap(b) > 128<<10 {
		return nil
	}
	return b[:0]
}

func (c *chunk) add(p *packed, weight uint64) {
	if len(c.data) == 0 {
		c.first = p.index
	}
	c.data, c.weight = p.appendTo(c.data), weight
	if p.flags&recordListed != 0 {
		c.flags |= chunkListed
		if p.state == pb.Outcome_COMMITTED {
			c.flags |= chunkCommitted
		}
	}
	for i := range c.lasts {
		if c.lasts[i].Lane == p.Lane {
			c.lasts[i] = p.ID
			return
		}
	}
	c.lasts = append(c.lasts, p.ID)
}

// record extends the digest and the history with the entry at m.Index.
func (m *machine) record(t *txn, out *pb.Outcome) error {
	if len(m.chunk.data) >= m.lim.chunk {
		if err := m.flush(t.round, 0); err != nil {
			return err
		}
	}
	m.chunk.scratch = appendMessage(m.chunk.scratch[:0], out)
	p := packed{
		ID: t.ID, hash: t.Hash, priority: t.Priority, state: out.State, flags: t.flags(out),
		note: []byte(t.Note), body: t.Body, outcome: m.chunk.scratch, index: m.Index, round: t.round.Number,
	}
	if !m.tentative() {
		m.Chain = m.effects.end(m.Chain, &p, m.w)
	}
	if !t.valid || len(p.body) > m.lim.body || t.body.ImportOp.GetKind() == pb.ImportOp_STAGE {
		p.body, p.flags = trimBody(t.body), p.flags|recordTrimmed
	}
	if len(p.outcome) > m.lim.outcome {
		p.outcome, p.flags = appendMessage(nil, trimOutcome(out, m.lim.outcome)), p.flags|recordTrimmed
	}
	m.Weight += p.weight()
	m.chunk.add(&p, m.Weight)
	if out.State == pb.Outcome_COMMITTED {
		return nil
	}
	m.FailedWeight += p.weight()
	p.decision = appendMessage(nil, t.round.Decision)
	return m.keepRecord(&p)
}

func (t *txn) flags(out *pb.Outcome) uint64 {
	b := t.body
	switch {
	case out.State == pb.Outcome_REJECTED && (t.Duty || b.GetLockOp().GetKind() == pb.LockOp_EXPIRE):
		// A light server's act that came too late is nobody's failure.
		return 0
	case t.Note != "" || !t.valid:
		return recordListed
	case len(t.Body) == 0 && t.Refusal != "":
		// A roster change that was refused has nothing else to show.
		return recordListed
	case len(t.Body) == 0:
		return recordBare
	case b.ImportOp.GetKind() == pb.ImportOp_STAGE || b.LockOp.GetKind() == pb.LockOp_RENEW && out.State == pb.Outcome_COMMITTED:
		return 0
	case len(b.Statements) == 0 && b.LockOp == nil && b.ImportOp == nil:
		return 0
	}
	return recordListed
}

// flush writes the open chunk, if it has any records.
func (m *machine) flush(r *Round, flags int64) error {
	c := &m.chunk
	if len(c.data) == 0 {
		return nil
	}
	c.scratch = appendMessage(c.scratch[:0], r.Decision)
	err := m.w.Own(`INSERT INTO _canvass_log VALUES(?, ?, ?, ?, ?, ?)`, nil,
		int64(c.first), c.flags|flags, int64(c.weight), int64(r.Number), c.scratch, c.data)
	for i := 0; err == nil && i < len(c.lasts); i++ {
		err = m.w.Own(`REPLACE INTO _canvass_places VALUES(?, ?, ?)`, nil, int64(c.lasts[i].Lane), bounded(c.lasts[i].Seq), int64(c.first))
	}
	c.reset()
	return err
}

// errEnough ends a walk over rows or records early.
var errEnough = errors.New("enough")

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// finder is a walk that stops at the record with its ID.
type finder struct {
	id    ID
	found *packed
}

func (f *finder) visit(p *packed) error {
	if p.ID != f.id {
		return nil
	}
	f.found = p.clone()
	return errEnough
}

// find returns the record of a decided transaction, or nil if it is no longer kept.
func (m *machine) find(id ID) (*packed, error) {
	f := finder{id: id}
	if err := unlessEnough(unpack(m.chunk.data, packed{}, f.visit)); f.found != nil || err != nil {
		return f.found, err
	}
	return findStored(m.w, id)
}

func findStored(q querier, id ID) (*packed, error) {
	f := finder{id: id}
	err := q.Own(`SELECT `+rowColumns+` FROM _canvass_kept WHERE lane = ?1 AND seq = ?2
		UNION ALL SELECT `+rowColumns+` FROM _canvass_log
		WHERE first = (SELECT chunk FROM _canvass_places WHERE lane = ?1 AND seq >= ?2 ORDER BY seq LIMIT 1)`,
		func(s *sqlite3.Stmt) error { return unpackRow(s, f.visit) }, id.args()...)
	return f.found, unlessEnough(err)
}

// doneOutcomes returns the outcomes of the part of a round that is already applied.
func (m *machine) doneOutcomes() ([]*pb.Outcome, error) {
	var outcomes []*pb.Outcome
	err := m.w.Own(`SELECT `+rowColumns+` FROM _canvass_log WHERE first > ? ORDER BY first`, func(s *sqlite3.Stmt) error {
		return unpackRow(s, func(p *packed) error {
			out, err := decodeOutcome(p.outcome)
			outcomes = append(outcomes, out)
			return err
		})
	}, int64(m.Index-m.Done))
	if err == nil && uint64(len(outcomes)) != m.Done {
		err = errEncoding("the round in progress")
	}
	return outcomes, err
}
