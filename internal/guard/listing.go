package guard

import (
	"slices"
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
)

// SQLite lets no view or authorizer stand in for sqlite_master, but a common
// table expression can. This is only tidiness, and only for queries: the
// authorizer is what keeps users out of our tables.

const notOurs = ` NOT LIKE '\_canvass\_%' ESCAPE '\')`

// listings defines each of SQLite's lists of tables anew, without ours.
const listings = ` sqlite_master AS (SELECT * FROM main.sqlite_master WHERE tbl_name` + notOurs +
	`, sqlite_schema AS (SELECT * FROM main.sqlite_master WHERE tbl_name` + notOurs +
	`, pragma_table_list AS (SELECT * FROM main.pragma_table_list WHERE name` + notOurs + ` `

// mayList reports whether sql names one of SQLite's lists of tables.
func mayList(sql string) bool {
	lists := []string{"sqlite_master", "sqlite_schema", "table_list", "pragma_table_list"}
	return strings.Contains(sql, "_") && anyToken(sql, func(token string) bool {
		return slices.ContainsFunc(lists, func(name string) bool { return strings.EqualFold(token, name) })
	})
}

// withListings puts the listings in front of a SELECT.
func withListings(sql string) (_ string, ok bool) {
	switch first, rest := nextToken(sql); strings.ToUpper(first) {
	case "SELECT":
		return "WITH" + listings + sql, true
	case "WITH":
		if second, after := nextToken(rest); strings.EqualFold(second, "RECURSIVE") {
			rest = after // SQLite does not need the word
		}
		return "WITH" + listings + "," + rest, true
	}
	return "", false
}

// dropOwnRows covers what the listings cannot: a PRAGMA, main.sqlite_master,
// and a query that uses sqlite_master's rowid.
func dropOwnRows(result *pb.Result) {
	for i, column := range result.Columns {
		if strings.EqualFold(column, "name") || strings.EqualFold(column, "tbl_name") {
			result.Rows = slices.DeleteFunc(result.Rows, func(row *pb.Row) bool {
				name := string(row.Values[i].Data)
				return isReserved(strings.TrimPrefix(name, "sqlite_autoindex_"))
			})
		}
	}
}
