package sqldriver

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass"
)

type rows struct {
	of   canvass.Result
	next int
}

func (r *rows) Columns() []string { return r.of.Columns }
func (r *rows) Close() error      { return nil }

func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return strings.ToUpper(r.of.Types[i]) }

func (r *rows) Next(dest []driver.Value) error {
	if r.next == len(r.of.Values) {
		return io.EOF
	}
	for i, v := range r.of.Values[r.next] {
		dest[i] = v
	}
	r.next++
	return nil
}

// Time scans a time into t, from any form that SQLite's date functions take.
// NULL gives the zero time.
//
//	err := row.Scan(&item, sqldriver.Time(&soldAt))
func Time(t *time.Time) sql.Scanner { return timeScanner{t} }

type timeScanner struct{ t *time.Time }

func (s timeScanner) Scan(v any) (err error) {
	if v == nil {
		*s.t = time.Time{}
		return nil
	}
	if *s.t, err = sqlite3.TimeFormatAuto.Decode(v); err != nil {
		return fmt.Errorf("canvass: %q is not a time: %w", fmt.Sprint(v), err)
	}
	return nil
}
