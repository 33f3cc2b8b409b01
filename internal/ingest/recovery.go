package ingest

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// recovery gets the rows of virtual tables out of a dump, which holds only
// their shadow tables. It loads those into a scratch database, and at the end
// reads the virtual tables from there.
type recovery struct {
	ctx     context.Context
	tempDir string
	file    *os.File
	scratch *sqlite3.Conn

	tables  []*dumpedTable
	byName  map[string]*dumpedTable
	owners  map[string]*dumpedTable // by shadow table
	diverts map[string]bool         // the tables in the scratch database
}

type dumpedTable struct {
	virtualTable
	// shadowed means that its rows will come from its shadow tables, and direct
	// that they have come by INSERT. Some tools write both.
	shadowed, direct bool
	// deferred means that its CREATE waits for the end. It would reserve names
	// such as x_content, which a later table of the dump may have.
	deferred bool
}

func newRecovery(ctx context.Context, tempDir string) *recovery {
	return &recovery{
		ctx: ctx, tempDir: tempDir,
		byName: map[string]*dumpedTable{}, owners: map[string]*dumpedTable{}, diverts: map[string]bool{},
	}
}

// divert reports whether it has dealt with the statement.
func (r *recovery) divert(t target, stmt string, out *emitter) (bool, error) {
	switch {
	case t.verb == "virtual":
		v, _ := parseVirtual(strings.Clone(stmt))
		r.declare(v, false)
	case t.verb == "create" && (r.owners[t.name] != nil || looksLikeShadow(t)):
		r.diverts[strings.Clone(t.name)] = true
		if owner := r.owners[t.name]; owner != nil {
			owner.shadowed = true
		}
		return true, r.load(stmt, out.line)
	case t.verb != "insert":
	case r.diverts[t.name]:
		return true, r.load(stmt, out.line)
	case t.name == "sqlite_master" || t.name == "sqlite_schema":
		return true, r.schemaRow(t.rest, out)
	case r.byName[t.name] != nil:
		table := r.byName[t.name]
		table.direct = table.direct || !table.shadowed
		return !table.direct, nil
	}
	return false, nil
}

// looksLikeShadow knows shadow tables by the way that SQLite declares them. The
// dump of a vacuumed database has them before their virtual table.
func looksLikeShadow(t target) bool {
	var columns string
	switch t.name[strings.LastIndexByte(t.name, '_')+1:] {
	case "data":
		columns = "(id INTEGER PRIMARY KEY, block BLOB)"
	case "idx":
		columns = "(segid, term, pgno,"
	case "content":
		columns = "(id INTEGER PRIMARY KEY, c0"
	case "docsize":
		columns = "(id INTEGER PRIMARY KEY, sz BLOB"
	case "config":
		columns = "(k PRIMARY KEY, v)"
	case "rowid":
		columns = "(rowid INTEGER PRIMARY KEY,nodeno"
	case "node", "parent":
		columns = "(nodeno INTEGER PRIMARY KEY,"
	default:
		return false
	}
	l := t.rest
	quoted := l.text[l.start] == '\'' || l.text[l.start] == '"'
	return quoted && strings.HasPrefix(l.text[l.end:], columns)
}

// schemaRow takes a dump's write to sqlite_schema for the CREATE that it stands for.
func (r *recovery) schemaRow(l lexer, out *emitter) error {
	var sql string
	for t := l.next(); t != ""; t = l.next() {
		if t[0] == '\'' {
			sql = t.unquoted()
		}
	}
	v, ok := parseVirtual(strings.Clone(sql))
	if !ok {
		return refuse("line %d writes to sqlite_schema, which is allowed only to declare a virtual table", out.line)
	}
	if err := v.supported(); err != nil {
		return fmt.Errorf("line %d: %w", out.line, err)
	}
	r.declare(v, true)
	return nil
}

func (r *recovery) declare(v virtualTable, bySchemaRow bool) {
	table := &dumpedTable{virtualTable: v, shadowed: bySchemaRow, deferred: bySchemaRow}
	r.tables, r.byName[strings.ToLower(v.name)] = append(r.tables, table), table
	for _, name := range v.shadows() {
		r.owners[name] = table
		table.shadowed = table.shadowed || r.diverts[name]
	}
}

// load runs one of the file's statements on the scratch database. With no query
// and no function but those that spell text, its cost is bounded by its length.
func (r *recovery) load(stmt string, line uint64) (err error) {
	defer catch(&err)
	l := lexer{text: stmt}
	for t := l.next(); t != ""; t = l.next() {
		if t.is("SELECT", "WITH") {
			return refuse("line %d: a shadow table cannot be filled by a query", line)
		}
	}
	if r.scratch == nil {
		if err := r.open(); err != nil {
			return err
		}
	}
	if err := r.scratch.Exec(stmt); err != nil {
		return blame(r.ctx, fmt.Sprintf("line %d", line), err)
	}
	return nil
}

func (r *recovery) open() (err error) {
	if r.file, err = spool(strings.NewReader(""), r.tempDir); err != nil {
		return err
	}
	if r.scratch, err = sqlite3.OpenFlags(r.file.Name(), sqlite3.OPEN_READWRITE); err != nil {
		return err
	}
	r.scratch.SetInterrupt(r.ctx)
	r.scratch.Limit(sqlite3.LIMIT_LENGTH, MaxStatement)
	if err := r.scratch.Exec("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN"); err != nil {
		return err
	}
	return r.scratch.SetAuthorizer(func(action sqlite3.AuthorizerActionCode, _, function, _, _ string) sqlite3.AuthorizerReturnCode {
		if action == sqlite3.AUTH_ATTACH || action == sqlite3.AUTH_FUNCTION && !token(function).is("replace", "char", "unistr") {
			return sqlite3.AUTH_DENY
		}
		return sqlite3.AUTH_OK
	})
}

// finish emits the rows of the virtual tables.
func (r *recovery) finish(out *emitter) (err error) {
	defer catch(&err)
	for name := range r.diverts {
		if r.owners[name] == nil {
			return refuse("the dump has the shadow table %q without its virtual table: dump the whole database", name)
		}
	}
	script := []string{"PRAGMA writable_schema=ON"}
	var wanted []virtualTable
	for _, table := range r.tables {
		if table.deferred {
			if err := out.statement(table.sql); err != nil {
				return err
			}
		}
		if !table.shadowed || table.direct || table.shadows() == nil {
			continue
		}
		if !r.diverts[table.shadows()[0]] {
			return refuse("the dump has the virtual table %q without its shadow tables: dump the whole database", table.name)
		}
		wanted, script = append(wanted, table.virtualTable), append(script, table.schemaRow())
	}
	if wanted == nil {
		return nil
	}
	if err := r.scratch.Exec(strings.Join(append(script, "COMMIT"), ";")); err != nil {
		return blame(r.ctx, "the dump's virtual tables", err)
	}
	db, err := openDatabase(r.ctx, r.file.Name())
	if err != nil {
		return err
	}
	defer db.conn.Close()
	for _, v := range wanted {
		if err := (copier{db: db, out: out}).fill(v); err != nil {
			return err
		}
	}
	return nil
}

// schemaRow declares the table without creating its shadow tables.
func (v virtualTable) schemaRow() string {
	return fmt.Sprintf("INSERT INTO sqlite_master(type,name,tbl_name,rootpage,sql) VALUES('table',%s,%[1]s,0,%s)", quoteText(v.name), quoteText(v.sql))
}

func (r *recovery) close() {
	if r.scratch != nil {
		_ = r.scratch.Close()
	}
	if r.file != nil {
		discard(r.file)
	}
}
