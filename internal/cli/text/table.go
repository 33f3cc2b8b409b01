package text

import (
	"bufio"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"
)

// maxPad bounds a column's width. A wider cell is printed whole and pushes its
// own row out, so that one long value does not multiply the size of the output.
const maxPad = 80

// Table lines up cells by their width on screen. It applies Line to each.
type Table struct {
	// Header is left out if nil. Rule underlines it.
	Header []string
	Rule   bool
	// Right marks the columns that are aligned to the right.
	Right []bool
	// Margin starts every line.
	Margin string
	rows   [][]string
}

// Add appends a row, and takes over its slice.
func (t *Table) Add(cells ...string) {
	for i, cell := range cells {
		cells[i] = Line(cell)
	}
	t.rows = append(t.rows, cells)
}

// Write prints the table.
func (t *Table) Write(w io.Writer) error {
	header := make([]string, len(t.Header))
	for i, name := range t.Header {
		header[i] = Line(name)
	}
	widths := widen(nil, header)
	for _, row := range t.rows {
		widths = widen(widths, row)
	}
	b := bufio.NewWriter(w)
	if len(header) > 0 {
		t.writeRow(b, header, widths)
	}
	if t.Rule {
		rule := make([]string, len(widths))
		for i, width := range widths {
			rule[i] = strings.Repeat("-", width)
		}
		t.writeRow(b, rule, widths)
	}
	for _, row := range t.rows {
		t.writeRow(b, row, widths)
	}
	return b.Flush()
}

func widen(widths []int, row []string) []int {
	for i, cell := range row {
		if i == len(widths) {
			widths = append(widths, 0)
		}
		widths[i] = max(widths[i], min(Width(cell), maxPad))
	}
	return widths
}

// writeRow leaves errors for Flush to report.
func (t *Table) writeRow(w *bufio.Writer, row []string, widths []int) {
	line, owed := []byte(t.Margin), 0
	for i, cell := range row {
		before, after := 0, max(widths[i]-Width(cell), 0)
		if i < len(t.Right) && t.Right[i] {
			before, after = after, 0
		}
		// Spaces are written only before text, so that no line ends in padding.
		if owed += before; cell != "" {
			line = append(append(line, strings.Repeat(" ", owed)...), cell...)
			owed = 0
		}
		owed += after + 2
	}
	_, _ = w.Write(append(line, '\n'))
}

// Width is how many columns of a terminal s takes.
func Width(s string) int { return runewidth.StringWidth(s) }

// Brief fits s into one line of at most width columns.
func Brief(s string, width int) string {
	const mostBytesPerColumn = 16
	if most := width * mostBytesPerColumn; len(s) > most {
		s = strings.ToValidUTF8(s[:most], "") + "..."
	}
	return runewidth.Truncate(Line(strings.Join(strings.Fields(s), " ")), width, "...")
}
