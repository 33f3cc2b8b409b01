package httpapi

import (
	"io"
	"net/http"
	"time"
)

// stall is how long a transfer may make no progress. A deadline on progress,
// in place of one on the whole, spares streams and large files on slow links.
const stall = time.Minute

// upload returns the body, for reading at any length.
func (rq *request) upload() io.Reader {
	return &upload{body: rq.r.Body, control: http.NewResponseController(rq.w), done: rq.r.ContentLength == 0}
}

type upload struct {
	body    io.Reader
	control *http.ResponseController
	done    bool
}

func (u *upload) Read(p []byte) (int, error) {
	// Past the body, net/http watches the connection, and a deadline would cancel the request.
	if !u.done {
		_ = u.control.SetReadDeadline(time.Now().Add(stall))
	}
	n, err := u.body.Read(p)
	if err != nil {
		u.done = true
	} else if !u.done {
		_ = u.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// download returns the answer's body, for writing at any length.
func (rq *request) download() *download {
	return &download{w: rq.w, control: http.NewResponseController(rq.w)}
}

type download struct {
	w       io.Writer
	control *http.ResponseController
	began   bool
}

// Write sends p before it returns.
func (d *download) Write(p []byte) (n int, err error) {
	d.began = true
	for n < len(p) && err == nil {
		_ = d.control.SetWriteDeadline(time.Now().Add(stall))
		var sent int
		sent, err = d.w.Write(p[n:min(len(p), n+256<<10)])
		n += sent
	}
	if err != nil {
		return n, err
	}
	err = d.control.Flush()
	_ = d.control.SetWriteDeadline(time.Time{})
	return n, err
}
