package sqlstate

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// packed is a record as stored. Its slices point into the bytes that it was read from.
type packed struct {
	ID
	hash     [16]byte
	priority uint8
	state    pb.Outcome_State
	flags    uint64
	note     []byte
	body     []byte
	outcome  []byte

	// These come from the row that holds it.
	index, round uint64
	decision     []byte
}

// Flags of a record.
const (
	recordTrimmed = 1 << iota
	recordListed
	// A bare record had no body and no note. Its origin needs no outcome, and
	// has no way to declare it delivered.
	recordBare
)

// recordOverhead is the weight of a record apart from its body and outcome. It
// allows for its share of a chunk's row and decision.
const recordOverhead = 96

func (p *packed) weight() uint64 { return uint64(recordOverhead + len(p.body) + len(p.outcome)) }

// matches reports whether ref's hash is this record's. One that is only being
// tried has no hash yet.
func (p *packed) matches(ref *pb.Ref) bool {
	return p.hash == [16]byte{} || bytes.Equal(p.hash[:], ref.Hash)
}

func (p *packed) appendTo(b []byte) []byte {
	for _, n := range [...]uint64{uint64(p.Lane), p.Seq, uint64(p.priority), uint64(p.state), p.flags} {
		b = binary.AppendUvarint(b, n)
	}
	b = appendField(b, p.hash[:])
	b = appendField(b, p.note)
	b = appendField(b, p.body)
	return appendField(b, p.outcome)
}

// unpack calls do for each record in data. from gives the first index, the round and the decision.
func unpack(data []byte, from packed, do func(*packed) error) error {
	p := from
	for d := (decoder{rest: data}); d.more(); p.index++ {
		p.Lane, p.Seq, p.priority = uint32(d.uint()), d.uint(), uint8(d.uint())
		p.state, p.flags = pb.Outcome_State(d.uint()), d.uint()
		copy(p.hash[:], d.field())
		p.note, p.body, p.outcome = d.field(), d.field(), d.field()
		if d.bad {
			return errEncoding("a transaction's record")
		}
		if err := do(&p); err != nil {
			return err
		}
	}
	return nil
}

// rowColumns are the columns of _canvass_log and _canvass_kept that unpackRow reads.
const rowColumns = `first, round, decision, data`

// unpackRow is unpack for a row. The records are valid until the statement moves on.
func unpackRow(s *sqlite3.Stmt, do func(*packed) error) error {
	from := packed{index: uint64(s.ColumnInt64(0)), round: uint64(s.ColumnInt64(1)), decision: s.ColumnBlob(2, nil)}
	return unpack(s.ColumnRawBlob(3), from, do)
}

func (p *packed) clone() *packed {
	c := *p
	c.note, c.body, c.outcome = bytes.Clone(p.note), bytes.Clone(p.body), bytes.Clone(p.outcome)
	return &c
}

func (p *packed) decode() (*Record, error) {
	r := &Record{
		ID: p.ID, Hash: p.hash, Priority: p.priority, Round: p.round, Index: p.index,
		Body: new(pb.Body), Trimmed: p.flags&recordTrimmed != 0, Note: string(p.note), Outcome: new(pb.Outcome),
	}
	ok := r.Body.UnmarshalVT(p.body) == nil && r.Outcome.UnmarshalVT(p.outcome) == nil
	if len(p.decision) > 0 {
		r.Decision = new(pb.Decision)
		ok = ok && r.Decision.UnmarshalVT(p.decision) == nil
	}
	if !ok {
		return nil, errEncoding("a transaction's record")
	}
	return r, nil
}

func decodeOutcome(data []byte) (*pb.Outcome, error) {
	out := new(pb.Outcome)
	if out.UnmarshalVT(data) != nil {
		return nil, errEncoding("an outcome")
	}
	return out, nil
}

// What is left of a text, and of a list of statements, that is cut short.
const (
	trimmedText       = 1024
	trimmedStatements = 4
)

func trimText(s string) string {
	if len(s) <= trimmedText {
		return s
	}
	return strings.ToValidUTF8(s[:trimmedText], "")
}

// trimBody keeps enough of a body to show what it was.
func trimBody(b *pb.Body) []byte {
	short := &pb.Body{
		Atomic: b.Atomic, Time: b.Time, Key: trimText(b.Key), Expires: b.Expires, Lock: b.Lock, Migrate: b.Migrate,
	}
	for _, s := range b.Statements[:min(len(b.Statements), trimmedStatements)] {
		short.Statements = append(short.Statements, &pb.Statement{Sql: trimText(s.Sql)})
	}
	if op := b.ImportOp; op != nil {
		short.ImportOp = &pb.ImportOp{Kind: op.Kind, Id: op.Id[:min(len(op.Id), maxImportID)], Part: op.Part}
	}
	// These have no bound on their size but the body's own.
	if b.Requires.SizeVT()+b.Original.SizeVT()+len(b.Tentative) <= trimmedText {
		short.Requires, short.Original, short.Tentative = b.Requires, b.Original, b.Tentative
	}
	return appendMessage(nil, short)
}

// trimOutcome drops the rows of an outcome, and then the results that do not fit in size bytes.
func trimOutcome(out *pb.Outcome, size int) *pb.Outcome {
	short := &pb.Outcome{State: out.State, Error: trimText(out.Error), Repeats: out.Repeats}
	for _, r := range out.Results {
		r = &pb.Result{RowsAffected: r.GetRowsAffected(), LastInsertId: r.GetLastInsertId(), Error: trimText(r.GetError())}
		if size -= r.SizeVT() + 2; size < 0 {
			break
		}
		short.Results = append(short.Results, r)
	}
	return short
}
