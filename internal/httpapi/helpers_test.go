package httpapi_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

// answer is a response, with ways to check it.
type answer struct {
	t      *testing.T
	asked  string
	status int
	header http.Header
	body   string
}

// open sends a request such as "GET /status". headers are names and values in turn.
func open(t *testing.T, n *apitest.Node, request, body string, headers ...string) *http.Response {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(t.Context(), method, n.URL+strings.ReplaceAll(path, " ", "%20"), strings.NewReader(body))
	apitest.Check(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultTransport.RoundTrip(req)
	apitest.Check(t, err)
	return resp
}

func send(t *testing.T, n *apitest.Node, request, body string, headers ...string) answer {
	t.Helper()
	resp := open(t, n, request, body, headers...)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	apitest.Check(t, err)
	return answer{t, request, resp.StatusCode, resp.Header, string(data)}
}

// is checks the status, and that the body holds each part.
func (a answer) is(status int, parts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: status %d, want %d: %.500s", a.asked, a.status, status, a.body)
	}
	for _, part := range parts {
		if !strings.Contains(a.body, part) {
			a.t.Errorf("%s: no %s in %.800s", a.asked, part, a.body)
		}
	}
	return a
}

func (a answer) ok(parts ...string) answer {
	a.t.Helper()
	return a.is(http.StatusOK, parts...)
}

func (a answer) lacks(part string) answer {
	a.t.Helper()
	if strings.Contains(a.body, part) {
		a.t.Errorf("%s: unwanted %s in %.800s", a.asked, part, a.body)
	}
	return a
}

// field follows a path such as "txn.id", and gives the JSON there without quotes.
func (a answer) field(path string) string {
	a.t.Helper()
	data := json.RawMessage(a.body)
	for key := range strings.SplitSeq(path, ".") {
		var fields map[string]json.RawMessage
		if json.Unmarshal(data, &fields) != nil || fields[key] == nil {
			a.t.Fatalf("%s: no %s in %.800s", a.asked, path, a.body)
		}
		data = fields[key]
	}
	return strings.Trim(string(data), `"`)
}

// listener reads server-sent events as a browser does.
type listener struct {
	t      *testing.T
	lines  *bufio.Scanner
	body   io.Closer
	lastID string
	event  string
}

func listen(t *testing.T, n *apitest.Node, request string, headers ...string) *listener {
	t.Helper()
	resp := open(t, n, request, "", headers...)
	t.Cleanup(func() { _ = resp.Body.Close() })
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		body, _ := io.ReadAll(resp.Body)
		t.Fatalf("%s: %s: %s", request, resp.Status, body)
	}
	return &listener{t: t, lines: bufio.NewScanner(resp.Body), body: resp.Body}
}

func (l *listener) next() answer {
	l.t.Helper()
	for l.event = ""; l.lines.Scan(); {
		switch name, value, _ := strings.Cut(l.lines.Text(), ": "); name {
		case "id":
			l.lastID = value
		case "event":
			l.event = value
		case "data":
			return answer{t: l.t, asked: "event", status: http.StatusOK, body: value}
		}
	}
	l.t.Fatal("the stream ended:", l.lines.Err())
	return answer{}
}

const stockSchema = `CREATE TABLE stock(item TEXT PRIMARY KEY, qty INTEGER CHECK(qty >= 0)); INSERT INTO stock VALUES('tea', 5)`
