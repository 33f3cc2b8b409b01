package ingest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/pb"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.1500s\nwant %.1500s", what, got, want)
	}
}

// file is a database. Imports go into it as they do into a replica, under the guard.
type file struct {
	testing.TB
	path string
}

func newFile(t testing.TB, sql string) file {
	t.Helper()
	f := file{t, filepath.Join(t.TempDir(), "a #1?%.db")}
	conn := f.open()
	defer conn.Close()
	check(t, conn.Exec("PRAGMA synchronous=OFF; PRAGMA foreign_keys=OFF;"+sql))
	return f
}

func (f file) open() *sqlite3.Conn {
	conn, err := sqlite3.OpenFlags(f.path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	check(f, err)
	check(f, errors.Join(fts5.Register(conn), rtree.Register(conn)))
	return conn
}

func (f file) bytes() string {
	b, err := os.ReadFile(f.path)
	check(f, err)
	return string(b)
}

func (f file) result(sql string) *pb.Result {
	f.Helper()
	db := database{f.Context(), f.open()}
	defer db.conn.Close()
	var result pb.Result
	check(f, db.each(sql, func(row []*pb.Value) error {
		result.Rows = append(result.Rows, &pb.Row{Values: append([]*pb.Value(nil), row...)})
		return nil
	}))
	return &result
}

// query spells each value so that its type shows.
func (f file) query(sql string) string {
	f.Helper()
	var b []byte
	for _, row := range f.result(sql).Rows {
		b = appendTuple(b, row.Values)
	}
	return string(b)
}

func (f file) dump(tables ...string) string {
	f.Helper()
	var b strings.Builder
	check(f, Dump(f.Context(), f.path, &b, tables...))
	return b.String()
}

func (f file) load(r io.Reader, o Options) (Summary, error) {
	f.Helper()
	o.TempDir = f.TempDir()
	o.Columns = func(table string) ([]Column, error) {
		return ColumnsOf(f.result("PRAGMA table_xinfo(" + quoteName(table) + ")")), nil
	}
	var stmts []*pb.Statement
	var lines []uint64
	summary, err := Read(f.Context(), r, o, func(s *pb.Statement, line uint64) error {
		stmts, lines = append(stmts, s), append(lines, line)
		return nil
	})
	if left, _ := os.ReadDir(o.TempDir); len(left) > 0 {
		f.Errorf("temporary files were left: %v", left)
	}
	if err != nil {
		return summary, err
	}
	w, err := guard.OpenWriter(guard.Options{Path: f.path})
	check(f, err)
	defer func() { check(f, w.Close()) }()
	check(f, w.Own("PRAGMA synchronous=OFF", nil))
	outcome, err := w.RunAlone(f.Context(), guard.Txn{
		Body: &pb.Body{Atomic: true, Migrate: true, Seed: make([]byte, 16)},
		More: func(part int) ([]*pb.Statement, []uint64, error) {
			start, end := min(part*1000, len(stmts)), min((part+1)*1000, len(stmts))
			return stmts[start:end], lines[start:end], nil
		},
	})
	check(f, err)
	check(f, w.Commit())
	if outcome.State != pb.Outcome_COMMITTED {
		return summary, fmt.Errorf("rejected: %s", outcome.Error)
	}
	return summary, nil
}

func (f file) mustLoad(text string, o Options) Summary {
	f.Helper()
	summary, err := f.load(strings.NewReader(text), o)
	check(f, err)
	return summary
}

func (f file) refuses(text string, o Options, want string) {
	f.Helper()
	if _, err := f.load(strings.NewReader(text), o); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), want) {
		f.Errorf("%.80q: got %v, want a refusal with %q", text, err, want)
	}
}
