package ingest

import (
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
)

// virtualTable is a parsed CREATE VIRTUAL TABLE. Such a table keeps its data in
// shadow tables, which a replica lets nobody write, so it is copied by its rows.
type virtualTable struct {
	name, sql, module string
	// external means that an FTS5 table indexes the text of another table.
	external bool
	// contentless means that it keeps an index and no text.
	contentless bool
}

func parseVirtual(sql string) (v virtualTable, ok bool) {
	t := targetOf(sql)
	if t.verb != "virtual" {
		return v, false
	}
	l := t.rest
	v = virtualTable{name: token(sql[l.start:l.end]).unquoted(), sql: sql}
	l.accept("USING")
	v.module = l.name()
	for t := l.next(); t != "" && v.module == "fts5"; t = l.next() {
		if t.is("content") && l.accept("=") {
			source := l.next()
			v.contentless = source.unquoted() == "" || source.is(",", ")")
			v.external = !v.contentless
		}
	}
	return v, true
}

// shadows names the table's shadow tables, in lower case.
func (v virtualTable) shadows() []string {
	var names []string
	switch v.module {
	case "fts5":
		if names = []string{"_data", "_idx", "_docsize", "_config"}; !v.external {
			names = append(names, "_content")
		}
	case "rtree", "rtree_i32":
		names = []string{"_node", "_rowid", "_parent"}
	}
	for i := range names {
		names[i] = strings.ToLower(v.name) + names[i]
	}
	return names
}

func (v virtualTable) supported() error {
	if v.shadows() == nil && v.module != "fts5vocab" {
		return refuse("table %q uses the module %q, and Canvass has only FTS5 and R*Tree: convert it, or drop it from a copy of the database", v.name, v.module)
	}
	return nil
}

// fill copies a virtual table's settings and rows. It comes after the tables
// and views that it may index.
func (c copier) fill(v virtualTable) error {
	if v.module == "fts5" {
		err := c.db.each("SELECT k, v FROM "+quoteName(v.name+"_config")+" WHERE k <> 'version'", func(row []*pb.Value) error {
			return c.out.statement(insertInto(v.name, []string{v.name, "rank"}) + string(appendTuple(nil, row)))
		})
		if err != nil {
			return err
		}
	}
	switch {
	case v.shadows() == nil:
		return nil
	case v.external:
		return c.out.statement(insertInto(v.name, []string{v.name}) + "('rebuild')")
	case v.contentless:
		// The first record holds the table's totals, led by its number of rows.
		return c.db.each("SELECT 1 FROM "+quoteName(v.name+"_data")+" WHERE id = 1 AND hex(substr(block, 1, 1)) NOT IN ('', '00')", func([]*pb.Value) error {
			return refuse("the FTS5 table %q is contentless, so the text that it indexes cannot be read back: drop it from a copy of the database, and fill it again after the import", v.name)
		})
	}
	return c.rows(v.name, v.module == "fts5")
}
