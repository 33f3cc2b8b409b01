package sqlstate

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/guard"
)

// plain is an unguarded connection, for work that runs no SQL of users'.
type plain struct{ *sqlite3.Conn }

// withPlain calls do with a connection of its own to an existing file.
func withPlain(path string, do func(plain) error) (err error) {
	defer catch(&err)
	c, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE)
	if err != nil {
		return classify(err)
	}
	defer c.Close()
	if err := guard.Mend(c); err != nil {
		return err
	}
	return classify(do(plain{c}))
}

func (c plain) exec(sql string) error { return classify(c.Exec(sql)) }

// Own implements querier, for integer arguments.
func (c plain) Own(sql string, row func(*sqlite3.Stmt) error, args ...any) error {
	s, _, err := c.Prepare(sql)
	if err != nil {
		return err
	}
	defer s.Close()
	for i, arg := range args {
		if err := s.BindInt64(i+1, arg.(int64)); err != nil {
			return err
		}
	}
	for s.Step() {
		if err := row(s); err != nil {
			return err
		}
	}
	return s.Err()
}

// catch turns a panic into an error. SQLite panics when it runs out of memory.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("SQLite failed: %v", p)
	}
}

// classify marks SQLite's reports of corruption with ErrDamaged.
func classify(err error) error {
	if !errors.Is(err, ErrDamaged) && (errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.NOTADB) || errors.Is(err, sqlite3.IOERR_DATA)) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// fileURI names an absolute path to SQLite, whatever characters are in it.
func fileURI(path, query string) string {
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	if filepath.VolumeName(path[1:]) != "" {
		path = path[1:]
	}
	return (&url.URL{Scheme: "file", Opaque: (&url.URL{Path: path}).EscapedPath(), RawQuery: query}).String()
}
