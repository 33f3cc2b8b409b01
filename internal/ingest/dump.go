package ingest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/canvassdb/canvass/internal/pb"
)

// Dump writes a SQLite file, which nobody may be writing, as SQL that Read and
// sqlite3 both load. If tables are named it writes only those, with their
// indexes and triggers. A dump that fails part way has no COMMIT, so it loads nothing.
func Dump(ctx context.Context, sqliteFile string, w io.Writer, tables ...string) error {
	out := dumpWriter{bufio.NewWriterSize(w, 64<<10)}
	if err := out.statement("PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION"); err != nil {
		return err
	}
	if err := copyDatabase(ctx, sqliteFile, copier{out: out, only: tables, shadows: true}); err != nil {
		return err
	}
	if err := out.statement("COMMIT"); err != nil {
		return err
	}
	return out.w.Flush()
}

type dumpWriter struct{ w *bufio.Writer }

func (d dumpWriter) statement(sql string) error {
	// SQLite keeps a comment that ends a view or an index, and it would swallow the semicolon.
	l, end := lexer{text: sql}, 0
	for l.next() != "" {
		end = l.end
	}
	_, err := d.w.WriteString(sql[:end] + ";\n")
	return err
}

func (d dumpWriter) row(insert string, values []*pb.Value) error {
	b := appendTuple(append(d.w.AvailableBuffer(), insert...), values)
	_, err := d.w.Write(append(b, ";\n"...))
	return err
}

func appendTuple(b []byte, values []*pb.Value) []byte {
	separator := byte('(')
	for _, v := range values {
		b, separator = appendLiteral(append(b, separator), v), ','
	}
	return append(b, ')')
}

func appendLiteral(b []byte, v *pb.Value) []byte {
	switch v.GetKind() {
	case pb.Value_INTEGER:
		return strconv.AppendInt(b, v.Integer, 10)
	case pb.Value_REAL:
		return append(b, formatReal(math.Float64frombits(v.Real))...)
	case pb.Value_BLOB:
		return appendBlob(b, v.Data)
	case pb.Value_TEXT:
		// These would not survive in a text file: sqlite3 drops a CR before a line's end.
		if !utf8.Valid(v.Data) || bytes.ContainsAny(v.Data, "\x00\r") {
			return append(appendBlob(append(b, "CAST("...), v.Data), " AS TEXT)"...)
		}
		return append(b, quoteText(string(v.Data))...)
	default:
		return append(b, "NULL"...)
	}
}

func appendBlob(b, blob []byte) []byte {
	return append(hex.AppendEncode(append(b, "X'"...), blob), '\'')
}

// formatReal gives the shortest text that reads back as f, and not as an integer.
func formatReal(f float64) string {
	switch {
	case math.IsInf(f, 1):
		return "9e999"
	case math.IsInf(f, -1):
		return "-9e999"
	}
	format := byte('f')
	if size := math.Abs(f); size >= 1e15 || size != 0 && size < 1e-6 {
		format = 'e'
	}
	s := strconv.FormatFloat(f, format, -1, 64)
	if !strings.ContainsAny(s, ".e") {
		s += ".0"
	}
	return s
}
