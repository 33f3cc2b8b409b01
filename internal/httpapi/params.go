package httpapi

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// maxWait bounds how long a request may ask to wait.
const maxWait = 24 * time.Hour

// params reads a query string in place, which for a handful of parameters is
// much cheaper than url.Values. The first of repeated values wins. A malformed
// value reads as missing and is noted in err, to be checked before acting.
type params struct {
	raw string
	err error
}

func (p *params) find(name string) (escaped string, ok bool) {
	if !strings.Contains(p.raw, name) {
		return "", false
	}
	for rest := p.raw; rest != ""; {
		var pair string
		pair, rest, _ = strings.Cut(rest, "&")
		if value, ok := strings.CutPrefix(pair, name); ok && (value == "" || value[0] == '=') {
			return strings.TrimPrefix(value, "="), true
		}
	}
	return "", false
}

// flag is true by presence alone, as in rqlite.
func (p *params) flag(name string) bool {
	_, ok := p.find(name)
	return ok
}

func (p *params) text(name string) string {
	escaped, _ := p.find(name)
	value, err := url.QueryUnescape(escaped)
	if err != nil {
		p.refuse(name, "URL-encoded; write % as %25")
	}
	return value
}

// given is text for a parameter that means nothing when empty. Ignoring it would
// drop a guard without a word, as when a script's variable is unset.
func (p *params) given(name string) string {
	value := p.text(name)
	if value == "" && p.flag(name) {
		p.refuse(name, "given a value, or left out")
	}
	return value
}

func (p *params) refuse(name, want string) {
	if p.err == nil {
		p.err = wire.Invalid("%s must be %s", name, want)
	}
}

func (p *params) number(name string, otherwise uint64) uint64 {
	value := p.given(name)
	if value == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(value, 10, 64)
	if err != nil {
		p.refuse(name, "a whole number, 0 or more")
	}
	return n
}

// upTo is number for one that has a bound.
func (p *params) upTo(name string, most int) int {
	n := p.number(name, 0)
	if n > uint64(most) {
		p.refuse(name, "from 0 to "+strconv.Itoa(most))
		return 0
	}
	return int(n)
}

func (p *params) duration(name string, otherwise time.Duration) time.Duration {
	value := p.given(name)
	if value == "" {
		return otherwise
	}
	d, err := wire.ParseDuration(value)
	if err != nil {
		p.refuse(name, "a duration with its unit, such as 500ms, 8s, 2h or 7d")
	}
	return d
}

// wait is duration for a time that the request is kept open. Zero is the default.
func (p *params) wait(name string, otherwise time.Duration) time.Duration {
	d := p.duration(name, otherwise)
	if d > maxWait {
		p.refuse(name, "24h at most")
	}
	if d == 0 {
		return otherwise
	}
	return d
}

func (p *params) form() wire.Form {
	if p.flag("exact") {
		return wire.Form{Exact: true, Associative: p.flag("associative")}
	}
	return wire.Form{BlobArray: p.flag("blob_array"), Associative: p.flag("associative")}
}

func (p *params) level() canvass.Level {
	level, err := wire.ParseLevel(p.text("level"))
	if p.err == nil {
		p.err = err
	}
	return level
}

func (p *params) filter() canvass.TxnFilter {
	f := canvass.TxnFilter{
		State: canvass.State(strings.ToLower(p.text("state"))), Origin: p.text("origin"),
		Newest: p.flag("newest"), Page: p.text("page"), Limit: p.upTo("limit", canvass.MaxPage),
	}
	switch f.State {
	case "", canvass.Pending, canvass.Committed, canvass.Rejected, canvass.Partial:
	default:
		p.refuse("state", "pending, committed, rejected or partial")
	}
	return f
}
