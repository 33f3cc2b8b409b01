package mesh

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a mesh and a handler that checks the order of its calls.
type node struct {
	*Mesh
	t      testing.TB
	key    Key
	addrs  []string
	wary   bool // trusts nobody
	frames chan []byte
	frame  func(*Link, []byte)
	stream func(*Link, Stream)

	ups, downs atomic.Int32
	current    sync.Map
}

func (n *node) LinkUp(l *Link) {
	if _, had := n.current.Swap(l.Key(), l); had {
		n.t.Error("LinkUp before the previous LinkDown")
	}
	if !n.wary {
		l.Trust()
	}
	n.ups.Add(1)
}

func (n *node) LinkDown(l *Link) {
	if !n.current.CompareAndDelete(l.Key(), l) || l.Err() == nil {
		n.t.Error("LinkDown without LinkUp, or without a cause")
	}
	n.downs.Add(1)
}

func (n *node) Frame(l *Link, frame []byte) {
	if current, _ := n.current.Load(l.Key()); current != l {
		n.t.Error("Frame on a link that is not up")
	}
	n.frame(l, frame)
}

func (n *node) Stream(l *Link, s Stream) { n.stream(l, s) }

func echo(_ *Link, s Stream) {
	defer s.Close()
	_, _ = io.Copy(s, s)
}

// start listens on conn, or on real loopback if that is nil.
func start(t testing.TB, seed byte, conn net.PacketConn, options ...func(*node)) *node {
	t.Helper()
	key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	n := &node{t: t, key: Key(key.Public().(ed25519.PublicKey)), frames: make(chan []byte, 4096), stream: echo}
	n.frame = func(_ *Link, frame []byte) { n.frames <- frame }
	for _, option := range options {
		option(n)
	}
	var err error
	n.Mesh, err = Listen(Config{Key: key, Listen: "127.0.0.1:0", Conn: conn, ResetKey: [32]byte{seed}, Handler: n})
	check(t, err)
	t.Cleanup(func() {
		if err := n.Close(); err != nil || n.ups.Load() != n.downs.Load() {
			t.Errorf("Close: %v, after %d LinkUp and %d LinkDown", err, n.ups.Load(), n.downs.Load())
		}
	})
	n.addrs = n.Addrs()
	n.Start()
	return n
}

func wary(n *node) { n.wary = true }

func (n *node) keepOnly(peer *node) { n.Keep(map[Key][]string{peer.key: peer.addrs}) }

func (n *node) dialTo(peer *node) *Link {
	n.t.Helper()
	l, err := n.Connect(n.t.Context(), peer.key, peer.addrs)
	check(n.t, err)
	return l
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// within is for simulated time, where the limit is exact.
func within(t testing.TB, limit time.Duration, what string, ok func() bool) {
	t.Helper()
	for end := time.Now().Add(limit); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("not within %v: %s", limit, what)
		}
	}
}

func linked(a, b *node) func() bool {
	return func() bool {
		ab, ba := a.Link(b.key), b.Link(a.key)
		return ab != nil && ba != nil && ab.id == ba.id
	}
}

// network is UDP in memory, for use with synctest.
type network struct {
	mu      sync.Mutex
	random  *rand.Rand
	ports   map[netip.AddrPort]*port
	jitter  time.Duration
	loss    float64
	packets int
	bytes   int
}

const delay = 5 * time.Millisecond

func newNetwork(seed uint64) *network {
	return &network{random: rand.New(rand.NewPCG(seed, 0)), ports: map[netip.AddrPort]*port{}}
}

func (n *network) with(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

type packet struct {
	from netip.AddrPort
	data []byte
}

type port struct {
	net.PacketConn
	net         *network
	addr        netip.AddrPort
	inbox       chan packet
	interrupt   chan struct{}
	unplugged   atomic.Bool
	nat         bool // hears only those that it has sent to
	contacted   map[netip.AddrPort]bool
	lastSend    time.Time
	longestLull time.Duration
}

func (n *network) port(addr string) *port {
	p := &port{
		net: n, addr: netip.MustParseAddrPort(addr), contacted: map[netip.AddrPort]bool{},
		inbox: make(chan packet, 1024), interrupt: make(chan struct{}, 1),
	}
	n.with(func() { n.ports[p.addr] = p })
	return p
}

func (p *port) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(p.addr) }
func (p *port) Close() error        { return nil }

// SetReadDeadline serves only as quic-go uses it, to end a read.
func (p *port) SetReadDeadline(t time.Time) error {
	if !t.IsZero() {
		p.interrupt <- struct{}{}
	}
	return nil
}

func (p *port) ReadFrom(b []byte) (int, net.Addr, error) {
	select {
	case in := <-p.inbox:
		return copy(b, in.data), net.UDPAddrFromAddrPort(in.from), nil
	case <-p.interrupt:
		return 0, nil, net.ErrClosed
	}
}

func (p *port) WriteTo(b []byte, addr net.Addr) (int, error) {
	if p.unplugged.Load() {
		return 0, syscall.ENETUNREACH
	}
	n := p.net
	n.mu.Lock()
	defer n.mu.Unlock()
	n.packets, n.bytes = n.packets+1, n.bytes+len(b)
	if !p.lastSend.IsZero() {
		p.longestLull = max(p.longestLull, time.Since(p.lastSend))
	}
	p.lastSend, p.contacted[addrPort(addr)] = time.Now(), true
	to, out := n.ports[addrPort(addr)], packet{p.addr, bytes.Clone(b)}
	if to != nil && (!to.nat || to.contacted[p.addr]) && n.random.Float64() >= n.loss {
		time.AfterFunc(delay+time.Duration(n.random.Float64()*float64(n.jitter)), func() {
			if !to.unplugged.Load() {
				select {
				case to.inbox <- out:
				default:
				}
			}
		})
	}
	return len(b), nil
}

func (n *node) port() *port { return n.socket.PacketConn.(*port) }

// simulated runs a test in simulated time with two nodes, once with each as the
// lower key.
func simulated(t *testing.T, test func(t *testing.T, n *network, a, b *node), options ...func(*node)) {
	t.Helper()
	for seed := range byte(2) {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(uint64(seed))
			test(t, n, start(t, 1+seed, n.port("10.0.0.1:1"), options...), start(t, 2-seed, n.port("10.0.0.2:1"), options...))
		})
	}
}

// twin starts another node with n's key.
func (n *node) twin(conn net.PacketConn) *node {
	return start(n.t, n.transport.StatelessResetKey[0], conn)
}
