package ingest

import (
	"slices"
	"strings"
)

// Split cuts sql into its complete statements, each with its semicolon, and the
// unfinished rest. The rest is empty if only blanks and finished comments remain.
func Split(sql string) (stmts []string, rest string) {
	l := lexer{text: sql}
	for {
		after := l.end
		start, complete := l.statement()
		switch {
		case complete:
			stmts = append(stmts, sql[start:l.end])
		case start == len(sql) && l.open:
			return stmts, sql[after:]
		default:
			return stmts, sql[start:]
		}
	}
}

// Script readies a file of SQL to run as one transaction. It takes out the
// byte-order mark, the script's own BEGIN and COMMIT, and pragmas that only tune
// a connection, leaving every other statement on its line. migrate reports that
// the script turned foreign keys off.
func Script(sql string) (clean string, migrate bool, err error) {
	sql = strings.TrimPrefix(sql, bom)
	var (
		b      strings.Builder
		frame  framing
		l      = lexer{text: sql}
		line   = uint64(1)
		copied int
	)
	for copied < len(sql) {
		start, _ := l.statement()
		stmt := sql[start:l.end]
		line += countLines(sql[copied:start])
		b.WriteString(sql[copied:start])
		drop, err := frame.absorb(stmt, line)
		if err != nil {
			return "", false, err
		}
		if drop {
			stmt = strings.Repeat("\n", strings.Count(stmt, "\n"))
		}
		b.WriteString(stmt)
		line, copied = line+countLines(stmt), l.end
	}
	if err := frame.end(); err != nil {
		return "", false, err
	}
	return b.String(), frame.keysOff, nil
}

func countLines(s string) uint64 { return uint64(strings.Count(s, "\n")) }

// framing follows the statements with which a script manages its own
// transaction and connection.
type framing struct {
	began      uint64 // the line of the open BEGIN or outermost SAVEPOINT
	explicit   bool   // that was a BEGIN
	savepoints []string
	keysOff    bool
}

// maxSavepoints bounds their nesting.
const maxSavepoints = 1000

// absorb reports whether stmt is such a statement, and so is to be left out.
func (f *framing) absorb(stmt string, line uint64) (bool, error) {
	l := lexer{text: stmt}
	switch verb := l.next(); {
	case verb.is("BEGIN", "COMMIT", "END"):
		l.accept("DEFERRED", "IMMEDIATE", "EXCLUSIVE")
		if l.accept("TRANSACTION") && !l.accept(";") {
			l.next() // SQLite allows a name here, and ignores it.
		}
		if err := nothingMore(l, verb, line); err != nil {
			return false, err
		}
		if verb.is("BEGIN") && f.began != 0 {
			return false, f.end()
		}
		f.began, f.savepoints, f.explicit = 0, nil, verb.is("BEGIN")
		if f.explicit {
			f.began = line
		}
	case verb.is("SAVEPOINT", "RELEASE"):
		l.accept("SAVEPOINT")
		if err := f.savepoint(verb, l.name(), line); err != nil {
			return false, err
		}
		return true, nothingMore(l, verb, line)
	case verb.is("ROLLBACK"):
		return false, refuse("line %d: the script rolls back, as a dump does when its database could not be read; it can only run whole, so remove the ROLLBACK or make the dump again", line)
	case verb.is("PRAGMA"):
		return f.pragma(l), nil
	case verb == ".":
		return false, refuse("line %d: .%.20s is a command of the sqlite3 shell, not SQL: remove it", line, l.name())
	default:
		return false, nil
	}
	return true, nil
}

// nothingMore keeps a missing semicolon from taking the next statement away too.
func nothingMore(l lexer, verb token, line uint64) error {
	if t := l.next(); t != "" && t != ";" {
		return refuse("line %d: %s lacks its semicolon before %.20q", line, strings.ToUpper(string(verb)), t)
	}
	return nil
}

func (f *framing) savepoint(verb token, name string, line uint64) error {
	if verb.is("SAVEPOINT") {
		if len(f.savepoints) == maxSavepoints {
			return refuse("line %d: more than %d savepoints are open", line, maxSavepoints)
		}
		if f.savepoints = append(f.savepoints, strings.Clone(name)); f.began == 0 {
			f.began = line
		}
		return nil
	}
	for i, open := range slices.Backward(f.savepoints) {
		if open == name {
			if f.savepoints = f.savepoints[:i]; i == 0 && !f.explicit {
				f.began = 0
			}
			return nil
		}
	}
	return refuse("line %d: there is no savepoint %.40q to release", line, name)
}

// pragma reports whether this one sets something that cannot affect the rows.
func (f *framing) pragma(l lexer) bool {
	name := l.name()
	if !l.accept("=", "(") {
		return false
	}
	l.accept("-", "+")
	value := token(l.next().unquoted())
	l.accept(")")
	if t := l.next(); t != "" && t != ";" {
		return false
	}
	switch name {
	case "foreign_keys":
		f.keysOff = f.keysOff || value.is("OFF", "0", "FALSE", "NO")
	case "auto_vacuum", "automatic_index", "busy_timeout", "cache_size", "cache_spill", "count_changes",
		"encoding", "fullfsync", "journal_mode", "journal_size_limit", "legacy_file_format", "locking_mode",
		"mmap_size", "page_size", "secure_delete", "synchronous", "temp_store", "threads", "trusted_schema",
		"wal_autocheckpoint", "wal_checkpoint", "writable_schema":
	default:
		return false
	}
	return true
}

func (f *framing) end() error {
	if f.began != 0 {
		return refuse("the transaction begun on line %d has no COMMIT: the file seems to be cut short", f.began)
	}
	return nil
}
