package ingest

import "strings"

// token is a word, a number, a quoted string or name, or one other byte. The
// empty token is the end of the text.
type token string

// is compares a token with keywords.
func (t token) is(words ...string) bool {
	for _, w := range words {
		if len(t) == len(w) && strings.EqualFold(string(t), w) {
			return true
		}
	}
	return false
}

// unquoted is the string or name that the token spells.
func (t token) unquoted() string {
	s := string(t)
	switch {
	case len(s) < 2:
	case s[0] == '[':
		return s[1 : len(s)-1]
	case s[0] == '\'' || s[0] == '"' || s[0] == '`':
		return strings.ReplaceAll(s[1:len(s)-1], s[:1]+s[:1], s[:1])
	}
	return s
}

// lexer knows just enough of SQLite's syntax to find where statements end and
// what they act on. It is a value, so a copy can look ahead.
type lexer struct {
	text       string
	start, end int  // of the last token
	open       bool // the text ended inside quotes or a block comment
}

func (l *lexer) next() token {
	l.skipBlank()
	l.start = l.end
	if l.end == len(l.text) {
		return ""
	}
	c := l.text[l.end]
	l.end++
	switch {
	case c == '[':
		l.skipPast("]")
	case c == '\'' || c == '"' || c == '`':
		quote := l.text[l.start:l.end]
		for l.skipPast(quote); strings.HasPrefix(l.text[l.end:], quote); l.skipPast(quote) {
			l.end++
		}
	case isWordByte(c):
		for l.end < len(l.text) && isWordByte(l.text[l.end]) {
			l.end++
		}
	}
	return token(l.text[l.start:l.end])
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (l *lexer) skipBlank() {
	for l.end < len(l.text) {
		rest := l.text[l.end:]
		switch c := rest[0]; {
		case c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\f':
			l.end++
		case c == bom[0] && strings.HasPrefix(rest, bom):
			l.end += len(bom)
		case c == '-' && strings.HasPrefix(rest, "--"):
			comment, _, _ := strings.Cut(rest, "\n")
			l.end += len(comment)
		case c == '/' && strings.HasPrefix(rest, "/*"):
			l.end += 2
			l.skipPast("*/")
		default:
			return
		}
	}
}

const bom = "\ufeff"

func (l *lexer) skipPast(closer string) {
	if i := strings.Index(l.text[l.end:], closer); i >= 0 {
		l.end += i + len(closer)
	} else {
		l.end, l.open = len(l.text), true
	}
}

// accept consumes the next token if it is one of these.
func (l *lexer) accept(words ...string) bool {
	ahead := *l
	if !ahead.next().is(words...) {
		return false
	}
	*l = ahead
	return true
}

// name consumes a name, and gives it in lower case without its schema.
func (l *lexer) name() string {
	t := l.next()
	if l.accept(".") {
		t = l.next()
	}
	return strings.ToLower(t.unquoted())
}

// statement consumes the next statement and gives where it starts. It is
// complete if it ends in its semicolon; a trigger's is the one after "; END".
// With only blanks and comments left, start is the length of the text.
func (l *lexer) statement() (start int, complete bool) {
	for l.accept(";") {
	}
	l.skipBlank()
	start = l.end
	if l.accept("EXPLAIN") && l.accept("QUERY") {
		l.accept("PLAN")
	}
	trigger := false
	if l.accept("CREATE") {
		l.accept("TEMP", "TEMPORARY")
		trigger = l.accept("TRIGGER")
	}
	for t := l.next(); t != ""; t = l.next() {
		if t == ";" && (!trigger || l.accept("END") && l.accept(";")) {
			return start, true
		}
	}
	return start, false
}
