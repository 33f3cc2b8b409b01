// Package mesh keeps QUIC links between Ed25519 keys: one UDP socket, and one
// link for each peer, whichever end dialled it.
//
// A link carries frames, in order, and any number of streams beside them.
// Anyone may make one, but it is a stranger's, and tightly limited, until the
// handler trusts it.
package mesh

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
)

// Key is a node's Ed25519 public key.
type Key = [32]byte

// Config is what Listen needs.
type Config struct {
	Key      ed25519.PrivateKey
	Listen   string         // host:port
	Conn     net.PacketConn // in place of Listen; the mesh closes it
	ResetKey [32]byte       // a secret that outlives restarts, to end peers' stale links
	Handler  Handler
	Logger   *slog.Logger
}

// Handler hears of links and what arrives on them. For one peer, LinkUp, Frame
// and LinkDown come one at a time and in order, even across links. None may
// call Mesh.Close, or still be blocked when it is called.
type Handler interface {
	LinkUp(*Link)
	LinkDown(*Link)
	// Frame owns the bytes. Blocking in it holds the sender back.
	Frame(*Link, []byte)
	// Stream runs on its own goroutine, and must see that the stream is closed.
	Stream(*Link, Stream)
}

// Stream is a two-way byte stream on a link. Close ends both directions; what
// was written is still delivered, unless a Write is blocked at that moment.
type Stream interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

// Mesh is one node's socket and links. It is safe for concurrent use.
type Mesh struct {
	self      Key
	cert      tls.Certificate
	handler   Handler
	log       *slog.Logger
	socket    *socket
	transport *quic.Transport
	listener  *quic.Listener

	ctx       context.Context // ends when Close begins
	cancel    context.CancelFunc
	started   chan struct{}
	startOnce sync.Once
	closeOnce sync.Once
	closeErr  error
	wg        sync.WaitGroup
	inbound   atomic.Int32 // accepted connections, from their first packet
	trusted   sync.Map     // the *quic.Conn of each trusted link

	mu        sync.Mutex // taken before a link's, never after
	filter    *filter
	links     map[Key]*Link // the newest link of each peer, until its LinkDown returns
	strangers map[*Link]struct{}
	turns     map[Key]chan struct{} // peers with a hello unanswered
	keepers   map[Key]*keeper
	linked    chan struct{} // closed and replaced at each new link
}

// filter is held by pointer, so that a change shows without calling it under a lock.
type filter struct{ allow func(Key) bool }

func (f *filter) denies(key Key) bool { return f.allow != nil && !f.allow(key) }

// Listen opens the socket. The handler is not called until Start.
func Listen(c Config) (*Mesh, error) {
	if len(c.Key) != ed25519.PrivateKeySize || c.Handler == nil {
		return nil, errors.New("a mesh needs an Ed25519 key and a handler")
	}
	cert, err := certificate(c.Key)
	if err != nil {
		return nil, err
	}
	sock, err := openSocket(c)
	if err != nil {
		return nil, err
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.ResetKey == [32]byte{} {
		rand.Read(c.ResetKey[:])
	}
	m := &Mesh{
		self: Key(c.Key.Public().(ed25519.PublicKey)), cert: cert,
		handler: c.Handler, log: c.Logger, socket: sock,
		started: make(chan struct{}), linked: make(chan struct{}), filter: &filter{},
		links: map[Key]*Link{}, strangers: map[*Link]struct{}{},
		turns: map[Key]chan struct{}{}, keepers: map[Key]*keeper{},
	}
	m.transport = m.newTransport(c.ResetKey)
	m.listener, err = m.transport.Listen(m.tlsConfig(Key{}), m.quicConfig(patientDial))
	if err != nil {
		return nil, errors.Join(err, m.transport.Close(), sock.Close())
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m, nil
}

// Start begins to accept links, to dial the kept peers, and to call the handler.
func (m *Mesh) Start() {
	m.startOnce.Do(func() {
		close(m.started)
		m.spawn(m.accept)
	})
}

func (m *Mesh) accept() {
	for {
		conn, err := m.listener.Accept(m.ctx)
		if err != nil {
			if m.ctx.Err() == nil {
				m.log.Error("no longer accepting links", "err", err)
			}
			return
		}
		m.wg.Go(func() {
			if _, err := m.greet(conn, false); err != nil {
				m.log.Debug("link not accepted", "from", conn.RemoteAddr(), "err", err)
			}
		})
	}
}

// spawn runs f on a goroutine that Close waits for, unless Close has begun.
func (m *Mesh) spawn(f func()) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return false
	}
	m.wg.Go(f)
	return true
}

// awaitStart reports false if the mesh was closed without being started.
func (m *Mesh) awaitStart() bool {
	select {
	case <-m.started:
	case <-m.ctx.Done():
	}
	return isClosed(m.started)
}

// Link returns the open link with a peer, or nil. Its LinkUp may be yet to come.
func (m *Mesh) Link(key Key) *Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.openLink(key)
}

func (m *Mesh) openLink(key Key) *Link {
	if l := m.links[key]; l != nil && !isClosed(l.done) {
		return l
	}
	return nil
}

// Links returns the open links, in no order.
func (m *Mesh) Links() []*Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(m.links)), func(l *Link) bool { return isClosed(l.done) })
}

// SetFilter closes and refuses links with the keys that allow denies, and
// redials the rest at once. Call it again whenever allow's answers change. Nil
// allows all.
func (m *Mesh) SetFilter(allow func(Key) bool) {
	f := &filter{allow}
	m.mu.Lock()
	m.filter = f
	m.mu.Unlock()
	for _, l := range m.Links() {
		if f.denies(l.key) {
			l.abort(ErrFiltered)
		}
	}
	m.Redial()
}

func (m *Mesh) currentFilter() *filter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.filter
}

// Traffic counts the bytes of UDP payload since Listen.
func (m *Mesh) Traffic() (sent, received uint64) {
	return m.socket.sent.Load(), m.socket.received.Load()
}

// Close tells the peers, and waits for every goroutine and handler call.
func (m *Mesh) Close() error {
	m.closeOnce.Do(func() {
		m.mu.Lock()
		m.cancel()
		m.mu.Unlock()
		err := m.listener.Close()
		for _, l := range m.Links() {
			l.Close(ErrClosed.Error())
		}
		m.wg.Wait()
		m.closeErr = errors.Join(err, m.transport.Close(), m.socket.Close())
	})
	return m.closeErr
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
