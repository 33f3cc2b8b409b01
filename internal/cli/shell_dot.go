package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

var errQuit = usage(".quit is for the shell")

const shellHelp = `.tables [PATTERN]   List tables and views
.schema [PATTERN]   Show the SQL that made them
.level [LEVEL]      Read at none (committed here), tentative or linearizable
.mode MODE          Print rows as table, csv or json
.status             Show who is in reach, and what is pending
.quit               Leave, as does Ctrl-D

Statements end with a semicolon. Those that share a line are one transaction, as are
those from BEGIN to COMMIT. Ctrl-C drops what is typed, and Ctrl-R searches the history.
A pending write shows in queries only after .level tentative.
`

// dot runs one of the shell's own commands.
func (s *session) dot(ctx context.Context, line string) error {
	name, arg, _ := strings.Cut(strings.TrimSuffix(line, ";"), " ")
	arg = strings.TrimSpace(arg)
	switch name {
	case ".quit", ".exit", ".q":
		return errQuit
	case ".help":
		_, err := fmt.Fprint(s.out, shellHelp)
		return err
	case ".tables":
		return s.catalog(ctx, "name", "type IN ('table', 'view')", "name", arg, text.Line)
	case ".schema":
		return s.catalog(ctx, "sql", "sql NOT NULL", "tbl_name, type NOT IN ('table', 'view'), name", arg, func(sql string) string {
			return text.Block(sql) + ";"
		})
	case ".status":
		return promptly(s.status)(ctx, s.c, nil)
	case ".level":
		return s.setLevel(arg)
	case ".mode":
		return s.setMode(arg)
	default:
		return usage("there is no command %.20s; .help lists them", name)
	}
}

// catalog prints one column of the schema's entries for the user's tables that match pattern.
func (s *session) catalog(ctx context.Context, column, where, order, pattern string, show func(string) string) error {
	results, err := s.read(ctx, canvass.Stmt(`SELECT `+column+` FROM sqlite_schema WHERE `+where+
		` AND tbl_name LIKE ? AND name NOT GLOB 'sqlite_*' AND tbl_name NOT GLOB '_canvass_*' ORDER BY `+order,
		cmp.Or(strings.Trim(pattern, `"'`), "%")))
	if err != nil {
		return err
	}
	if s.json {
		return s.printJSON(wire.Answer{Results: resultsJSON(results)})
	}
	for _, row := range results[0].Values {
		if _, err := fmt.Fprintln(s.out, show(text.Value(row[0]))); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) setLevel(word string) error {
	if word == "" {
		return s.say("%s", cmp.Or(s.level, canvass.Local))
	}
	level, err := wire.ParseLevel(word)
	if err == nil {
		s.level = level
	}
	return err
}

func (s *session) setMode(mode string) error {
	if mode != "table" && mode != "csv" && mode != "json" {
		return errors.New(".mode takes table, csv or json")
	}
	s.csv, s.json = mode == "csv", mode == "json"
	return nil
}
