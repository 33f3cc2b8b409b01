// Package contacts reads traces of who met whom, and works out what the
// meetings allow any protocol to do.
package contacts

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/canvassdb/canvass/internal/roster"
)

// Limits.
const (
	MaxPeople = roster.MaxMembers
	MaxRows   = 5_000_000
	// MaxSpan is the seconds from the first row to the last: ten years.
	MaxSpan = 10 * 366 * 24 * 3600
	// maxHeadings is the lines of titles and column names above the first row.
	maxHeadings = 20
)

// Row is one contact. People are numbered from 0, those with most rows first.
type Row struct {
	// Time is in seconds since the first row.
	Time float64
	A, B int
}

// Trace is contacts in order of time. Those with the same time are one slot.
type Trace struct {
	Rows   []Row
	People int
}

// Read reads rows "t i j", plain or gzipped: a time in seconds and two people.
// Spaces, tabs, commas, semicolons or bars part the fields, and further ones
// are ignored. So are empty lines, # comments, and headings above the first row.
func Read(r io.Reader) (*Trace, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(4); string(magic) == "PK\x03\x04" || string(magic) == "\xd0\xcf\x11\xe0" {
		return nil, errors.New("this is a spreadsheet workbook or a zip archive: save the sheet as CSV, or unpack it")
	}
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		var err error
		if r, err = gzip.NewReader(r); err != nil {
			return nil, fmt.Errorf("the gzip data is damaged: %w", err)
		}
	}
	p := parser{people: map[string]int{}, columns: [3]int{0, 1, 2}}
	lines := bufio.NewScanner(transform.NewReader(r, textunicode.BOMOverride(encoding.Nop.NewDecoder())))
	for lines.Scan() {
		// Old spreadsheets end a line with a lone carriage return.
		for line := range strings.SplitSeq(lines.Text(), "\r") {
			p.line++
			if err := p.take(line); err != nil {
				return nil, cmp.Or(lines.Err(), fmt.Errorf("line %d: %w", p.line, err))
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("after line %d: %w", p.line, err)
	}
	return p.finish()
}

type parser struct {
	line     int
	headings int
	// columns is where t, i and j are.
	columns [3]int
	people  map[string]int
	rows    []Row
}

// fields splits a line at the first kind of separator that it has.
func fields(line string) []string {
	parts := strings.Fields(line)
	for _, separator := range "\t;|," {
		if strings.Count(line, string(separator)) < 2 {
			continue
		}
		r := csv.NewReader(strings.NewReader(line))
		r.Comma, r.LazyQuotes = separator, true
		if split, _ := r.Read(); len(split) >= 3 {
			parts = split
			break
		}
	}
	for i, part := range parts {
		parts[i] = strings.TrimFunc(part, func(r rune) bool { return r == '"' || unicode.IsSpace(r) })
	}
	return parts
}

func (p *parser) take(line string) error {
	parts := fields(line)
	if strings.Join(parts, "") == "" || isComment(parts) {
		return nil
	}
	t, a, b, err := p.row(parts)
	switch {
	case err != nil && len(p.rows) == 0 && p.headings < maxHeadings && !looksLikeRow(parts):
		p.heading(parts)
		return nil
	case err != nil:
		return err
	case len(p.rows) == MaxRows:
		return fmt.Errorf("a trace has at most %d rows", MaxRows)
	}
	p.rows = append(p.rows, Row{t, p.person(a), p.person(b)})
	if len(p.people) > MaxPeople {
		return fmt.Errorf("a trace has at most %d people, as a cluster has members; the columns must be \"t i j\", or have those headings", MaxPeople)
	}
	return nil
}

// isComment does not take a spreadsheet's error, such as #N/A, for one.
func isComment(parts []string) bool {
	first := parts[0]
	cellError := strings.IndexFunc(first, unicode.IsUpper) == 1 && looksLikeRow(parts)
	return strings.HasPrefix(first, "#") && !cellError || strings.HasPrefix(first, "```")
}

// looksLikeRow tells a damaged first row from a heading: it starts with a number, or has two of three.
func looksLikeRow(parts []string) bool {
	number := func(i int) bool { return i < len(parts) && strings.IndexFunc(parts[i], unicode.IsDigit) == 0 }
	return number(0) || number(1) && number(2)
}

// heading takes the order of the columns from a line that names them t, i and j.
func (p *parser) heading(names []string) {
	p.headings++
	var columns [3]int
	for k, want := range []string{"t", "i", "j"} {
		if columns[k] = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, want) }); columns[k] < 0 {
			return
		}
	}
	p.columns = columns
}

func (p *parser) row(parts []string) (t float64, a, b string, err error) {
	if len(parts) <= slices.Max(p.columns[:]) || parts[p.columns[1]] == "" || parts[p.columns[2]] == "" {
		return 0, "", "", errors.New(`want three fields, "t i j": a time in seconds and two people`)
	}
	when, a, b := parts[p.columns[0]], parts[p.columns[1]], parts[p.columns[2]]
	if t, err = strconv.ParseFloat(when, 64); err != nil || math.IsNaN(t) || math.IsInf(t, 0) {
		return 0, "", "", fmt.Errorf("the time %.40q is not a plain number of seconds, such as 28820", when)
	}
	if a == b {
		return 0, "", "", fmt.Errorf(`%.40q meets itself; the fields must be "t i j"`, a)
	}
	return t, a, b, nil
}

func (p *parser) person(name string) int {
	if _, ok := p.people[name]; !ok {
		p.people[strings.Clone(name)] = len(p.people)
	}
	return p.people[name]
}

// finish sorts the rows, and renumbers the people. A tie goes to whoever appears first.
func (p *parser) finish() (*Trace, error) {
	if len(p.rows) == 0 {
		return nil, errors.New(`there are no rows "t i j": a time in seconds and two people`)
	}
	slices.SortStableFunc(p.rows, func(a, b Row) int { return cmp.Compare(a.Time, b.Time) })
	start := p.rows[0].Time
	if span := p.rows[len(p.rows)-1].Time - start; span > MaxSpan {
		return nil, fmt.Errorf("the times span %.0f, more than ten years; they must be in seconds", span)
	}
	counts := make([]int, len(p.people))
	var order []int
	for _, row := range p.rows {
		for _, person := range [2]int{row.A, row.B} {
			if counts[person]++; counts[person] == 1 {
				order = append(order, person)
			}
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(counts[b], counts[a]) })
	number := make([]int, len(order))
	for i, person := range order {
		number[person] = i
	}
	for i, row := range p.rows {
		p.rows[i] = Row{row.Time - start, number[row.A], number[row.B]}
	}
	return &Trace{Rows: p.rows, People: len(order)}, nil
}
