package ingest

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
)

// insert passes on an INSERT, with l placed after its table's name. Compiling
// costs more than inserting, so rows of plain literals become arguments.
func (d *dumpReader) insert(l lexer) error {
	if l.accept("(") {
		for t := l.next(); t != ")" && t != ""; t = l.next() {
		}
	}
	if !l.accept("VALUES") {
		return d.out.statement(l.text)
	}
	// The first pass only checks, since one statement may hold a great many rows.
	if !literalRows(l, func([]*pb.Value) bool { return true }) {
		d.out.summary.Rows += countRows(l)
		return d.out.statement(l.text)
	}
	var err error
	literalRows(l, func(row []*pb.Value) bool {
		err = d.out.row(l.text[:l.end], row)
		return err == nil
	})
	return err
}

// literalRows reads what follows VALUES, and reports whether all of it was
// rows of literals, of one width, that each accepted.
func literalRows(l lexer, each func([]*pb.Value) bool) bool {
	row := make([]*pb.Value, 0, 16)
	for width := 0; l.next() == "("; width = len(row) {
		row = row[:0]
		after := token(",")
		for after == "," && len(row) < MaxColumns {
			v := literal(&l)
			if v == nil {
				return false
			}
			row, after = append(row, v), l.next()
		}
		if after != ")" || width != 0 && width != len(row) || !each(row) {
			return false
		}
		if t := l.next(); t != "," {
			return t == ";" || t == ""
		}
	}
	return false
}

// literal consumes a literal, or gives nil.
func literal(l *lexer) *pb.Value {
	t := l.next()
	rest := l.text[l.start:]
	switch {
	case t == "":
	case t[0] == '\'':
		return pb.Text(t.unquoted())
	case t.is("NULL"):
		return pb.Null()
	case t.is("X") && strings.HasPrefix(rest[1:], "'"):
		if b, err := hex.DecodeString(l.next().unquoted()); err == nil {
			return pb.Blob(b)
		}
	case t == "-" || isDigit(t[0]) || t == "Inf":
		// Python writes an infinity as Inf, which SQLite itself cannot read.
		number := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789+-.eEInf"))]
		l.end = l.start + len(number)
		if !strings.ContainsAny(number, ".eEI") {
			if n, err := strconv.ParseInt(number, 10, 64); err == nil {
				return pb.Integer(n)
			}
		} else if f, err := strconv.ParseFloat(number, 64); err == nil {
			return pb.Real(f)
		}
	}
	return nil
}

// countRows counts the rows that follow VALUES.
func countRows(l lexer) (rows int64) {
	depth := 0
	for t := l.next(); t != "" && (depth > 0 || t == "(" || t == ","); t = l.next() {
		if depth += nesting(t); depth == 0 && t == ")" {
			rows++
		}
	}
	return rows
}
