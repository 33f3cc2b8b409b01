package ingest

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// dialect is how a file marks its cells.
type dialect struct {
	separator rune
	// padded means that a space follows each separator, as people type it.
	padded bool
}

// record is a row that is not blank, and the line where it starts.
type record struct {
	cells []string
	line  uint64
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// width is the number of cells up to the last that is filled.
func (r record) width() int {
	n := len(r.cells)
	for n > 0 && isBlank(r.cells[n-1]) {
		n--
	}
	return n
}

func (r record) filled() (n int) {
	for _, cell := range r.cells {
		if !isBlank(cell) {
			n++
		}
	}
	return n
}

// records reads a CSV file, and keeps one row from filling memory.
type records struct {
	csv   *csv.Reader
	limit *io.LimitedReader
}

func (d dialect) records(r io.Reader) records {
	limit := &io.LimitedReader{R: r}
	c := csv.NewReader(limit)
	c.Comma, c.FieldsPerRecord, c.TrimLeadingSpace = d.separator, -1, d.padded
	return records{c, limit}
}

// next gives io.EOF after the last record.
func (r records) next() (record, error) {
	for {
		r.limit.N = MaxRow
		cells, err := r.csv.Read()
		var syntax *csv.ParseError
		switch {
		case errors.As(err, &syntax) && errors.Is(err, csv.ErrBareQuote):
			return record{}, refuse(`line %d has a stray quote: put that cell in quotes, and double the quote inside it ("5"" nail")`, syntax.Line)
		case errors.As(err, &syntax):
			return record{}, refuse("line %d has a quote that is not closed at the end of its cell: the file is cut short, or a quote inside the cell needs doubling", syntax.StartLine)
		case err != nil:
			return record{}, err
		}
		line, _ := r.csv.FieldPos(0)
		rec := record{cells, uint64(line)}
		if r.limit.N == 0 {
			return record{}, refuse("line %d is over the limit of %d MiB", line, MaxRow>>20)
		}
		if rec.width() > 0 {
			return rec, nil
		}
	}
}

// sampleRows is how many rows decide the separator and the header.
const sampleRows = 100

// sample gives the first records of head, less those that do not parse.
func (d dialect) sample(head string) (sample []record) {
	r := d.records(strings.NewReader(head))
	for range sampleRows {
		if rec, err := r.next(); err == nil {
			sample = append(sample, rec)
		}
	}
	return sample
}

// separatorLine reads the "sep=;" with which a file may start for Excel's sake.
func separatorLine(head string) (rune, bool) {
	line, _, _ := strings.Cut(head, "\n")
	rest, ok := strings.CutPrefix(strings.ToLower(strings.Trim(line, "\"\r")), "sep=")
	r, size := utf8.DecodeRuneInString(rest)
	return r, ok && size > 0 && strings.Trim(rest[size:], string(r)) == ""
}

func findDialect(head, option string) (dialect, error) {
	separator, named := separatorLine(head)
	switch {
	case option == `\t` || strings.EqualFold(option, "tab"):
		separator = '\t'
	case utf8.RuneCountInString(option) == 1:
		separator, _ = utf8.DecodeRuneInString(option)
	case option != "":
		return dialect{}, refuse("--separator is %q, and must be one character or the word tab", option)
	case !named:
		return guessDialect(head)
	}
	if strings.ContainsRune("\"\r\n\x00\ufffd", separator) {
		return dialect{}, refuse("%q cannot separate cells: name another with --separator", separator)
	}
	return dialectFor(separator, head), nil
}

func dialectFor(separator rune, head string) dialect {
	all := strings.Count(head, string(separator))
	padded := strings.Count(head, string(separator)+" ") + strings.Count(head, string(separator)+"\n") + strings.Count(head, string(separator)+"\r")
	return dialect{separator, separator != '\t' && all > 0 && padded*10 >= all*9}
}

// oneColumn stands for the separator of a file that has none, but has commas in its text.
const oneColumn = '\x1f'

// guessDialect takes the separator that splits the most rows, and most evenly.
func guessDialect(head string) (dialect, error) {
	best, bestScore, bestWidth := dialect{separator: ','}, 0, 0
	var rival rune
	for _, separator := range ",;\t|" {
		d := dialectFor(separator, head)
		sample := d.sample(head)
		var widths []int
		for _, rec := range sample {
			if len(rec.cells) > 1 {
				widths = append(widths, len(rec.cells))
			}
		}
		if separator == ',' && len(sample) > 0 && len(sample[0].cells) == 1 && len(widths) > 0 {
			best.separator = oneColumn
		}
		// A mark that few rows have is part of their text, unless the rest are a title above them.
		if len(widths) == 0 || len(widths)*2 <= len(sample) && (len(widths) < 2 || len(sample[len(sample)-1].cells) == 1) {
			continue
		}
		width, even := commonest(widths)
		switch score := len(widths) + even; {
		case score > bestScore || score == bestScore && width > bestWidth:
			best, bestScore, bestWidth, rival = d, score, width, 0
		case score == bestScore && width == bestWidth:
			rival = separator
		}
	}
	if rival != 0 {
		return best, refuse("the cells could be separated by %q or by %q: say which with --separator", best.separator, rival)
	}
	return best, nil
}

// commonest gives the most frequent number, the larger on a tie, and its count.
func commonest(numbers []int) (number, count int) {
	counts := map[int]int{}
	for _, n := range numbers {
		if counts[n]++; counts[n] > count || counts[n] == count && n > number {
			number, count = n, counts[n]
		}
	}
	return number, count
}
