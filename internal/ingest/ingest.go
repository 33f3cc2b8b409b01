// Package ingest turns a SQL dump, a SQLite file or a CSV file into statements
// for one all-or-nothing transaction, in bounded memory. It also writes SQL
// dumps and CSV.
//
// The statements are meant to run with foreign keys checked only at the end.
// None of them begins or ends a transaction.
package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
)

const (
	// MaxRow bounds the bytes of one row.
	MaxRow = 16 << 20
	// MaxStatement bounds one statement of a dump, where a blob takes twice its size.
	MaxStatement = 2 * MaxRow
	// MaxColumns is SQLite's own limit.
	MaxColumns = 2000

	// headSize is how much of a file is looked at to learn its format and layout.
	headSize = 256 << 10
)

// ErrInput matches every error that is the fault of the file or the options,
// as opposed to this machine or the caller's functions.
var ErrInput = errors.New("bad input")

type inputError string

func (e inputError) Error() string        { return string(e) }
func (e inputError) Is(target error) bool { return target == ErrInput }

func refuse(format string, args ...any) error { return inputError(fmt.Sprintf(format, args...)) }

// Options says how to read a file. Messages name each option by its flag.
type Options struct {
	// Name is the file's name: a hint at its format, and the default table name.
	Name string
	// Format is "sql", "sqlite" or "csv". If empty, the file's name and start decide.
	Format string
	// Encoding names the encoding of text with no byte-order mark. The default is UTF-8.
	Encoding string
	// TempDir is where a copy of the file may be kept while it is read.
	TempDir string

	// Table is the table that CSV goes into. It and the fields below are for CSV alone.
	Table string
	// Columns gives an existing table's columns, or none if there is no such table.
	Columns func(table string) ([]Column, error)
	// Separator is one character, or "tab".
	Separator string
	// NoHeader says that the first row is data.
	NoHeader bool
	// HeaderLine is the line of the header, counted from 1.
	HeaderLine int
	// DateOrder is "dmy", "mdy" or "ymd", or "keep" to store dates as typed.
	DateOrder string
	// Decimal is the decimal mark: "point" or "comma".
	Decimal string
	// Null is text that stands for an empty cell, such as "N/A".
	Null string
}

// Summary says what a file held.
type Summary struct {
	Format string `json:"format"`
	// Table is set for CSV.
	Table      string `json:"table,omitempty"`
	Statements int64  `json:"statements"`
	Rows       int64  `json:"rows"`
	// Notes tell the user of whatever was left out or interpreted.
	Notes []string `json:"notes,omitempty"`
}

// Read calls emit with each statement in turn, and the input line where it
// starts (0 for a SQLite file). emit may keep the statement. After an error,
// the statements already emitted must be thrown away.
func Read(ctx context.Context, r io.Reader, o Options, emit func(stmt *pb.Statement, line uint64) error) (Summary, error) {
	out := &emitter{ctx: ctx, emit: emit}
	err := read(ctx, contextReader{ctx, r}, o, out)
	if err == nil {
		err = out.flush()
	}
	return out.summary, err
}

func read(ctx context.Context, r io.Reader, o Options, out *emitter) error {
	format := strings.ToLower(o.Format)
	if !slices.Contains([]string{"", "sql", "sqlite", "csv"}, format) {
		return refuse("unknown --format %q: use sql, sqlite or csv", o.Format)
	}
	raw := bufio.NewReader(r)
	magic, err := peek(raw, 32)
	if err != nil {
		return err
	}
	var text *textReader
	switch {
	case bytes.HasPrefix(magic, []byte("SQLite format 3\x00")):
		if format = cmp.Or(format, "sqlite"); format != "sqlite" {
			return refuse("this is a SQLite file, not %s: leave out --format", format)
		}
	case len(magic) == 0:
		return refuse("the file is empty")
	case format == "sqlite":
		return refuse("this is not a SQLite file, or it is encrypted")
	case bytes.HasPrefix(magic, []byte("PK\x03\x04")), bytes.HasPrefix(magic, []byte("\xd0\xcf\x11\xe0")):
		return refuse("this is a spreadsheet workbook or a zip archive: save the sheet as CSV, or unpack it")
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return refuse("this file is compressed with gzip: unpack it first")
	default:
		if text, err = newTextReader(raw, o.Encoding); err != nil {
			return err
		}
		format = cmp.Or(format, textFormat(o, text.head))
	}
	out.summary.Format = format
	switch {
	case format == "csv":
		return readCSV(ctx, text, o, out)
	case o.Table != "":
		return refuse("--table is for CSV, and this file names its own tables: leave it out")
	case format == "sql":
		return readSQL(ctx, text, o.TempDir, out)
	case format == "sqlite":
		if magic := slices.Concat(magic, make([]byte, 19)); magic[18] == 2 {
			out.note("This database uses a write-ahead log. If a -wal file lies beside it, the latest changes are there and were not read: sqlite3's .backup makes a whole copy.")
		}
		return readDatabase(ctx, raw, o.TempDir, out)
	}
	return refuse("this is not a SQLite file, or it is encrypted; for text, pass --format sql or --format csv")
}

// textFormat tells SQL from CSV. It gives "" for what is named as a database and is not SQL.
func textFormat(o Options, head string) string {
	switch ext := strings.ToLower(filepath.Ext(o.Name)); {
	case ext == ".sql":
		return "sql"
	case ext == ".csv" || ext == ".tsv":
		return "csv"
	case o.Table == "" && (looksLikeSQL(head) || o.Name == ""):
		return "sql"
	case ext == ".db" || strings.HasPrefix(ext, ".sqlite"):
		return ""
	}
	return "csv"
}

func looksLikeSQL(head string) bool {
	l := lexer{text: head}
	first := l.next()
	opens := first.is("PRAGMA", "BEGIN", "CREATE", "INSERT", "REPLACE", "DROP", "ALTER", "UPDATE", "DELETE", "WITH", "SELECT", "SAVEPOINT")
	return first == "" || opens && l.next() != ","
}

func peek(r *bufio.Reader, n int) ([]byte, error) {
	b, err := r.Peek(n)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return b, err
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// spool copies r to a private temporary file, which the caller must discard.
func spool(r io.Reader, dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "canvass-import-")
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(f, r); err != nil {
		discard(f)
		return nil, err
	}
	return f, nil
}

func discard(f *os.File) {
	_ = f.Close()
	_ = os.Remove(f.Name())
}
