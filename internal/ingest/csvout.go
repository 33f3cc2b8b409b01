package ingest

import (
	"bufio"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/canvassdb/canvass/internal/pb"
)

// WriteCSV writes a result, under its column names, so that it is safe to open
// in a spreadsheet. Text that would be taken for a formula gets an apostrophe
// before it, which Read takes off again. Numbers stay numbers, NULL is an empty
// cell, and a blob is written as X'00ff'.
func WriteCSV(w io.Writer, result *pb.Result) error {
	b := bufio.NewWriter(w)
	header := make([]*pb.Value, len(result.GetColumns()))
	for i, name := range result.GetColumns() {
		header[i] = pb.Text(name)
	}
	if len(header) > 0 {
		writeRecord(b, header)
	}
	for _, row := range result.GetRows() {
		writeRecord(b, row.Values)
	}
	return b.Flush()
}

// writeRecord leaves errors for Flush to report. encoding/csv would not quote a
// semicolon or a tab, at which some spreadsheets start a new cell.
func writeRecord(w *bufio.Writer, values []*pb.Value) {
	cells := make([]string, len(values))
	for i, v := range values {
		var cell string
		switch v.GetKind() {
		case pb.Value_NULL:
		case pb.Value_TEXT:
			if cell = string(v.Data); isFormula(cell) {
				cell = "'" + cell
			}
		default:
			cell = string(appendLiteral(nil, v))
		}
		if strings.ContainsAny(cell, "\",;|\t\r\n") || strings.HasPrefix(cell, " ") || cell == "" && len(values) == 1 {
			cell = quoteName(cell)
		}
		cells[i] = cell
	}
	_, _ = w.WriteString(strings.Join(cells, ",") + "\n")
}

// isFormula looks past apostrophes, so that adding one can be undone exactly.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, "'")
	if digits, negative := strings.CutPrefix(text, "-"); negative && allDigits(strings.Replace(digits, ".", "", 1)) {
		return false
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }))
	return strings.ContainsRune("=+-@＝＋－＠", first) || strings.HasPrefix(text, "\t") || strings.HasPrefix(text, "\r")
}

func allDigits(s string) bool {
	for i := range len(s) {
		if !isDigit(s[i]) {
			return false
		}
	}
	return s != ""
}
