package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
)

// sink takes a database as statements and rows: for an import, or for a dump.
type sink interface {
	statement(sql string) error
	row(insert string, values []*pb.Value) error
}

// copier walks a SQLite file in an order that rebuilds it: tables and their
// rows, then indexes and views, then triggers, which must not fire on those rows.
type copier struct {
	db  *database
	out sink
	// only, if set, limits the copy to these tables and views.
	only []string
	// shadows copies a contentless FTS5 table, which has no rows to read, by its
	// shadow tables. sqlite3 can load that; a replica cannot.
	shadows bool
}

type object struct{ kind, name, sql string }

func copyDatabase(ctx context.Context, path string, c copier) (err error) {
	defer catch(&err)
	if c.db, err = openDatabase(ctx, path); err != nil {
		return err
	}
	defer c.db.conn.Close()
	objects, virtual, err := c.schema()
	if err != nil {
		return err
	}
	counted := map[string]bool{}
	for _, o := range objects {
		if err := c.out.statement(o.sql); err != nil {
			return err
		}
		if o.kind == "table" {
			counted[o.name] = true
			if err := c.rows(o.name, true); err != nil {
				return fmt.Errorf("table %q: %w", o.name, err)
			}
		}
	}
	for _, v := range virtual {
		if err := c.fill(v); err != nil {
			return err
		}
	}
	if err := c.sequences(counted); err != nil {
		return err
	}
	return c.db.each("PRAGMA user_version", func(row []*pb.Value) error {
		if row[0].Integer == 0 || len(c.only) > 0 {
			return nil
		}
		return c.out.statement(fmt.Sprintf("PRAGMA user_version=%d", row[0].Integer))
	})
}

// schema lists what to create, in order, and the virtual tables to fill afterwards.
func (c copier) schema() (objects []object, virtual []virtualTable, err error) {
	const query = `SELECT type, name, sql, tbl_name FROM sqlite_schema
		WHERE sql NOT NULL AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND tbl_name NOT LIKE '\_canvass\_%' ESCAPE '\'
		ORDER BY CASE type WHEN 'table' THEN 0 WHEN 'index' THEN 1 WHEN 'view' THEN 2 ELSE 3 END,
			sql NOT LIKE 'CREATE VIRTUAL%', rowid`
	// Virtual tables are listed first, so shadow says of each shadow table whether to copy it.
	shadow := map[string]bool{}
	var declarations []object
	missing := slices.Clone(c.only)
	err = c.db.each(query, func(row []*pb.Value) error {
		o, table := object{string(row[0].Data), string(row[1].Data), string(row[2].Data)}, token(row[3].Data)
		if copied, ok := shadow[strings.ToLower(string(table))]; ok {
			if copied {
				objects = append(objects, o)
			}
			return nil
		}
		if len(c.only) > 0 && !table.is(c.only...) {
			return nil
		}
		missing = slices.DeleteFunc(missing, func(name string) bool { return table.is(name) })
		v, ok := parseVirtual(o.sql)
		if !ok {
			objects = append(objects, o)
			return nil
		}
		raw := v.contentless && c.shadows
		for _, name := range v.shadows() {
			shadow[name] = raw
		}
		if o.kind = "virtual"; raw {
			o.sql = "PRAGMA writable_schema=ON;\n" + v.schemaRow() + ";\nPRAGMA writable_schema=OFF"
		} else {
			virtual = append(virtual, v)
		}
		declarations = append(declarations, o)
		return v.supported()
	})
	// They are created after the other tables, since each reserves names such as x_content.
	tables := slices.IndexFunc(objects, func(o object) bool { return o.kind != "table" })
	if tables < 0 {
		tables = len(objects)
	}
	objects = slices.Insert(objects, tables, declarations...)
	if err == nil && len(missing) > 0 {
		err = refuse("there is no table %q", missing[0])
	}
	return objects, virtual, err
}

// rows copies a table's stored columns, and if asked its rowids.
func (c copier) rows(table string, rowids bool) error {
	var columns []string
	aliases := []string{"rowid", "_rowid_", "oid"}
	keyed := false
	err := c.db.each("PRAGMA table_xinfo("+quoteName(table)+")", func(row []*pb.Value) error {
		name, key, hidden := string(row[1].Data), row[5].Integer, row[6].Integer
		aliases = slices.DeleteFunc(aliases, func(alias string) bool { return token(name).is(alias) })
		if keyed = keyed || key > 0; hidden == 0 {
			columns = append(columns, name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// A primary key with no index is the rowid itself. One with an index points
	// to the rowid as column -1, unless the table is WITHOUT ROWID.
	hiddenRowid := !keyed
	err = c.db.each("PRAGMA index_list("+quoteName(table)+")", func(index []*pb.Value) error {
		if string(index[3].Data) != "pk" {
			return nil
		}
		return c.db.each("PRAGMA index_xinfo("+quoteName(string(index[1].Data))+")", func(column []*pb.Value) error {
			hiddenRowid = hiddenRowid || column[1].Integer == -1
			return nil
		})
	})
	if err != nil {
		return err
	}
	if rowids && hiddenRowid && len(aliases) > 0 && len(columns) < MaxColumns {
		columns = slices.Insert(columns, 0, aliases[0])
	}
	insert := insertInto(table, columns)
	return c.db.each("SELECT "+nameList(columns)+" FROM "+quoteName(table)+" NOT INDEXED", func(row []*pb.Value) error {
		return c.out.row(insert, row)
	})
}

// sequences copies the AUTOINCREMENT counters of these tables.
func (c copier) sequences(tables map[string]bool) error {
	found := false
	err := c.db.each("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_sequence'", func([]*pb.Value) error {
		return c.db.each("SELECT name, seq FROM sqlite_sequence", func(row []*pb.Value) error {
			if !tables[string(row[0].Data)] {
				return nil
			}
			found = true
			return c.out.statement("INSERT INTO sqlite_sequence VALUES" + string(appendTuple(nil, row)))
		})
	})
	if err != nil || !found {
		return err
	}
	return c.out.statement(dropOldSequences)
}
