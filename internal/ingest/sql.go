package ingest

import (
	"bytes"
	"context"
	"io"
	"strings"
)

// readSQL passes a dump on, less whatever a replicated transaction cannot run.
func readSQL(ctx context.Context, text *textReader, tempDir string, out *emitter) error {
	d := dumpReader{out: out, virtual: newRecovery(ctx, tempDir)}
	defer d.virtual.close()
	// If the file's lines end in CRLF, so do those inside its strings, and
	// sqlite3 reads both as LF.
	first, _, _ := strings.Cut(text.head, "\n")
	crlf := strings.HasSuffix(first, "\r") && strings.Count(first, "'")%2 == 0
	found := false
	err := scanStatements(text, func(stmt string, line uint64) error {
		if crlf {
			stmt = strings.ReplaceAll(stmt, "\r\n", "\n")
		}
		found, out.line = true, line
		return d.statement(stmt)
	})
	if err != nil {
		return err
	}
	if !found {
		return refuse("the file holds no SQL statement")
	}
	if err := d.frame.end(); err != nil {
		return err
	}
	if err := d.settleSequences(); err != nil {
		return err
	}
	return d.virtual.finish(out)
}

// scanStatements calls each for every statement in r.
func scanStatements(r io.Reader, each func(stmt string, line uint64) error) error {
	var (
		rest string
		line = uint64(1)
		buf  bytes.Buffer
	)
	for {
		// An unfinished statement is scanned again. Doubling keeps that linear.
		want := int64(min(max(64<<10, len(rest)), MaxStatement+1-len(rest)))
		buf.Reset()
		buf.WriteString(rest)
		n, err := buf.ReadFrom(io.LimitReader(r, want))
		if err != nil {
			return err
		}
		l := lexer{text: buf.String()}
		for done := 0; ; done = l.end {
			start, complete := l.statement()
			at, stmt := line+countLines(l.text[done:start]), l.text[start:l.end]
			if rest = l.text[done:]; !complete && n == want {
				if len(rest) > MaxStatement {
					return refuse("line %d: a statement is over the limit of %d MiB, or a quote is never closed", at, MaxStatement>>20)
				}
				break
			}
			if stmt == "" && !l.open {
				return nil
			}
			if err := checkText(stmt, at); err != nil {
				return err
			}
			if !complete && (l.open || !endsWhole(stmt)) {
				return unfinished(stmt, at)
			}
			if err := each(stmt, at); err != nil || !complete {
				return err
			}
			line = at + countLines(stmt)
		}
	}
}

// endsWhole reports whether a last statement can do without its semicolon. Most
// cannot: a DELETE that was cut before its WHERE would still run.
func endsWhole(stmt string) bool {
	l := lexer{text: stmt}
	first := l.next()
	last, depth := first, 0
	for t := l.next(); t != ""; t = l.next() {
		last, depth = t, depth+nesting(t)
	}
	return first.is("COMMIT", "END", "ROLLBACK", ".") || first.is("INSERT", "CREATE") && last == ")" && depth == 0
}

func nesting(t token) int {
	switch t {
	case "(":
		return 1
	case ")":
		return -1
	}
	return 0
}

func unfinished(stmt string, line uint64) error {
	if line == 1 && !looksLikeSQL(stmt) {
		return refuse("this does not look like SQL: if it is CSV, name its table with --table")
	}
	return refuse("line %d: the last statement or comment is unfinished: the file is cut short, or lacks a closing quote or semicolon", line)
}

type dumpReader struct {
	out     *emitter
	frame   framing
	virtual *recovery
	// creates means that the file has made a table, as a dump does and a mere script may not.
	creates bool
	// sequences means that counters were added to sqlite_sequence and not yet settled.
	sequences bool
}

// target is what a statement does, and to which table or pragma.
type target struct {
	verb string // create, virtual, insert, delete, pragma, upkeep, or empty
	name string // in lower case
	rest lexer  // placed after the name
}

func targetOf(stmt string) target {
	l := lexer{text: stmt}
	var verb string
	switch first := l.next(); {
	case first.is("INSERT", "REPLACE"):
		if l.accept("OR") {
			l.next()
		}
		l.accept("INTO")
		verb = "insert"
	case first.is("CREATE"):
		if verb = "create"; l.accept("VIRTUAL") {
			verb = "virtual"
		}
		if !l.accept("TABLE") {
			return target{}
		}
		_ = l.accept("IF") && l.accept("NOT") && l.accept("EXISTS")
	case first.is("DELETE") && l.accept("FROM"):
		verb = "delete"
	case first.is("PRAGMA"):
		verb = "pragma"
	case first.is("ANALYZE", "VACUUM"):
		verb = "upkeep"
	default:
		return target{}
	}
	name := l.name()
	return target{verb, name, l}
}

func (d *dumpReader) statement(stmt string) error {
	if drop, err := d.frame.absorb(stmt, d.out.line); drop || err != nil {
		return err
	}
	t := targetOf(stmt)
	switch {
	case d.needless(t):
		return nil
	case t.name == "sqlite_sequence" && t.verb == "insert":
		d.sequences = true
		return d.out.statement(stmt)
	}
	if err := d.settleSequences(); err != nil {
		return err
	}
	d.creates = d.creates || t.verb == "create"
	if taken, err := d.virtual.divert(t, stmt, d.out); taken || err != nil {
		return err
	}
	if t.verb == "insert" {
		return d.insert(t.rest)
	}
	return d.out.statement(stmt)
}

// needless picks out the statements that an import does as well without.
func (d *dumpReader) needless(t target) bool {
	switch {
	case t.verb == "upkeep":
		return t.rest.accept(";", "") || t.name == ";"
	case t.verb == "pragma" && t.name == "application_id":
		d.out.note("PRAGMA application_id was left out.")
		return true
	case t.verb == "pragma":
		return token(t.name).is("defer_foreign_keys", "foreign_keys", "foreign_key_check", "integrity_check", "quick_check", "optimize", "wal_checkpoint")
	case t.name == "sqlite_sequence":
		// A dump clears every counter, which would take those of the cluster's other tables too.
		return t.verb == "create" || t.verb == "delete" && d.creates && t.rest.accept(";")
	}
	return strings.HasPrefix(t.name, "sqlite_stat")
}

// dropOldSequences leaves each table with its newest AUTOINCREMENT counter. Inserting
// the table's rows has already made one, and sqlite_sequence has no key to replace it by.
const dropOldSequences = "DELETE FROM sqlite_sequence WHERE rowid NOT IN (SELECT max(rowid) FROM sqlite_sequence GROUP BY name)"

func (d *dumpReader) settleSequences() error {
	if !d.sequences {
		return nil
	}
	d.sequences = false
	return d.out.statement(dropOldSequences)
}
