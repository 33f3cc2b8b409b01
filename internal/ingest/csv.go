package ingest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
)

// sheet is a CSV file on its way into a table. It is read twice: to learn what
// its columns hold, and then to convert them.
type sheet struct {
	Options
	ctx      context.Context
	out      *emitter
	file     io.ReaderAt
	dialect  dialect
	existing []Column
	header   record // with no header, its line is that of the last row before the data
	fields   []*field
}

func readCSV(ctx context.Context, text *textReader, o Options, out *emitter) error {
	s := &sheet{Options: o, ctx: ctx, out: out}
	if err := s.checkOptions(); err != nil {
		return err
	}
	out.summary.Table = s.Table
	var err error
	if o.Columns != nil {
		if s.existing, err = o.Columns(s.Table); err != nil {
			return err
		}
	}
	if err := s.layOut(text.head); err != nil {
		return err
	}
	f, err := spool(text, o.TempDir)
	if err != nil {
		return err
	}
	defer discard(f)
	s.file = f
	if err := s.survey(); err != nil {
		return err
	}
	if err := s.create(); err != nil {
		return err
	}
	return s.insert()
}

func (s *sheet) checkOptions() error {
	if s.Table == "" && s.Name != "" && s.Name != "-" {
		s.Table = strings.TrimSuffix(filepath.Base(s.Name), filepath.Ext(s.Name))
	}
	s.DateOrder = strings.ToLower(s.DateOrder)
	s.Decimal = cmp.Or(map[string]string{".": point, ",": comma}[s.Decimal], strings.ToLower(s.Decimal))
	switch {
	case s.Table == "" || checkText(s.Table, 0) != nil:
		return refuse("CSV needs a table to go into: name one with --table")
	case !slices.Contains([]string{"", "dmy", "mdy", "ymd", "keep"}, s.DateOrder):
		return refuse("unknown --date-order %q: use dmy, mdy, ymd or keep", s.DateOrder)
	case s.Decimal != "" && !isNumeric(s.Decimal):
		return refuse("unknown --decimal %q: use point or comma", s.Decimal)
	case s.NoHeader && s.HeaderLine != 0:
		return refuse("--no-header and --header-line contradict each other")
	}
	return nil
}

// layOut finds the separator, the header and the fields from the start of the file.
func (s *sheet) layOut(head string) (err error) {
	if len(head) == headSize {
		head = head[:strings.LastIndexByte(head, '\n')+1]
	}
	if err := checkText(head, 1); err != nil {
		return err
	}
	if s.dialect, err = findDialect(head, s.Separator); err != nil {
		return err
	}
	sample := s.dialect.sample(head)
	if _, ok := separatorLine(head); ok && len(sample) > 0 {
		s.header.line, sample = 1, sample[1:]
	}
	if len(sample) == 0 {
		if _, err := s.dialect.records(strings.NewReader(head)).next(); errors.Is(err, ErrInput) {
			return err
		}
		return refuse("the file has no rows, or its first is longer than %d KiB", headSize>>10)
	}
	var columns []Column
	if s.NoHeader {
		columns = slices.DeleteFunc(slices.Clone(s.existing), func(c Column) bool { return c.Generated })
		if len(columns) == 0 {
			columns = make([]Column, len(sample[0].cells))
		}
	} else {
		at, err := findHeader(sample, s.existing, s.HeaderLine)
		if err != nil {
			return err
		}
		if s.header = sample[at]; at > 0 {
			s.out.note("The header is on line %d. What is above it, from %.40q, was left out.", s.header.line, strings.Join(sample[0].cells, " "))
		}
		if columns, err = headerColumns(s.header, s.existing); err != nil {
			return err
		}
	}
	for len(columns) > MaxColumns && columns[len(columns)-1].Name == "" {
		columns = columns[:len(columns)-1]
	}
	if len(columns) > MaxColumns {
		return refuse("the file has %d columns, and the limit is %d", len(columns), MaxColumns)
	}
	for _, c := range columns {
		s.fields = append(s.fields, newField(c, s.Options))
	}
	return nil
}

// each calls f for every row of data.
func (s *sheet) each(f func(record) error) error {
	file := contextReader{s.ctx, io.NewSectionReader(s.file, 0, math.MaxInt64)}
	records := s.dialect.records(bufio.NewReaderSize(file, 64<<10))
	for {
		rec, err := records.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case rec.line <= s.header.line:
		case len(rec.cells) > 1 && slices.Equal(rec.cells, s.header.cells):
			s.out.note("Rows that repeat the header were left out.")
		default:
			if err := f(rec); err != nil {
				return err
			}
		}
	}
}

func (s *sheet) empty(cell string) bool {
	cell = strings.TrimSpace(cell)
	return cell == "" || cell == s.Null
}

// survey is the first pass. Whatever is wrong with the file shows here, before any statement.
func (s *sheet) survey() error {
	var last record
	named := len(s.fields)
	for !s.NoHeader && named > 0 && s.fields[named-1].Name == "" {
		named--
	}
	err := s.each(func(rec record) error {
		width := rec.width()
		if width > len(s.fields) {
			return refuse("line %d has %d cells for %d columns: put quotes round any cell that holds %q, or check --separator and --header-line", rec.line, width, len(s.fields), s.dialect.separator)
		}
		if len(rec.cells) == 1 && named > 1 {
			return refuse("line %d has only %.40q, for %d columns: remove it if it is a remark, or add the missing separators", rec.line, rec.cells[0], named)
		}
		if len(rec.cells) < named {
			s.out.note("Some rows have fewer cells than there are columns. The missing ones were taken as empty.")
		}
		for i, cell := range rec.cells[:width] {
			if err := checkText(cell, rec.line); err != nil {
				return err
			}
			if s.empty(cell) || s.fields[i].Generated {
				continue
			}
			if s.fields[i].Name == "" && len(s.existing) > 0 {
				return refuse("line %d has %.40q in column %d, which the header does not name", rec.line, cell, i+1)
			}
			if unguard(cell) != cell {
				s.out.note("The apostrophe that guards cells such as '=A1 or '+44 in a spreadsheet was taken off.")
			}
			s.fields[i].observe(cell, rec.line)
		}
		last = rec
		return nil
	})
	if err != nil {
		return err
	}
	labelled := last.cells != nil && token(fold(last.cells[0])).is("total", "total:", "totals", "grandtotal", "sum")
	if labelled && last.filled() < named {
		return refuse("line %d looks like a row of totals, not data: remove it, or fill its empty cells", last.line)
	}
	for i, f := range s.fields {
		if f.Name == "" && (f.filled || s.NoHeader) {
			f.Name = fmt.Sprintf("column%d", i+1)
		}
	}
	if err := settle(s.fields, s.dialect, s.out); err != nil || !labelled {
		return err
	}
	return s.refuseSums(last)
}

// refuseSums refuses a last row in which some number is the sum of those above it.
func (s *sheet) refuseSums(last record) error {
	sums := make([]float64, len(s.fields))
	return s.each(func(rec record) error {
		for i, f := range s.fields {
			if !f.numeric() || f.Generated || i >= len(rec.cells) || s.empty(rec.cells[i]) {
				continue
			}
			v := f.value(rec.cells[i])
			n := float64(v.GetInteger()) + math.Float64frombits(v.GetReal())
			if rec.line == last.line && n != 0 && math.Abs(n-sums[i]) <= 1e-4*math.Abs(n) {
				return refuse("line %d looks like a row of totals, not data: remove it, or move it up if it is data", last.line)
			}
			sums[i] += n
		}
		return nil
	})
}

func (s *sheet) create() error {
	if len(s.existing) > 0 {
		return nil
	}
	var columns []string
	for _, f := range s.fields {
		if f.Name != "" {
			columns = append(columns, f.declaration())
		}
	}
	s.out.line = max(1, s.header.line)
	return s.out.statement("CREATE TABLE " + quoteName(s.Table) + " (" + strings.Join(columns, ", ") + ")")
}

// insert is the second pass.
func (s *sheet) insert() error {
	var (
		names, lastNames []string
		values           []*pb.Value
		insert           string
	)
	return s.each(func(rec record) error {
		names, values, s.out.line = names[:0], values[:0], rec.line
		for i, f := range s.fields {
			if v := s.cell(f, rec, i); v != nil {
				names, values = append(names, f.Name), append(values, v)
			}
		}
		if len(names) == 0 {
			s.out.summary.Rows++
			return s.out.statement("INSERT INTO " + quoteName(s.Table) + " DEFAULT VALUES")
		}
		if !slices.Equal(names, lastNames) {
			insert, lastNames = insertInto(s.Table, names), slices.Clone(names)
		}
		return s.out.row(insert, values)
	})
}

// cell gives the value of a row's i-th cell, or nil to leave the column to the table.
func (s *sheet) cell(f *field, rec record, i int) *pb.Value {
	switch {
	case f.Name == "" || f.Generated:
		return nil
	case i < len(rec.cells) && !s.empty(rec.cells[i]):
		return f.value(rec.cells[i])
	case f.HasDefault && (f.NotNull || f.PrimaryKey):
		return nil
	case f.NotNull && !f.PrimaryKey && f.want == wantText:
		return pb.Text("")
	}
	return pb.Null()
}
