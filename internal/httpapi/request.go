package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

const (
	// maxBody fits the largest transaction as a blob spelt in decimal bytes.
	maxBody = 96 << 20
	// maxSmallBody bounds JSON bodies other than statements.
	maxSmallBody = 1 << 20
	// maxBuffered bounds the large bodies that all requests hold together.
	maxBuffered = 512 << 20
	// small is the size up to which a buffer is kept for the next request, and
	// a body or an answer needs no deadline of its own.
	small = 32 << 10
)

// request is one request in progress. Its buffers outlive it, in api.pool.
type request struct {
	*api
	w      http.ResponseWriter
	r      *http.Request
	q      params
	rights rights
	c      *canvass.Cluster
	arg    string

	parser  wire.Parser
	in, out []byte
	// charged is this request's share of api.buffered.
	charged int64
}

func (rq *request) recycle() {
	if rq.charged > 0 {
		rq.buffered.Add(-rq.charged)
	}
	if cap(rq.in) <= small && cap(rq.out) <= small {
		rq.w, rq.r, rq.c, rq.q, rq.arg, rq.rights, rq.charged = nil, nil, nil, params{}, "", 0, 0
		rq.pool.Put(rq)
	}
}

// body reads the whole body. Memory follows what has arrived, not what was announced.
func (rq *request) body(limit int) ([]byte, error) {
	tooLarge := func() error {
		return wire.Limit("the request is larger than %d MiB; split it, or send a file to /db/load", limit>>20)
	}
	if rq.r.ContentLength > int64(limit) {
		return nil, tooLarge()
	}
	var from io.Reader = rq.r.Body
	if rq.r.ContentLength < 0 || rq.r.ContentLength > small {
		from = rq.upload()
	}
	for rq.in = rq.in[:0]; ; {
		if len(rq.in) == cap(rq.in) {
			if err := rq.growBody(limit); err != nil {
				return nil, err
			}
		}
		n, err := from.Read(rq.in[len(rq.in):cap(rq.in)])
		rq.in = rq.in[:len(rq.in)+n]
		switch {
		case len(rq.in) > limit:
			return nil, tooLarge()
		case err == io.EOF:
			return bytes.TrimPrefix(rq.in, []byte("\ufeff")), nil
		case err != nil:
			return nil, wire.Invalid("the request's body was cut short: %v", err)
		}
	}
}

func (rq *request) growBody(limit int) error {
	if rq.r.ContentLength >= 0 {
		limit = int(rq.r.ContentLength)
	}
	more := max(min(len(rq.in), limit-len(rq.in)+1), 1024)
	if len(rq.in) >= small {
		rq.charged += int64(more)
		if rq.buffered.Add(int64(more)) > maxBuffered {
			return wire.Errorf(canvass.ErrUnavailable, "more than %d MiB of large requests are in progress; try again shortly", maxBuffered>>20)
		}
	}
	rq.in = slices.Grow(rq.in, more)
	return nil
}

// statements reads the SQL of a request: its q parameter, or its body.
func (rq *request) statements() ([]canvass.Statement, error) {
	if rq.r.Method == http.MethodGet {
		sql := rq.q.text("q")
		if rq.q.err == nil && strings.TrimSpace(sql) == "" {
			return nil, wire.Invalid("no statements: give the SQL as q=")
		}
		return []canvass.Statement{{SQL: sql}}, rq.q.err
	}
	body, err := rq.body(maxBody)
	if err != nil {
		return nil, err
	}
	var stmts []canvass.Statement
	if !strings.HasPrefix(rq.header("Content-Type"), "text/plain") {
		stmts, err = rq.parser.Statements(body, rq.q.flag("exact"))
	} else if len(bytes.TrimSpace(body)) > 0 {
		stmts = []canvass.Statement{{SQL: string(body)}}
	}
	if err == nil && len(stmts) == 0 {
		err = wire.Invalid("no statements")
	}
	return stmts, err
}

// decode reads a small JSON body, which may be empty, into v. It also reports
// a malformed parameter among those read so far.
func (rq *request) decode(v any) error {
	body, err := rq.body(maxSmallBody)
	if err != nil {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(body))
	d.DisallowUnknownFields()
	if err := d.Decode(v); err != nil && err != io.EOF {
		return wire.Invalid("invalid JSON body: %v", err)
	}
	if d.More() {
		return wire.Invalid("invalid JSON body: there is more text after the object")
	}
	return rq.q.err
}

// header takes a name that is already canonical.
func (rq *request) header(name string) string {
	if values := rq.r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// jsonType is shared by all answers, and never changed.
var jsonType = []string{"application/json; charset=utf-8"}

// send answers with JSON text. It has no error to give: the client has gone.
func (rq *request) send(status int, body []byte) {
	if rq.q.flag("pretty") {
		var pretty bytes.Buffer
		if json.Indent(&pretty, body, "", "    ") == nil {
			body = pretty.Bytes()
		}
	}
	h := rq.w.Header()
	h["Content-Type"] = jsonType
	h["Date"] = nil
	if len(body) > 2<<10 { // Below this net/http counts it.
		h.Set("Content-Length", strconv.Itoa(len(body)))
	}
	rq.w.WriteHeader(status)
	if len(body) <= small {
		_, _ = rq.w.Write(body)
	} else {
		_, _ = rq.download().Write(body)
	}
}

func (rq *request) sendJSON(status int, v any) {
	var body bytes.Buffer
	e := json.NewEncoder(&body)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		rq.fail(err)
		return
	}
	rq.w.Header().Set("X-Content-Type-Options", "nosniff")
	rq.w.Header().Set("Cache-Control", "no-store")
	rq.send(status, body.Bytes())
}

// reply answers 200 with v, unless err is set.
func (rq *request) reply(v any, err error) error {
	if err == nil {
		rq.sendJSON(http.StatusOK, v)
	}
	return err
}

// list answers with an object that holds one array, never null.
func list[T any](rq *request, name string, items []T) error {
	return rq.reply(map[string][]T{name: append([]T{}, items...)}, nil)
}

func (rq *request) fail(err error) {
	status, body := rq.explain(err)
	if status == http.StatusUnauthorized {
		rq.w.Header().Set("WWW-Authenticate", `Basic realm="canvass", charset="UTF-8"`)
	}
	rq.sendJSON(status, body)
}

// explain gives the status and body of err. Only what is unexpected is logged,
// and without the URL, which may hold SQL or an invitation.
func (rq *request) explain(err error) (int, *wire.Error) {
	if errors.Is(err, context.Canceled) && wire.TxnIn(err) == nil {
		// Had the client cancelled, nobody would read this.
		err = wire.Errorf(canvass.ErrClosed, "the node is shutting down")
	}
	status, body := wire.ErrorOf(err)
	if status == http.StatusInternalServerError {
		rq.Logger.Error("HTTP request failed", "method", rq.r.Method, "error", err)
	}
	return status, body
}
