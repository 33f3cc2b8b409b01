// Package text lays out values for a terminal. Whatever passes through it is
// shown and never obeyed: control characters come out as visible escapes.
package text

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// drives reports whether r can move the cursor, start an escape sequence or
// reorder the text around it.
func drives(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// Line makes s safe to print within one line.
func Line(s string) string { return escape(s, "") }

// Block is Line for text that keeps its line breaks and tabs.
func Block(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

// Indent is Block with every line but the first indented, so that none of them
// can pass for the program's own.
func Indent(s, margin string) string { return strings.ReplaceAll(Block(s), "\n", "\n"+margin) }

func escape(s, keep string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, drives) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || drives(r) && !strings.ContainsRune(keep, r) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// JSON escapes the characters that JSON allows in a string and a terminal
// obeys. The value that data encodes stays the same.
func JSON(data []byte) []byte {
	bare := func(r rune) bool { return r >= 0x7f && drives(r) }
	var out []byte
	for {
		i := bytes.IndexFunc(data, bare)
		if i < 0 {
			return append(out, data...)
		}
		r, size := utf8.DecodeRune(data[i:])
		out = fmt.Appendf(append(out, data[:i]...), `\u%04x`, r)
		data = data[i+size:]
	}
}
