package ingest

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/canvassdb/canvass/internal/pb"
)

// number is a cell read as a number.
type number struct {
	plain    string // as Go and SQL spell it
	whole    bool   // it has no fraction and no exponent
	currency rune
	// code means that it may well be an identifier, which a number would spoil: 007, +4420, 1E5.
	code bool
	// spaced means that it could be a telephone number or an address: 555 123 456, 192.168.100.200.
	spaced bool
}

// parseNumber reads s with the given decimal mark. It allows marks between the
// thousands, a currency sign, and the ways that accounts write a minus.
func parseNumber(s string, decimal byte) (n number, ok bool) {
	if s == "" || len(s) > 64 {
		return n, false
	}
	sign := ""
	if !isDigit(s[0]) || !isDigit(s[len(s)-1]) {
		s, sign, n.currency = trimSigns(s)
	}
	exponent := ""
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		s, exponent = s[:i], s[i:]
		if _, err := strconv.ParseInt(exponent[1:], 10, 16); err != nil {
			return n, false
		}
	}
	grouped, fraction, marked := strings.Cut(s, string(decimal))
	digits, mark := ungroup(grouped, decimal)
	if marked && !allDigits(fraction) || !allDigits(digits) && (grouped != "" || !marked) {
		return n, false
	}
	n.whole = !marked && exponent == ""
	n.code = len(digits) > 1 && digits[0] == '0' || !marked && (sign == "+" || exponent != "" && isDigit(exponent[1]))
	n.spaced = n.whole && (mark == ' ' || mark == '.' && len(digits) > 9)
	if n.plain = sign + digits; marked {
		n.plain += "." + fraction
	}
	n.plain += exponent
	return n, true
}

func trimSigns(s string) (rest, sign string, currency rune) {
	if len(s) > 2 && s[0] == '(' && s[len(s)-1] == ')' {
		s, sign = s[1:len(s)-1], "-"
	}
	take := func(r rune) bool {
		switch {
		case sign == "" && (r == '-' || r == '−'):
			sign = "-"
		case currency == 0 && unicode.Is(unicode.Sc, r):
			currency = r
		default:
			return unicode.IsSpace(r)
		}
		return true
	}
	if after, plus := strings.CutPrefix(s, "+"); plus && sign == "" {
		s, sign = after, "+"
	}
	rest = strings.TrimRightFunc(strings.TrimLeftFunc(s, take), take)
	return rest, sign, currency
}

// ungroup takes out the marks between thousands (or lakhs), if they are where they belong.
func ungroup(s string, decimal byte) (digits string, mark rune) {
	i := strings.IndexFunc(s, func(r rune) bool { return r < '0' || r > '9' })
	if i < 0 {
		return s, 0
	}
	mark, _ = utf8.DecodeRuneInString(s[i:])
	if i == 0 || i > 3 || s[0] == '0' || mark == rune(decimal) || !strings.ContainsRune(",.'’ \u00a0\u202f", mark) {
		return "", 0
	}
	groups := strings.Split(s, string(mark))
	for g, group := range groups[1:] {
		if lakh := mark == ',' && len(group) == 2 && g < len(groups)-2; len(group) != 3 && !lakh {
			return "", 0
		}
	}
	return strings.Join(groups, ""), mark
}

// value gives nil for a number that SQLite cannot hold. exact reports that no digit was lost.
func (n number) value() (v *pb.Value, exact bool) {
	if n.whole {
		i, err := strconv.ParseInt(n.plain, 10, 64)
		if err != nil {
			return nil, false
		}
		return pb.Integer(i), true
	}
	f, err := strconv.ParseFloat(n.plain, 64)
	if err != nil {
		return nil, false
	}
	return pb.Real(f), n.fitsIn(f)
}

// fitsIn reports whether f, printed to as many digits as n has or to as few as name it, gives n's.
func (n number) fitsIn(f float64) bool {
	digits := significant(n.plain)
	if len(digits) <= 15 && math.Abs(f) > 1e-300 {
		return true
	}
	return digits == significant(strconv.FormatFloat(f, 'e', -1, 64)) || digits == significant(strconv.FormatFloat(f, 'e', len(digits)-1, 64))
}

func significant(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "+-0")
}

// tooWideForReal reports whether a whole number would change in a REAL column.
func tooWideForReal(i int64) bool {
	const always = 1 << 53
	return (i > always || i < -always) && strconv.FormatFloat(float64(i), 'f', 0, 64) != strconv.FormatInt(i, 10)
}
