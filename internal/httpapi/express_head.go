package httpapi

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

// maxHead bounds the request line and headers of a plain write.
const maxHead = 4 << 10

var errNotPlain = errors.New("not a plain, small write")

// head reads the start of a request. net/http's parser does the work, but only
// when the text differs from the last request's in more than its length, which
// for one client it seldom does.
type head struct {
	// before and after are the last text, on each side of the length's digits.
	before, after []byte
}

// read fills in r, and returns the size of the whole request, or 0 if in does
// not hold all of its head yet.
func (h *head) read(in []byte, r *http.Request) (int, error) {
	if size, ok := h.repeats(in, r); ok {
		return size, nil
	}
	const start = "POST /"
	if !strings.HasPrefix(start, string(in[:min(len(in), len(start))])) {
		return 0, errNotPlain
	}
	text, _, whole := bytes.Cut(in, []byte("\r\n\r\n"))
	switch {
	case len(text) > maxHead || bytes.Count(text, []byte("\n")) != bytes.Count(text, []byte("\r\n")):
		return 0, errNotPlain
	case !whole:
		return 0, nil
	}
	if err := h.parse(bytes.Clone(in[:len(text)+4]), r); err != nil {
		return 0, err
	}
	if size, ok := h.repeats(in, r); ok {
		return size, nil
	}
	return 0, errNotPlain
}

func (h *head) repeats(in []byte, r *http.Request) (size int, ok bool) {
	rest, ok := bytes.CutPrefix(in, h.before)
	digits := bytes.IndexByte(rest, '\r')
	if !ok || h.before == nil || digits < 0 || !bytes.HasPrefix(rest[digits:], h.after) {
		return 0, false
	}
	length, err := strconv.ParseUint(string(rest[:digits]), 10, 16)
	r.ContentLength = int64(length)
	return len(h.before) + digits + len(h.after) + int(length), err == nil && length <= small
}

func (h *head) parse(text []byte, r *http.Request) error {
	parsed, err := http.ReadRequest(bufio.NewReaderSize(bytes.NewReader(text), len(text)))
	if err != nil || !plain(parsed) || slices.Max(text) > unicode.MaxASCII {
		return errNotPlain
	}
	const field = "\r\ncontent-length: "
	lower := bytes.ToLower(text)
	at := bytes.Index(lower, []byte(field)) + len(field)
	if at < len(field) || bytes.Count(lower, []byte("\ncontent-length")) != 1 {
		return errNotPlain
	}
	h.before, h.after = text[:at], text[at+bytes.IndexByte(text[at:], '\r'):]
	delete(parsed.Header, "Content-Length")
	r.URL, r.Host, r.Header = parsed.URL, parsed.Host, parsed.Header
	return nil
}

// plain reports whether a request is a write that needs nothing of net/http's
// server. One with a timeout of its own may wait long, so must notice a client that leaves.
func plain(r *http.Request) bool {
	_, route := splitCluster(r.URL.EscapedPath())
	for name := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return false
		}
	}
	return route == "/db/execute" && r.Proto == "HTTP/1.1" && !r.Close && r.ContentLength > 0 && r.TransferEncoding == nil &&
		r.Host != "" && httpguts.ValidHostHeader(r.Host) && r.Header["Expect"] == nil && r.Header["Upgrade"] == nil &&
		!strings.Contains(r.URL.RawQuery, "timeout")
}
