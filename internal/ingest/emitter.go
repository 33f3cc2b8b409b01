package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
)

const (
	// exactRows is how many rows of a text file get a statement each, so that a
	// broken constraint is reported at its own line. Later rows share statements
	// for speed, and are reported at the first line of theirs.
	exactRows = 10_000

	batchRows  = 100
	batchArgs  = 999
	batchBytes = 256 << 10
	maxNotes   = 50
)

// emitter hands statements to Read's caller, and gathers rows of the same shape
// into statements whose text repeats, so that they compile once.
type emitter struct {
	ctx     context.Context
	emit    func(*pb.Statement, uint64) error
	summary Summary
	// line is the input line now being read, or 0.
	line uint64

	batch     batch
	args      []*pb.Value
	bytes     int
	firstLine uint64

	lastBatch batch
	lastSQL   string
}

// batch is the shape of a multi-row INSERT.
type batch struct {
	insert      string
	width, rows int
}

func (e *emitter) statement(sql string) error {
	if err := e.flush(); err != nil {
		return err
	}
	// A clone lets go of the buffer that the text was cut from.
	return e.send(&pb.Statement{Sql: strings.Clone(sql)}, e.line)
}

// row adds one row. insert is the statement up to and including VALUES.
func (e *emitter) row(insert string, values []*pb.Value) error {
	size := 0
	for _, v := range values {
		size += len(v.Data)
	}
	if size > MaxRow {
		return refuse("a row of %d bytes is over the limit of %d MiB, in %.60q", size, MaxRow>>20, insert)
	}
	b := &e.batch
	if insert != b.insert || len(values) != b.width || b.rows == batchRows ||
		len(e.args)+len(values) > batchArgs || e.bytes+size > batchBytes ||
		e.line != e.firstLine && e.summary.Rows <= exactRows {
		if err := e.flush(); err != nil {
			return err
		}
		b.insert, b.width, e.firstLine = insert, len(values), e.line
	}
	e.args = append(e.args, values...)
	e.bytes += size
	b.rows++
	e.summary.Rows++
	return nil
}

func (e *emitter) flush() error {
	b := e.batch
	if b.rows == 0 {
		return nil
	}
	if b != e.lastBatch {
		tuple := "(?" + strings.Repeat(",?", b.width-1) + ")"
		e.lastBatch, e.lastSQL = b, b.insert+tuple+strings.Repeat(","+tuple, b.rows-1)
	}
	stmt := &pb.Statement{Sql: e.lastSQL, Args: slices.Clone(e.args)}
	e.batch, e.args, e.bytes = batch{}, e.args[:0], 0
	return e.send(stmt, e.firstLine)
}

func (e *emitter) send(stmt *pb.Statement, line uint64) error {
	if err := e.ctx.Err(); err != nil {
		return err
	}
	e.summary.Statements++
	return e.emit(stmt, line)
}

// note records a remark for the user, once.
func (e *emitter) note(format string, args ...any) {
	notes := &e.summary.Notes
	if note := fmt.Sprintf(format, args...); len(*notes) < maxNotes && !slices.Contains(*notes, note) {
		*notes = append(*notes, note)
	}
}
