package ingest

import (
	"bufio"
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// textReader gives a file as UTF-8 with no byte-order mark.
type textReader struct {
	io.Reader
	head string // the first headSize bytes, not yet consumed
}

func newTextReader(r io.Reader, encoding string) (*textReader, error) {
	named, err := htmlindex.Get(cmp.Or(encoding, "utf-8"))
	if err != nil {
		return nil, refuse("unknown --encoding %q: use a name such as utf-8, windows-1252 or shift_jis", encoding)
	}
	// The UTF-8 decoder would replace bad bytes, which must be refused instead.
	var decoder transform.Transformer = transform.Nop
	if named != unicode.UTF8 {
		decoder = named.NewDecoder()
	}
	b := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(decoder)), headSize)
	start, err := peek(b, headSize)
	head := string(start)
	if strings.Count(head, "\r") > 2*strings.Count(head, "\n") && !strings.Contains(head, "\r\n") {
		return &textReader{carriageReturns{b}, strings.ReplaceAll(head, "\r", "\n")}, err
	}
	return &textReader{b, head}, err
}

// carriageReturns reads a file whose lines end in CR alone, as Excel's "Macintosh" CSV does.
type carriageReturns struct{ io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// checkText refuses s, which starts on the given line, unless it is UTF-8 text.
func checkText(s string, line uint64) error {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 {
		return nil
	}
	for i, r := range s {
		switch {
		case r == '\n':
			line++
		case r == 0:
			return refuse("line %d holds a NUL byte, so this is not UTF-8 text: if it is UTF-16, pass --encoding utf-16le", line)
		case r == utf8.RuneError && !strings.HasPrefix(s[i:], "\ufffd"):
			return refuse("line %d is not UTF-8: save the file as UTF-8, or name its encoding, as in --encoding windows-1252", line)
		}
	}
	return nil
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// insertInto is the start of an INSERT, up to its first row.
func insertInto(table string, columns []string) string {
	return "INSERT INTO " + quoteName(table) + "(" + nameList(columns) + ") VALUES"
}

func nameList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteName(name)
	}
	return strings.Join(quoted, ",")
}
