// Package wire is the JSON of the HTTP API, in both directions. The server and
// the Go client share it, so that they cannot drift apart.
//
// Statements and results are on the path of every write, and are read and
// written token by token. Everything else is a plain struct.
package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Form chooses how values and rows are written. The zero Form is rqlite's.
type Form struct {
	// Exact writes every value so that it reads back as the same type and bytes.
	Exact       bool
	BlobArray   bool
	Associative bool
}

// AppendString appends s as a JSON string, with U+FFFD for bytes that are not UTF-8.
func AppendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // The only error reports that replacement.
	return dst
}

// appendValue appends nil, an int64, a float64, a string or a []byte.
func (f Form) appendValue(dst []byte, v any) []byte {
	switch v := v.(type) {
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float64:
		return f.appendReal(dst, v)
	case string:
		if f.Exact && !utf8.ValidString(v) {
			return appendTagged(dst, "text", []byte(v))
		}
		return AppendString(dst, v)
	case []byte:
		return f.appendBlob(dst, v)
	default:
		return append(dst, "null"...)
	}
}

func (f Form) appendReal(dst []byte, v float64) []byte {
	if math.IsNaN(v) {
		return append(dst, "null"...) // As SQLite stores it.
	}
	if math.IsInf(v, 0) {
		// 9e999 is SQLite's spelling, but Go's stock decoder refuses the whole answer for it.
		switch {
		case f.Exact && v > 0:
			return append(dst, "9e999"...)
		case f.Exact:
			return append(dst, "-9e999"...)
		case v > 0:
			return append(dst, `"Infinity"`...)
		default:
			return append(dst, `"-Infinity"`...)
		}
	}
	format := byte('f')
	if abs := math.Abs(v); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		format = 'e'
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, v, format, -1, 64)
	if f.Exact && !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

func (f Form) appendBlob(dst, v []byte) []byte {
	switch {
	case f.Exact:
		return appendTagged(dst, "blob", v)
	case f.BlobArray:
		return appendList(dst, v, func(dst []byte, b byte) []byte { return strconv.AppendUint(dst, uint64(b), 10) })
	default:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v), '"')
	}
}

func appendTagged(dst []byte, tag string, data []byte) []byte {
	dst = append(AppendString(append(dst, '['), tag), `,"`...)
	return append(base64.StdEncoding.AppendEncode(dst, data), `"]`...)
}

func appendList[T any](dst []byte, items []T, each func([]byte, T) []byte) []byte {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = each(dst, item)
	}
	return append(dst, ']')
}

// appendKey appends an object's next key, which must need no escapes.
func appendKey(dst []byte, key string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(append(append(dst, '"'), key...), `":`...)
}

// readValue reads the value that starts with tok.
func readValue(d *jsontext.Decoder, tok jsontext.Token, exact bool) (any, error) {
	switch tok.Kind() {
	case 'n':
		return nil, nil
	case 't':
		return int64(1), nil
	case 'f':
		return int64(0), nil
	case '0':
		return parseNumber(tok.String()), nil
	case '"':
		text := tok.String()
		if !exact {
			if blob, ok := blobLiteral(text); ok {
				return blob, nil
			}
		}
		return text, nil
	case '[':
		return readBytes(d)
	default:
		return nil, errors.New("unsupported type: an object is not a SQL value; send it as a string")
	}
}

// parseNumber takes a valid JSON number. One beyond float64's range is infinite.
func parseNumber(text string) any {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
	}
	x, _ := strconv.ParseFloat(text, 64)
	return x
}

// blobLiteral decodes text shaped like x'00ff'.
func blobLiteral(text string) ([]byte, bool) {
	s := strings.TrimSpace(text)
	if len(s) < 3 || s[0] != 'x' && s[0] != 'X' || s[1] != '\'' || s[len(s)-1] != '\'' {
		return nil, false
	}
	blob, err := hex.DecodeString(s[2 : len(s)-1])
	return blob, err == nil
}

var errArray = errors.New(`unsupported type: an array argument holds integers from 0 to 255, or is ["blob", BASE64]`)

// readBytes reads the rest of an array of bytes, or of a tagged value.
func readBytes(d *jsontext.Decoder) (any, error) {
	if d.PeekKind() == '"' {
		return readTagged(d)
	}
	blob := []byte{}
	for d.PeekKind() != ']' {
		raw, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		n, err := strconv.ParseUint(string(raw), 10, 8)
		if err != nil {
			return nil, errArray
		}
		blob = append(blob, byte(n))
	}
	_, err := d.ReadToken()
	return blob, err
}

func readTagged(d *jsontext.Decoder) (any, error) {
	var parts [2]string
	for i, want := range []jsontext.Kind{'"', '"', ']'} {
		tok, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		if tok.Kind() != want {
			return nil, errArray
		}
		if want == '"' {
			parts[i] = tok.String()
		}
	}
	if parts[0] != "blob" && parts[0] != "text" {
		return nil, errArray
	}
	data, err := base64.StdEncoding.DecodeString(parts[1])
	if err != nil {
		return nil, fmt.Errorf("a %s argument: %w", parts[0], err)
	}
	if parts[0] == "text" {
		return string(data), nil
	}
	return data, nil
}
