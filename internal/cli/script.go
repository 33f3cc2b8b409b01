package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
	"github.com/canvassdb/canvass/internal/ingest"
)

// script is SQL that is to run as one transaction, or as one read.
type script struct {
	statements []canvass.Statement
	// lines holds the line on which each statement starts.
	lines []int
	// migrate is set if the SQL turned foreign keys off.
	migrate bool
}

const useImport = "canvass import FILE takes files of any size"

func readSQL(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, canvass.MaxTxnBytes+1))
	if err != nil {
		return "", fmt.Errorf("reading standard input: %w", err)
	}
	if len(data) > canvass.MaxTxnBytes {
		return "", wire.Limit("the SQL is over %s, the limit of one transaction; %s", text.Bytes(canvass.MaxTxnBytes), useImport)
	}
	return string(data), nil
}

func parseScript(sql string) (script, error) {
	if !utf8.ValidString(sql) || strings.ContainsRune(sql, 0) {
		return script{}, wire.Invalid("this is not SQL in UTF-8; canvass import FILE takes SQLite files, and other encodings with --encoding")
	}
	sql, migrate, err := ingest.Script(sql)
	if err != nil {
		return script{}, wire.Invalid("%v", err)
	}
	stmts, rest := ingest.Split(sql)
	if rest != "" {
		stmts = append(stmts, rest)
	}
	if len(stmts) > canvass.MaxStatements {
		return script{}, wire.Limit("the SQL has over %d statements, the limit of one transaction; %s", canvass.MaxStatements, useImport)
	}
	s, line := script{migrate: migrate}, 1
	for _, stmt := range stmts {
		before, after, _ := strings.Cut(sql, stmt)
		line += strings.Count(before, "\n")
		if mistyped(stmt) {
			return script{}, wire.Invalid("syntax error at line %d: no SQL statement begins like %.30q; nothing was stored", line, stmt)
		}
		s.statements, s.lines = append(s.statements, canvass.Stmt(stmt)), append(s.lines, line)
		line, sql = line+strings.Count(stmt, "\n"), after
	}
	return s, nil
}

// isVerb reports whether word can begin a SQLite statement.
func isVerb(word string) bool {
	switch strings.ToUpper(word) {
	case "ALTER", "ANALYZE", "ATTACH", "BEGIN", "COMMIT", "CREATE", "DELETE", "DETACH", "DROP", "END", "EXPLAIN", "INSERT",
		"PRAGMA", "REINDEX", "RELEASE", "REPLACE", "ROLLBACK", "SAVEPOINT", "SELECT", "UPDATE", "VACUUM", "VALUES", "WITH":
		return true
	}
	return false
}

// mistyped reports whether a statement from ingest.Split is sure to fail. Sent, it would
// stay in the history as a rejected transaction. SQLite allows an empty one, and an unclosed comment.
func mistyped(stmt string) bool {
	stmt = strings.TrimSpace(stmt)
	return !isVerb(verb(stmt)) && stmt != ";" && !strings.HasPrefix(stmt, "/*") && !strings.HasPrefix(stmt, "--")
}

// namesFile reports whether an argument is a file's name, such as update.sql, rather than SQL.
func namesFile(arg string) bool {
	first, _, _ := strings.Cut(arg, " ")
	info, err := os.Stat(arg)
	return err == nil && !info.IsDir() && !isVerb(first)
}

// verb is the first word of a statement from ingest.Split, in upper case.
func verb(stmt string) string {
	if end := strings.IndexFunc(stmt, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }); end >= 0 {
		stmt = stmt[:end]
	}
	return strings.ToUpper(stmt)
}

// locate adds to err which statement failed, if there are several.
func (s script) locate(results []canvass.Result, err error) error {
	i := failedAt(results)
	if err == nil || i < 0 || i >= len(s.statements) || len(s.statements) == 1 {
		return err
	}
	return fmt.Errorf("%w\nat line %d: %s", err, s.lines[i], text.Brief(s.statements[i].SQL, 70))
}
