package guard

import (
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// schema is what a writer's connection remembers of the schema.
type schema struct {
	version int64
	known   bool // virtual and shadows are up to date
	virtual bool // there is a virtual table
	shadows map[string]bool
	columns map[string][]string
	// edits counts what may have changed the schema; settled is its value at the
	// end of the last batch.
	edits, settled int
}

// schemaChanged forgets all that depends on the schema. A cached statement
// would recompile itself, but the steps of its first try would count.
func (c *conn) schemaChanged(mayAddVirtual bool) {
	c.forgetStatements()
	c.schema.columns = nil
	c.schema.edits++
	if mayAddVirtual || c.schema.virtual {
		c.schema.known = false
	}
}

// checkSchema notices changes that were made other than by users' statements.
func (c *conn) checkSchema() error {
	var version int64
	err := c.exec("PRAGMA schema_version", func(s *sqlite3.Stmt) error {
		version = s.ColumnInt64(0)
		return nil
	})
	if err != nil {
		return c.local(err)
	}
	if version != c.schema.version {
		c.schema.version = version
		c.schemaChanged(true)
	}
	return nil
}

// learnSchema finds the virtual tables and their shadow tables.
func (c *conn) learnSchema() error {
	if c.schema.known {
		return nil
	}
	virtual, err := c.names("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage = 0")
	if err != nil {
		return err
	}
	c.schema.shadows = map[string]bool{}
	if len(virtual) > 0 {
		shadows, err := c.names("SELECT name FROM pragma_table_list() WHERE type = 'shadow'")
		if err != nil {
			return err
		}
		for _, name := range shadows {
			c.schema.shadows[name] = true
		}
	}
	c.schema.virtual, c.schema.known = len(virtual) > 0, true
	return nil
}

// names returns the first column of a query of our own.
func (c *conn) names(sql string, args ...any) (names []string, err error) {
	err = c.exec(sql, func(s *sqlite3.Stmt) error {
		names = append(names, s.ColumnText(0))
		return nil
	}, args...)
	if err != nil {
		return nil, c.local(err)
	}
	return names, nil
}

// storedColumns leaves out hidden and virtual generated columns.
func (c *conn) storedColumns(table string) (columns []string, err error) {
	if columns, ok := c.schema.columns[table]; ok {
		return columns, nil
	}
	defer c.rescue(&err)
	err = c.exec("PRAGMA main.table_xinfo("+sqlite3.Quote(table)+")", func(s *sqlite3.Stmt) error {
		const name, hidden, ordinary, stored = 1, 6, 0, 3
		if kind := s.ColumnInt(hidden); kind == ordinary || kind == stored {
			columns = append(columns, s.ColumnText(name))
		}
		return nil
	})
	if err != nil {
		return nil, c.local(err)
	}
	if c.schema.columns == nil {
		c.schema.columns = map[string][]string{}
	}
	c.schema.columns[table] = columns
	return columns, nil
}

const errForeignKey rejection = "FOREIGN KEY constraint failed"

// checkDeferredKeys finds what would otherwise fail only the batch's COMMIT.
func (c *conn) checkDeferredKeys() error {
	broken, _, err := c.sqlite.Status(sqlite3.DBSTATUS_DEFERRED_FKS, false)
	if err == nil && broken != 0 {
		return errForeignKey
	}
	return err
}

// checkAllKeys ends a migrate transaction. It takes the tables by name, since
// SQLite's own order depends on the connection's history.
func (c *conn) checkAllKeys() error {
	tables, err := c.names("SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%REFERENCES%' ORDER BY name")
	if err != nil {
		return err
	}
	for _, table := range tables {
		if isReserved(table) {
			continue
		}
		c.startStatement(verbPragma)
		stmt, _, err := c.sqlite.Prepare("PRAGMA main.foreign_key_check(" + sqlite3.Quote(table) + ")")
		if err != nil {
			return c.judge(err)
		}
		if stmt.Step() {
			err = orphan(table, stmt)
		} else {
			err = c.judge(stmt.Err())
		}
		stmt.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// orphan describes a row of PRAGMA foreign_key_check.
func orphan(table string, check *sqlite3.Stmt) rejection {
	row := "a row" // of a table WITHOUT ROWID
	if check.ColumnType(1) != sqlite3.NULL {
		row = fmt.Sprintf("row %d", check.ColumnInt64(1))
	}
	return reject(fmt.Sprintf("%s: %s of %s has no parent in %s", errForeignKey, row, table, check.ColumnText(2)))
}

func isVirtual(token string) bool { return strings.EqualFold(token, "VIRTUAL") }
