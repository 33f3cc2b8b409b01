package guard

import "strings"

// This file reads SQL only far enough to find where a statement ends and what
// it starts with. SQLite could tell, but the library copies all the remaining
// text for each statement, which would make a script quadratic.

const byteOrderMark = "\uFEFF"

// skipBlank drops leading spaces and comments.
func skipBlank(s string) string {
	for s != "" {
		switch {
		case s[0] == ' ' || s[0] >= '\t' && s[0] <= '\r':
			s = s[1:]
		case strings.HasPrefix(s, "--"):
			_, s, _ = strings.Cut(s, "\n")
		case strings.HasPrefix(s, "/*"):
			_, s, _ = strings.Cut(s[2:], "*/")
		case strings.HasPrefix(s, byteOrderMark):
			s = s[len(byteOrderMark):]
		default:
			return s
		}
	}
	return s
}

// nextToken returns a word, a quoted run or one other byte; "" at the end. A
// doubled quote reads as two runs, which ends in the same place.
func nextToken(s string) (token, rest string) {
	if s = skipBlank(s); s == "" {
		return "", ""
	}
	n := 1
	switch first := s[0]; {
	case isQuote(first):
		if first == '[' {
			first = ']'
		}
		if n = strings.IndexByte(s[1:], first) + 2; n == 1 {
			n = len(s)
		}
	case isWordByte(first):
		for n < len(s) && isWordByte(s[n]) {
			n++
		}
	}
	return s[:n], s[n:]
}

func isQuote(b byte) bool { return b == '\'' || b == '"' || b == '`' || b == '[' }

func isWordByte(b byte) bool {
	return b|0x20 >= 'a' && b|0x20 <= 'z' || b >= '0' && b <= '9' || b == '_' || b == '$' || b >= 0x80
}

// skipEmpty drops leading spaces, comments and empty statements.
func skipEmpty(s string) string {
	for s = skipBlank(s); s != "" && s[0] == ';'; {
		s = skipBlank(s[1:])
	}
	return s
}

// split returns the first statement of a script that starts with one, and the
// rest from the next statement on.
func split(script string) (first, rest string) {
	trigger := createsTrigger(script)
	var previous, earlier string
	for rest = script; rest != ""; {
		var token string
		token, rest = nextToken(rest)
		if token == ";" && (!trigger || earlier == ";" && strings.EqualFold(previous, "END")) {
			break
		}
		earlier, previous = previous, token
	}
	return script[:len(script)-len(rest)], skipEmpty(rest)
}

func createsTrigger(sql string) bool {
	for {
		var token string
		switch token, sql = nextToken(sql); strings.ToUpper(token) {
		case "EXPLAIN", "QUERY", "PLAN", "CREATE", "TEMP", "TEMPORARY":
		case "TRIGGER":
			return true
		default:
			return false
		}
	}
}

// verb is the kind of a statement, by its first word.
type verb uint8

const (
	verbRows verb = iota // SELECT, INSERT, UPDATE, DELETE, or a syntax error
	verbCreate
	verbAlter
	verbDrop
	verbPragma
	verbExplain
	verbTransaction
	verbUpkeep
	verbAttach
)

func verbOf(sql string) verb {
	switch token, _ := nextToken(sql); strings.ToUpper(token) {
	case "CREATE":
		return verbCreate
	case "ALTER":
		return verbAlter
	case "DROP":
		return verbDrop
	case "PRAGMA":
		return verbPragma
	case "EXPLAIN":
		return verbExplain
	case "BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE":
		return verbTransaction
	case "ANALYZE", "VACUUM", "REINDEX":
		return verbUpkeep
	case "ATTACH", "DETACH":
		return verbAttach
	}
	return verbRows
}

func (v verb) isDDL() bool { return v == verbCreate || v == verbAlter || v == verbDrop }

// ChangesSchema reports whether a script has a statement that Txn.NoSchema refuses.
func ChangesSchema(script string) bool {
	for rest := skipEmpty(script); rest != ""; {
		var sql string
		sql, rest = split(rest)
		v := verbOf(sql)
		if v.isDDL() || v == verbPragma && anyToken(sql, isUserVersion) && strings.ContainsAny(sql, "=(") {
			return true
		}
	}
	return false
}

func isUserVersion(token string) bool { return strings.EqualFold(token, "user_version") }

// anyToken reports whether some token of sql, without its quotes, satisfies match.
func anyToken(sql string, match func(token string) bool) bool {
	for sql != "" {
		var token string
		if token, sql = nextToken(sql); len(token) > 1 && isQuote(token[0]) {
			token = token[1 : len(token)-1]
		}
		if match(token) {
			return true
		}
	}
	return false
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}
