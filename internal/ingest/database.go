package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"github.com/canvassdb/canvass/internal/pb"
)

func readDatabase(ctx context.Context, r io.Reader, tempDir string, out *emitter) error {
	f, err := spool(r, tempDir)
	if err != nil {
		return err
	}
	defer discard(f)
	return copyDatabase(ctx, f.Name(), copier{out: out})
}

// database is a SQLite file that nobody is writing, and that is not trusted:
// none of its views, triggers or functions run.
type database struct {
	ctx  context.Context
	conn *sqlite3.Conn
}

func openDatabase(ctx context.Context, path string) (*database, error) {
	conn, err := sqlite3.OpenFlags("file:"+url.PathEscape(path)+"?immutable=1", sqlite3.OPEN_READONLY|sqlite3.OPEN_URI)
	if err != nil {
		return nil, err
	}
	conn.SetInterrupt(ctx)
	conn.Limit(sqlite3.LIMIT_LENGTH, MaxStatement)
	_, noViews := conn.Config(sqlite3.DBCONFIG_ENABLE_VIEW, false)
	_, distrust := conn.Config(sqlite3.DBCONFIG_TRUSTED_SCHEMA, false)
	_, defend := conn.Config(sqlite3.DBCONFIG_DEFENSIVE, true)
	err = errors.Join(noViews, distrust, defend, fts5.Register(conn), rtree.Register(conn), conn.Exec("PRAGMA cell_size_check=ON"))
	if err != nil {
		_ = conn.Close()
		return nil, blame(ctx, "the database cannot be read", err)
	}
	return &database{ctx, conn}, nil
}

// each calls f for every row of a query. f may keep the values, but not the slice.
func (d *database) each(query string, f func(row []*pb.Value) error) error {
	const trouble = "the database cannot be read"
	stmt, _, err := d.conn.Prepare(query)
	if err != nil {
		return blame(d.ctx, trouble, err)
	}
	defer stmt.Close()
	row := make([]*pb.Value, stmt.ColumnCount())
	for stmt.Step() {
		for i := range row {
			row[i] = columnValue(stmt, i)
		}
		if err := f(row); err != nil {
			return err
		}
	}
	if err := stmt.Err(); err != nil {
		return blame(d.ctx, trouble, err)
	}
	return nil
}

func columnValue(stmt *sqlite3.Stmt, i int) *pb.Value {
	switch stmt.ColumnType(i) {
	case sqlite3.INTEGER:
		return pb.Integer(stmt.ColumnInt64(i))
	case sqlite3.FLOAT:
		return pb.Real(stmt.ColumnFloat(i))
	case sqlite3.TEXT:
		return &pb.Value{Kind: pb.Value_TEXT, Data: append([]byte(nil), stmt.ColumnRawText(i)...)}
	case sqlite3.BLOB:
		return pb.Blob(stmt.ColumnBlob(i, nil))
	default:
		return pb.Null()
	}
}

// blame sorts an error of SQLite's into this machine's fault or the file's.
func blame(ctx context.Context, where string, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, sqlite3.IOERR), errors.Is(err, sqlite3.FULL), errors.Is(err, sqlite3.CANTOPEN):
		return fmt.Errorf("%s: %w", where, err)
	case errors.Is(err, sqlite3.TOOBIG):
		return refuse("%s: a value is over the limit of %d MiB", where, MaxRow>>20)
	}
	return refuse("%s: %q", where, err.Error())
}

// catch, when deferred, makes an error of the panic with which the SQLite
// driver reports that it ran out of memory or stack.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("SQLite gave up on this file: %v", p)
	}
}
