package guard

import (
	"fmt"

	"github.com/ncruces/go-sqlite3"
)

// exec runs our own SQL. It may panic, like any call into SQLite.
func (c *conn) exec(sql string, row func(*sqlite3.Stmt) error, args ...any) error {
	was := c.mode
	c.mode = trusted
	err := c.execTrusted(sql, row, args)
	c.mode = was
	return err
}

// control runs a statement of our own that returns no rows.
func (c *conn) control(sql string) error {
	if err := c.exec(sql, nil); err != nil {
		return c.local(err)
	}
	return nil
}

func (c *conn) execTrusted(sql string, row func(*sqlite3.Stmt) error, args []any) error {
	stmt := c.own[sql]
	// A statement that is busy is being run by a caller further up.
	if stmt == nil || stmt.Busy() {
		return c.execFresh(sql, row, args)
	}
	err := stepOwn(stmt, row, args)
	_ = stmt.Reset() // repeats the step's error
	if len(args) > 0 {
		_ = stmt.ClearBindings() // cannot fail
	}
	return err
}

func (c *conn) execFresh(sql string, row func(*sqlite3.Stmt) error, args []any) error {
	stmt, tail, err := c.sqlite.Prepare(sql)
	if err != nil || stmt == nil {
		return err
	}
	v, script := verbOf(sql), skipEmpty(tail) != ""
	if v.isDDL() || script {
		c.schemaChanged(true)
	} else if v != verbPragma && c.own[sql] == nil && len(c.own) < maxCached {
		// A PRAGMA is not kept, because it may do its work when it is compiled.
		c.own[sql] = stmt
		return c.execTrusted(sql, row, args)
	}
	err = stepOwn(stmt, row, args)
	stmt.Close()
	if err != nil || !script {
		return err
	}
	return c.sqlite.Exec(tail)
}

func stepOwn(stmt *sqlite3.Stmt, row func(*sqlite3.Stmt) error, args []any) error {
	for i, arg := range args {
		var err error
		switch v := arg.(type) {
		case nil:
			err = stmt.BindNull(i + 1)
		case int64:
			err = stmt.BindInt64(i+1, v)
		case string:
			err = stmt.BindText(i+1, v)
		case []byte:
			err = bindBlob(stmt, i+1, v)
		default:
			err = fmt.Errorf("argument %d is not an int64, string, []byte or nil", i+1)
		}
		if err != nil {
			return err
		}
	}
	for stmt.Step() {
		if row != nil {
			if err := row(stmt); err != nil {
				return err
			}
		}
	}
	return stmt.Err()
}
