package ingest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	datePattern = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
		`(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. 年]|\. )(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. 月]|[.,] )(\d{1,4})日?(?:(?:T|,? +)(.+))?$`)
	clockPattern = regexp.MustCompile(`(?i)^(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?[ \x{202f}]?([ap]m)? ?(Z|[-+]\d\d:\d\d)?$`)
)

// date is a cell that has the shape of a date, before the order of its parts is known.
type date struct {
	iso   string // the cell itself, if SQLite reads it as it is
	parts [3]int
	// order is set if the spelling settles it.
	order string
	// short means that the year has two digits.
	short bool
	// sortable means that every part has two digits, so the year could be first.
	sortable bool
	clock    string
}

func parseDate(s string) (d date, ok bool) {
	if len(s) < 6 || len(s) > 48 {
		return d, false
	}
	if len(s) >= 10 && s[4] == '-' && (len(s) == 10 || isISOClock(s[10:])) {
		if _, err := time.Parse(time.DateOnly, s[:10]); err == nil {
			return date{iso: s}, true
		}
	}
	m := datePattern.FindStringSubmatch(s)
	if m == nil {
		return d, false
	}
	named := -1
	for i, part := range []string{m[1], m[3], m[5]} {
		var err error
		if d.parts[i], err = strconv.Atoi(part); err != nil {
			if d.parts[i] = monthNumber(part); d.parts[i] == 0 || named >= 0 {
				return d, false
			}
			named = i
		}
	}
	yearFirst := named != 0 && len(m[1]) == 4
	d.short = !yearFirst && len(m[5]) == 2
	d.sortable = d.short && len(m[1]) == 2 && len(m[3]) == 2
	switch {
	case !yearFirst && !d.short && len(m[5]) != 4, named < 0 && m[2] != "年" && (m[2] != m[4] || m[2] == " "):
		return d, false
	case d.short && m[2] == "." && len(m[1])+len(m[3]) < 4:
		return d, false // 1.2.10 is a version.
	case yearFirst:
		d.order = "ymd"
	case named == 0:
		d.order = "mdy"
	case named == 1:
		d.order = "dmy"
	}
	d.clock, ok = parseClock(m[6])
	return d, ok
}

// isISOClock accepts the commonest times without the cost of a pattern.
func isISOClock(s string) bool {
	if s[0] != ' ' && s[0] != 'T' {
		return false
	}
	for _, layout := range []string{time.TimeOnly, "15:04:05Z07:00", "15:04"} {
		if _, err := time.Parse(layout, s[1:]); err == nil {
			return s[3] == ':'
		}
	}
	return false
}

func monthNumber(name string) int {
	for m := time.January; m <= time.December; m++ {
		if full := m.String(); len(name) <= len(full) && strings.EqualFold(name, full[:len(name)]) {
			return int(m)
		}
	}
	return 0
}

// parseClock gives a time of day as SQLite spells it, after a space.
func parseClock(s string) (string, bool) {
	m := clockPattern.FindStringSubmatch(s)
	if m == nil {
		return "", s == ""
	}
	hour, _ := strconv.Atoi(m[1])
	if hour > 23 || m[4] != "" && hour > 12 {
		return "", false
	}
	if m[4] != "" {
		if hour %= 12; strings.EqualFold(m[4], "pm") {
			hour += 12
		}
	}
	if m[3] == "" {
		m[3] = "00"
	}
	return fmt.Sprintf(" %02d:%s:%s%s", hour, m[2], m[3], strings.ToUpper(m[5])), true
}

// in spells the date as SQLite does, taking its parts in the given order unless
// they have their own. It fails if there is no such day.
func (d date) in(order string) (string, bool) {
	if d.iso != "" {
		return d.iso, true
	}
	if d.order != "" {
		order = d.order
	} else if order == "ymd" && !d.sortable {
		return "", false
	}
	part := func(letter byte) int { return d.parts[strings.IndexByte(order, letter)] }
	year, month, day := part('y'), time.Month(part('m')), part('d')
	if d.short {
		// The rule of POSIX: 69 is 1969, and 68 is 2068.
		year = 1969 + (year+31)%100
	}
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	return t.Format(time.DateOnly) + d.clock, t.Month() == month && t.Day() == day
}
