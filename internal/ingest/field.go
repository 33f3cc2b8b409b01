package ingest

import (
	"encoding/hex"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/canvassdb/canvass/internal/pb"
)

// want is what a column's declared type asks of its cells.
type want int

const (
	wantAny want = iota // a new column, or a type that says nothing
	wantText
	wantNumber
	wantDate
	wantBool
	wantBlob
)

func wantOf(declared string) want {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(p string) bool { return strings.Contains(strings.ToUpper(declared), p) })
	}
	switch {
	case has("CHAR", "CLOB", "TEXT"):
		return wantText
	case has("DATE", "TIMESTAMP"):
		return wantDate
	case has("BOOL"):
		return wantBool
	case has("INT", "REAL", "FLOA", "DOUBLE", "NUM", "DEC", "MONEY"):
		return wantNumber
	case has("BLOB"):
		return wantBlob
	}
	return wantAny
}

// A reading is one way to take a column's cells: a decimal mark or a date order.
const (
	point = "point"
	comma = "comma"
)

func isNumeric(reading string) bool { return reading == point || reading == comma }

// example is a cell, kept for a message.
type example struct {
	text string
	line uint64
}

func exampleOf(cell string, line uint64) example {
	return example{strings.Clone(cell[:min(len(cell), 200)]), line}
}

// field is one column of the file. A first pass narrows its readings to those
// that fit every cell, so that no cell is read one way and its neighbour another.
type field struct {
	Column
	want     want
	readings []string
	// doubt is the first cell on which the remaining readings differed, and
	// misfit the cell that ruled out the last of them.
	doubt, misfit example
	// wide is the first whole number that a REAL cannot hold, and rounded the first fraction.
	wide, rounded example

	filled   bool
	currency rune
	// fractions holds the readings under which some number is not whole.
	fractions map[string]bool
	// quantity means that some number is not spaced like a telephone number.
	quantity bool
	// respelt means that some date is not in SQLite's form, and short that some year has two digits.
	respelt, short bool
}

func newField(c Column, o Options) *field {
	f := &field{Column: c, want: wantOf(c.Type), fractions: map[string]bool{}}
	marks, orders := []string{point, comma}, []string{"dmy", "mdy", "ymd"}
	if o.Decimal != "" {
		marks = []string{o.Decimal}
	}
	if o.DateOrder == "keep" {
		orders = nil
	} else if o.DateOrder != "" {
		orders = []string{o.DateOrder}
	}
	switch f.want {
	case wantNumber, wantBool:
		f.readings = marks
	case wantText:
		f.readings = orders
	case wantDate:
		if f.readings = slices.Concat(marks, orders); orders == nil {
			f.want, f.readings = wantText, nil
		}
	case wantAny:
		f.readings = slices.Concat(marks, orders)
	}
	return f
}

// observe takes account of a cell that is not blank.
func (f *field) observe(cell string, line uint64) {
	f.filled = true
	cell = strings.TrimSpace(cell)
	if len(f.readings) == 0 {
		// Numbers just below a misfit show that the user may not expect text.
		if f.want == wantAny && !f.quantity && line < f.misfit.line+sampleRows {
			_, f.quantity = parseNumber(cell, '.')
		}
		return
	}
	if f.want != wantDate && len(cell) < 16 && allDigits(cell) && cell[0] != '0' && isNumeric(f.readings[len(f.readings)-1]) {
		f.quantity = true
		return // The commonest cell fits either decimal mark.
	}
	var first *pb.Value
	differ := false
	f.readings = slices.DeleteFunc(f.readings, func(reading string) bool {
		v := f.read(cell, reading)
		if first == nil {
			first = v
		} else if v != nil && (v.Kind != first.Kind || v.Integer != first.Integer || v.Real != first.Real || string(v.Data) != string(first.Data)) {
			differ = true
		}
		return v == nil
	})
	f.weigh(cell, line)
	switch {
	case first == nil:
		f.misfit = exampleOf(cell, line)
	case differ && f.doubt.line == 0:
		f.doubt = exampleOf(cell, line)
	}
}

// weigh notes a number that has more digits than a REAL keeps.
func (f *field) weigh(cell string, line uint64) {
	if !f.numeric() || len(cell) < 16 && !strings.ContainsAny(cell, "eE") {
		return
	}
	n, ok := parseNumber(width.Fold.String(cell), decimalMark(f.readings[0]))
	if !ok {
		return
	}
	switch v, exact := n.value(); {
	case !exact && f.rounded.line == 0:
		f.rounded = exampleOf(cell, line)
	case n.whole && f.wide.line == 0 && tooWideForReal(v.GetInteger()):
		f.wide = exampleOf(cell, line)
	}
}

func decimalMark(reading string) byte {
	if reading == comma {
		return ','
	}
	return '.'
}

// read gives a cell's value under one reading, or nil if it does not fit.
func (f *field) read(cell, reading string) *pb.Value {
	if strings.IndexByte(cell, "０"[0]) >= 0 {
		cell = width.Fold.String(cell)
	}
	if !isNumeric(reading) {
		d, ok := parseDate(cell)
		if !ok {
			return nil
		}
		text, ok := d.in(reading)
		if !ok {
			return nil
		}
		f.respelt, f.short = f.respelt || d.iso == "", f.short || d.short
		return pb.Text(text)
	}
	if f.want != wantAny {
		if t := token(cell); t.is("true") || f.want == wantBool && t.is("yes", "y", "t") {
			return pb.Integer(1)
		} else if t.is("false") || f.want == wantBool && t.is("no", "n", "f") {
			return pb.Integer(0)
		}
	}
	return f.readNumber(cell, reading)
}

func (f *field) readNumber(cell, reading string) *pb.Value {
	n, ok := parseNumber(cell, decimalMark(reading))
	if !ok || n.currency != 0 && f.currency != 0 && n.currency != f.currency {
		return nil
	}
	v, exact := n.value()
	zeros := n.code && n.whole && n.plain[0] == '0'
	if v == nil || zeros || f.want == wantAny && (n.code || !exact) {
		return nil
	}
	// In a date column, five digits are a spreadsheet's count of days, which SQLite would misread.
	if days, _, _ := strings.Cut(n.plain, "."); f.want == wantDate && len(days) == 5 {
		return nil
	}
	if n.currency != 0 {
		f.currency = n.currency
	}
	if f.quantity = f.quantity || !n.spaced; !n.whole {
		f.fractions[reading] = true
	}
	return v
}

// value converts a cell that is not blank, once at most one reading is left.
func (f *field) value(cell string) *pb.Value {
	if len(f.readings) > 0 {
		return f.read(strings.TrimSpace(cell), f.readings[0])
	}
	if l := len(cell); f.want == wantBlob && l >= 3 && strings.EqualFold(cell[:2], "X'") && cell[l-1] == '\'' {
		if b, err := hex.DecodeString(cell[2 : l-1]); err == nil {
			return pb.Blob(b)
		}
	}
	return pb.Text(unguard(cell))
}
