package mesh

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
)

// Link is the connection with one peer. It is safe for concurrent use.
type Link struct {
	mesh    *Mesh
	conn    *quic.Conn
	in      *quic.ReceiveStream // frames, after the greeting
	out     *quic.SendStream
	id      linkID
	key     Key
	dialled bool
	born    time.Time
	streams atomic.Int32 // open at this end

	trusted  chan struct{}
	done     chan struct{}
	finished chan struct{} // closed once LinkDown has returned

	mu      sync.Mutex
	err     error
	queue   [][]byte
	queued  int    // bytes in the queue or being written from it
	writing bool   // a goroutine is draining the queue
	goodbye []byte // to follow the queue
	scratch []byte
}

func newLink(m *Mesh, conn *quic.Conn, key Key, dialled bool) *Link {
	return &Link{
		mesh: m, conn: conn, key: key, dialled: dialled, born: time.Now(),
		trusted: make(chan struct{}), done: make(chan struct{}), finished: make(chan struct{}),
	}
}

// Key is the peer's key, which it has proved that it holds.
func (l *Link) Key() Key { return l.key }

// Remote is the address that the peer's packets come from.
func (l *Link) Remote() string { return addrPort(l.conn.RemoteAddr()).String() }

// Dialled reports whether this end dialled.
func (l *Link) Dialled() bool { return l.dialled }

// RTT is the smoothed round-trip time.
func (l *Link) RTT() time.Duration { return l.conn.ConnectionStats().SmoothedRTT }

// Done is closed when the link ends, which may be a moment before LinkDown.
func (l *Link) Done() <-chan struct{} { return l.done }

// Err says why the link ended, or is nil while it is open.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Trust lifts the limits on a stranger. Each end must trust a link that is to
// last, whichever dialled.
func (l *Link) Trust() {
	if isClosed(l.trusted) {
		return
	}
	m := l.mesh
	m.mu.Lock()
	defer m.mu.Unlock()
	if !isClosed(l.trusted) && !isClosed(l.finished) {
		close(l.trusted)
		delete(m.strangers, l)
		m.trusted.Store(l.conn, nil)
	}
}

// Close ends the link without waiting. The frames already sent get a moment to
// arrive, and then the peer's Err gives the reason.
func (l *Link) Close(reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return
	}
	l.goodbye = goodbye(reason)
	l.startWriter()
	l.end(&ClosedError{Reason: reason}, reason, l.flushTime())
}

func (l *Link) flushTime() time.Duration { return flushTimeout + min(2*l.RTT(), flushTimeout) }

// abort ends the link and drops whatever is unsent.
func (l *Link) abort(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(err, err.Error(), 0)
}

// end records the first cause, and hangs up after linger unless the peer does
// so sooner. The caller holds l.mu.
func (l *Link) end(err error, reason string, linger time.Duration) {
	if l.err != nil {
		return
	}
	l.err = err
	close(l.done)
	_ = l.in.SetReadDeadline(time.Now())
	l.mesh.wg.Go(func() {
		select {
		case <-l.conn.Context().Done():
		case <-time.After(linger):
			hangUp(l.conn, reason)
		}
	})
}

// run makes the handler's calls for this link, after those for the previous one.
func (l *Link) run(previous <-chan struct{}) {
	m := l.mesh
	defer context.AfterFunc(l.conn.Context(), func() { l.abort(explain(context.Cause(l.conn.Context()))) })()
	defer time.AfterFunc(strangerTimeout, func() {
		if !isClosed(l.trusted) {
			l.abort(errStranger)
		}
	}).Stop()
	if previous != nil {
		<-previous
	}
	if m.awaitStart() {
		m.handler.LinkUp(l)
		stop := l.serveStreams()
		l.receive()
		stop()
		m.handler.LinkDown(l)
	}
	<-l.done
	m.forget(l)
	l.awaitGoodbye()
}

// awaitGoodbye cuts the lingering short when both ends closed at once, and so
// neither is reading.
func (l *Link) awaitGoodbye() {
	if closed, ok := l.Err().(*ClosedError); ok && !closed.Remote { //nolint:errorlint // set by Close, never wrapped
		_ = l.in.SetReadDeadline(time.Time{})
		if _, err := io.Copy(io.Discard, l.in); err == nil {
			hangUp(l.conn, closed.Reason)
		}
	}
}
