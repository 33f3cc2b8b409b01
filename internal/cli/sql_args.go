package cli

import (
	"database/sql"
	"regexp"
	"strconv"
	"strings"
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)

// parseArgs turns each NAME=VALUE of --arg into a named argument.
func parseArgs(pairs []string) ([]any, error) {
	var args []any
	seen := map[string]bool{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if name = strings.TrimLeft(name, ":@$"); !ok || name == "" {
			return nil, usage("--arg takes NAME=VALUE, not %.20q", pair)
		}
		if seen[name] {
			return nil, usage("--arg gives %.20q twice", name)
		}
		seen[name] = true
		args = append(args, sql.Named(name, argValue(value)))
	}
	return args, nil
}

// argValue follows JSON's strict grammar for numbers, so that codes such as 007 and +44 stay text.
func argValue(s string) any {
	if !jsonNumber.MatchString(s) {
		return s
	}
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return n
	}
	f, _ := strconv.ParseFloat(s, 64) // Out of range is infinity, as in SQLite.
	return f
}

// bind offers args to each statement that may have a parameter. The node ignores names that it does not use.
func (s script) bind(args []any) {
	for i, stmt := range s.statements {
		if strings.ContainsAny(stmt.SQL, ":@$") {
			s.statements[i].Args = args
		}
	}
}
