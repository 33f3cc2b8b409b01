package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"sync"
	"time"
)

// For a small write, net/http's goroutine, timers and maps cost as much as
// running it on a replica. So a new connection is first served here, by the same
// handler, for as long as it sends nothing but plain, small writes. At anything
// else, malformed input included, net/http gets the connection for good, with
// that request unread.

// express is a listener that yields the connections that it has finished with.
type express struct {
	net.Listener
	handler http.Handler
	life    *life
	log     *slog.Logger

	passed chan accepted
	// over ends when the connections that are left must be closed.
	over  context.Context
	abort context.CancelFunc
	// serving is held for reading by each connection being served.
	serving sync.RWMutex
}

type accepted struct {
	conn net.Conn
	err  error
}

func newExpress(l net.Listener, life *life, log *slog.Logger) *express {
	e := &express{Listener: l, life: life, log: log, passed: make(chan accepted)}
	e.over, e.abort = context.WithCancel(context.Background())
	return e
}

func (e *express) start(h http.Handler) {
	e.handler = h
	go e.run()
}

// wait returns once the server has drained and every answer is sent.
func (e *express) wait(ctx context.Context) error {
	for !e.serving.TryLock() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Millisecond):
		}
	}
	defer e.serving.Unlock()
	return nil
}

// Close implements net.Listener. The server closes the socket itself.
func (e *express) Close() error { return nil }

// run accepts connections until the server drains.
func (e *express) run() {
	for {
		conn, err := e.Listener.Accept()
		if err == nil {
			go e.serve(conn)
		} else if !e.pass(accepted{err: err}) || errors.Is(err, net.ErrClosed) {
			return
		}
	}
}

func (e *express) pass(a accepted) bool {
	select {
	case e.passed <- a:
		return true
	case <-e.life.draining.Done():
		return false
	}
}

// Accept implements net.Listener.
func (e *express) Accept() (net.Conn, error) {
	select {
	case a := <-e.passed:
		return a.conn, a.err
	case <-e.life.draining.Done():
		return nil, net.ErrClosed
	}
}

func (e *express) serve(conn net.Conn) {
	e.serving.RLock()
	defer e.serving.RUnlock()
	defer context.AfterFunc(e.over, func() { _ = conn.Close() })()
	x := &exchange{conn: conn, in: make([]byte, 0, 2<<10), answer: http.Header{}}
	x.request = (&http.Request{
		Method: http.MethodPost, URL: &url.URL{}, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, RemoteAddr: conn.RemoteAddr().String(), Body: io.NopCloser(&x.body),
	}).WithContext(e.life.running)
	passed := false
	defer func() {
		if p := recover(); p != nil {
			e.log.Error("HTTP request panicked", "panic", p, "stack", string(debug.Stack()))
		}
		if !passed {
			_ = conn.Close()
		}
	}()
	interrupt := context.AfterFunc(e.life.draining, func() { _ = conn.SetReadDeadline(time.Now()) })
	defer interrupt()
	for {
		size, err := x.next(e.life.draining)
		if errors.Is(err, errNotPlain) && interrupt() {
			_ = conn.SetDeadline(time.Time{})
			passed = e.pass(accepted{conn: &unread{conn, x.in}})
		}
		if err != nil {
			return
		}
		e.handler.ServeHTTP(x, x.request)
		if x.send() != nil {
			return
		}
		x.in = x.in[:copy(x.in, x.in[size:])]
	}
}

// exchange is one connection's current request, and the writer of its answer.
type exchange struct {
	conn net.Conn
	// in is what has been read, from the start of the request.
	in      []byte
	head    head
	request *http.Request
	body    bytes.Reader
	// readBy and writeBy are the connection's deadlines. They are moved seldom.
	readBy, writeBy time.Time
	served          bool

	status int
	answer http.Header
	text   []byte
	out    []byte
}

// next reads a whole request, and returns its size.
func (x *exchange) next(draining context.Context) (int, error) {
	var began time.Time
	for {
		// Some clients end a body with a line break that its length leaves out.
		if rest := bytes.TrimLeft(x.in, "\r\n"); x.served && len(rest) < len(x.in) {
			x.in = x.in[:copy(x.in, rest)]
		}
		size, err := x.head.read(x.in, x.request)
		if err != nil {
			return 0, err
		}
		if size > 0 && size <= len(x.in) {
			x.body.Reset(x.in[size-int(x.request.ContentLength) : size])
			x.served = true
			return size, nil
		}
		now := time.Now()
		switch {
		case len(x.in) == 0 && x.served:
			if x.readBy.Sub(now) < idleTimeout-time.Minute {
				x.setReadBy(now.Add(idleTimeout))
			}
		case size > 0:
			x.setReadBy(now.Add(stall))
		case began.IsZero():
			began = now
			x.setReadBy(now.Add(headerTimeout))
		}
		// Only now, or the new deadline could undo the one that draining sets.
		if err := draining.Err(); err != nil {
			return 0, err
		}
		if len(x.in) == cap(x.in) {
			x.in = append(x.in, 0)[:len(x.in)]
		}
		n, err := x.conn.Read(x.in[len(x.in):cap(x.in)])
		if x.in = x.in[:len(x.in)+n]; n == 0 && err != nil {
			return 0, err
		}
	}
}

func (x *exchange) setReadBy(t time.Time) {
	x.readBy = t
	_ = x.conn.SetReadDeadline(t)
}

func (x *exchange) Header() http.Header { return x.answer }

func (x *exchange) WriteHeader(status int) {
	if x.status == 0 {
		x.status = status
	}
}

func (x *exchange) Write(p []byte) (int, error) {
	x.WriteHeader(http.StatusOK)
	x.text = append(x.text, p...)
	return len(p), nil
}

// send writes the answer, and makes ready for the next.
func (x *exchange) send() error {
	x.WriteHeader(http.StatusOK)
	out := strconv.AppendInt(append(x.out[:0], "HTTP/1.1 "...), int64(x.status), 10)
	out = append(append(out, ' '), http.StatusText(x.status)...)
	delete(x.answer, "Content-Length")
	// The only request text that an answer's header repeats is one that head has checked.
	for name, values := range x.answer {
		for _, value := range values {
			out = append(append(append(append(out, "\r\n"...), name...), ": "...), value...)
		}
	}
	out = strconv.AppendInt(append(out, "\r\nContent-Length: "...), int64(len(x.text)), 10)
	out = append(append(out, "\r\n\r\n"...), x.text...)
	clear(x.answer)
	if x.status, x.text, x.out = 0, x.text[:0], out; len(out) > small {
		x.text, x.out = nil, nil
	}
	for len(out) > 0 {
		if now := time.Now(); x.writeBy.Sub(now) < stall-time.Second {
			x.writeBy = now.Add(stall)
			_ = x.conn.SetWriteDeadline(x.writeBy)
		}
		n, err := x.conn.Write(out[:min(len(out), small)])
		if out = out[n:]; err != nil {
			return err
		}
	}
	return nil
}

// unread is a connection with some of what was read from it put back.
type unread struct {
	net.Conn
	back []byte
}

func (u *unread) Read(p []byte) (int, error) {
	if len(u.back) == 0 {
		return u.Conn.Read(p)
	}
	n := copy(p, u.back)
	u.back = u.back[n:]
	return n, nil
}

// CloseWrite lets net/http refuse a large upload without its answer being lost to a reset.
func (u *unread) CloseWrite() error {
	if tcp, ok := u.Conn.(interface{ CloseWrite() error }); ok {
		return tcp.CloseWrite()
	}
	return nil
}
