package guard

import (
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// OwnPrefix starts the name of each of our own tables.
const OwnPrefix = "_canvass_"

const (
	errReserved    rejection = "names that start with " + OwnPrefix + " are reserved"
	errTransaction rejection = "BEGIN, COMMIT, ROLLBACK and SAVEPOINT are not allowed: send the statements in one request, with the transaction option"
	errAttach      rejection = "ATTACH and DETACH are not allowed: import the other file instead"
	errUpkeep      rejection = "ANALYZE, VACUUM and REINDEX are not allowed: replicas could come to differ"
	errExplain     rejection = "EXPLAIN is not allowed in a write: send it as a query"
	errTemp        rejection = "temporary tables, views and triggers are not allowed: use WITH, or an ordinary table"
	errNoSchema    rejection = "the writer role cannot change the schema: ask an admin"
	errQueryWrites rejection = "attempt to change database via query operation"
	errKeysPragma  rejection = "foreign keys cannot be switched off or deferred by PRAGMA: use the migrate option"
	errNUL         rejection = "SQL contains a NUL byte: pass such a value as an argument"
)

func unportable(what string) rejection {
	return reject(what + " is not allowed in a write, because replicas could get different results: work the value out first and pass it as an argument")
}

// isReserved includes the prefix without its last underscore, because a
// virtual table of that name would make shadow tables with the prefix.
func isReserved(name string) bool {
	return hasPrefixFold(name, OwnPrefix) || strings.EqualFold(name, OwnPrefix[:len(OwnPrefix)-1])
}

// screen refuses a statement by its kind, before it is compiled.
func (c *conn) screen(v verb, sql string) rejection {
	switch {
	case v == verbTransaction:
		return errTransaction
	case v == verbAttach:
		return errAttach
	case c.mode == reading && (v.isDDL() || v == verbUpkeep):
		return errQueryWrites
	case v == verbUpkeep:
		return errUpkeep
	case v == verbExplain && c.mode == writing:
		return errExplain
	case v.isDDL() && c.txn.NoSchema:
		return errNoSchema
	case v.isDDL() && anyToken(sql, isReserved):
		// The authorizer is not told the target of RENAME or REFERENCES.
		return errReserved
	}
	return ""
}

// authorize is SQLite's authorizer. It is also asked about the statements that
// ALTER TABLE and virtual tables run for themselves, at times that depend on
// what is cached, so it must let all of those pass.
func (c *conn) authorize(action sqlite3.AuthorizerActionCode, name, detail, schema, _ string) sqlite3.AuthorizerReturnCode {
	if c.mode == trusted {
		return sqlite3.AUTH_OK
	}
	if action == sqlite3.AUTH_PRAGMA && c.setsAside(strings.ToLower(name), detail) {
		return sqlite3.AUTH_IGNORE
	}
	why := c.objection(action, name, detail, schema)
	if why == "" {
		return sqlite3.AUTH_OK
	}
	if c.refused == "" {
		c.refused = why
	}
	return sqlite3.AUTH_DENY
}

func (c *conn) objection(action sqlite3.AuthorizerActionCode, name, detail, schema string) rejection {
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_RECURSIVE:
		return ""
	case sqlite3.AUTH_FUNCTION:
		return c.functionObjection(strings.ToLower(detail))
	case sqlite3.AUTH_PRAGMA:
		return c.pragmaObjection(strings.ToLower(name), detail)
	case sqlite3.AUTH_READ:
		return c.readObjection(strings.ToLower(name), strings.ToLower(detail))
	case sqlite3.AUTH_INSERT, sqlite3.AUTH_UPDATE, sqlite3.AUTH_DELETE:
		// CREATE TRIGGER temp.x is reported as being in main, but inserts in temp.
		if action == sqlite3.AUTH_INSERT && schema == "temp" {
			return errTemp
		}
		return reservedObjection(name)
	case sqlite3.AUTH_CREATE_VTABLE:
		if !virtualModules.has(strings.ToLower(detail)) {
			return reject("no such module: " + detail)
		}
		return reservedObjection(name)
	case sqlite3.AUTH_CREATE_TABLE, sqlite3.AUTH_CREATE_INDEX, sqlite3.AUTH_CREATE_VIEW, sqlite3.AUTH_CREATE_TRIGGER,
		sqlite3.AUTH_DROP_TABLE, sqlite3.AUTH_DROP_INDEX, sqlite3.AUTH_DROP_VIEW, sqlite3.AUTH_DROP_TRIGGER,
		sqlite3.AUTH_DROP_VTABLE, sqlite3.AUTH_ALTER_TABLE, sqlite3.AUTH_REINDEX:
		if isReserved(detail) {
			return errReserved
		}
		return reservedObjection(name)
	case sqlite3.AUTH_CREATE_TEMP_TABLE, sqlite3.AUTH_CREATE_TEMP_INDEX, sqlite3.AUTH_CREATE_TEMP_VIEW, sqlite3.AUTH_CREATE_TEMP_TRIGGER:
		return errTemp
	}
	return "not authorized"
}

func reservedObjection(name string) rejection {
	if isReserved(name) {
		return errReserved
	}
	return ""
}

func (c *conn) readObjection(table, column string) rejection {
	switch {
	case c.mode != writing:
	case table == "pragma_data_version", table == "pragma_page_size":
		return unportable(table)
	case table != "sqlite_master" && table != "sqlite_schema":
	case column == "rootpage" && c.verb != verbDrop && c.verb != verbAlter:
		return unportable("sqlite_master.rootpage")
	}
	return reservedObjection(table)
}

func (c *conn) functionObjection(name string) rejection {
	if name == "assert" {
		c.asserts = true
	}
	if c.mode != writing || portableFunctions.has(name) || c.verb == verbAlter && strings.HasPrefix(name, "sqlite_") {
		return ""
	}
	return unportable(name + "()")
}

// setsAside reports whether a PRAGMA only asks for what is already so, as the
// lines at the top of a dump do.
func (c *conn) setsAside(name, value string) bool {
	if c.mode != writing || c.verb != verbPragma || value == "" {
		return false
	}
	if c.txn.Body.Migrate {
		return name == "foreign_keys" || name == "defer_foreign_keys"
	}
	return name == "foreign_keys" && truths.has(strings.ToLower(value))
}

func (c *conn) pragmaObjection(name, value string) rejection {
	if c.mode == reading {
		switch {
		case describingPragmas.has(name), checkingPragmas.has(name):
			return reservedObjection(value)
		case value == "" && settingPragmas.has(name):
			return ""
		case name == "user_version":
			return errQueryWrites
		}
		return reject("disallowed pragma: " + name)
	}
	switch {
	case c.verb != verbPragma:
		// FTS5 and R*Tree read the first two; ADD COLUMN runs the last.
		if name == "data_version" || name == "page_size" || name == "quick_check" && c.verb == verbAlter {
			return ""
		}
		return unportable("pragma_" + name)
	case describingPragmas.has(name), name == "foreign_key_check" && value != "":
		return reservedObjection(value)
	case name == "user_version" && value != "" && c.txn.NoSchema:
		return errNoSchema
	case name == "user_version":
		c.setsSchema = value != ""
		return ""
	case name == "foreign_key_check" && c.txn.Body.Migrate, name == "foreign_keys" && value == "":
		return ""
	case name == "foreign_keys", name == "defer_foreign_keys":
		return errKeysPragma
	}
	return reject("disallowed pragma: " + name)
}

// words is a set of lower-case names, each with a space on both sides.
type words string

func (w words) has(name string) bool {
	return !strings.Contains(name, " ") && strings.Contains(string(w), " "+name+" ")
}

const (
	truths         words = " 1 on true yes "
	virtualModules words = " fts5 fts5vocab rtree rtree_i32 "

	// describingPragmas depend on the schema alone.
	describingPragmas words = " table_info table_xinfo index_list index_info index_xinfo foreign_key_list "
	// checkingPragmas only read, with or without an argument.
	checkingPragmas words = " table_list foreign_key_check integrity_check quick_check "
	// settingPragmas only read when they have no argument.
	settingPragmas words = " application_id auto_vacuum busy_timeout cache_size collation_list compile_options" +
		" data_version database_list defer_foreign_keys encoding foreign_keys freelist_count function_list" +
		" journal_mode module_list page_count page_size pragma_list query_only recursive_triggers" +
		" schema_version synchronous user_version "

	// portableFunctions give the same result on every replica. It lists what is
	// allowed, so that a function that SQLite adds is refused until it is examined.
	portableFunctions words = " assert uuid random randomblob changes last_insert_rowid" +
		" abs char coalesce concat concat_ws format glob hex if ifnull iif instr length like likelihood likely" +
		" lower ltrim max min nullif octet_length printf quote regexp regexpi replace round rtrim sign soundex" +
		" substr substring subtype trim typeof unhex unicode unistr unistr_quote unlikely upper zeroblob" +
		" ceil ceiling degrees floor mod pi radians sqrt trunc" +
		" current_date current_time current_timestamp date datetime julianday strftime time timediff unixepoch" +
		" avg count group_concat string_agg sum total" +
		" cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number" +
		" -> ->> json json_array json_array_insert json_array_length json_error_position json_extract" +
		" json_group_array json_group_object json_insert json_object json_patch json_pretty json_quote" +
		" json_remove json_replace json_set json_type json_valid" +
		" jsonb jsonb_array jsonb_array_insert jsonb_extract jsonb_group_array jsonb_group_object jsonb_insert" +
		" jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set" +
		" match highlight snippet "
)
