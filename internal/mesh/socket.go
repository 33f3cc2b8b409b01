package mesh

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"

	"golang.org/x/net/ipv4"
)

// socket counts traffic, keeps a loopback node's packets on loopback, and turns
// send errors into packet loss: QUIC would end a link at the first "network is
// unreachable", which a roaming device meets all the time.
type socket struct {
	net.PacketConn
	addr           netip.AddrPort
	sent, received atomic.Uint64
}

func openSocket(c Config) (*socket, error) {
	conn := c.Conn
	if conn == nil {
		if c.Listen == "" {
			return nil, errors.New("a mesh needs an address to listen on")
		}
		var err error
		if conn, err = net.ListenPacket("udp", c.Listen); errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("cannot listen for peers on %s: %w; stop the program that has this UDP port, or choose another", c.Listen, syscall.EADDRINUSE)
		} else if err != nil {
			return nil, fmt.Errorf("cannot listen for peers on %s: %w", c.Listen, err)
		}
	}
	return &socket{PacketConn: conn, addr: addrPort(conn.LocalAddr())}, nil
}

func addrPort(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	a := udp.AddrPort()
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}

func (s *socket) reaches(to netip.Addr) bool { return !s.addr.Addr().IsLoopback() || to.IsLoopback() }

func (s *socket) ReadFrom(b []byte) (int, net.Addr, error) {
	n, from, err := s.PacketConn.ReadFrom(b)
	s.received.Add(uint64(max(n, 0)))
	return n, from, err
}

func (s *socket) WriteTo(b []byte, to net.Addr) (int, error) {
	if !s.reaches(addrPort(to).Addr()) {
		return len(b), nil
	}
	_, err := s.PacketConn.WriteTo(b, to)
	return len(b), s.wrote(len(b), err)
}

func (s *socket) wrote(n int, err error) error {
	if err == nil {
		s.sent.Add(uint64(n))
	} else if errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// quic-go writes to the process's log unless it can size the buffers.
func (s *socket) SetReadBuffer(int) error  { return nil }
func (s *socket) SetWriteBuffer(int) error { return nil }

func (s *socket) forQUIC() net.PacketConn {
	conn, ok := s.PacketConn.(*net.UDPConn)
	if !ok {
		return s
	}
	// Smaller buffers only slow bulk transfers.
	_ = conn.SetReadBuffer(bufferSize)
	_ = conn.SetWriteBuffer(bufferSize)
	return &udpSocket{socket: s, conn: conn, batch: ipv4.NewPacketConn(conn)}
}

// bufferSize is asked of the system, which may grant less.
const bufferSize = 4 << 20

// udpSocket adds what quic-go needs to read and write packets in batches.
type udpSocket struct {
	*socket
	conn  *net.UDPConn
	batch *ipv4.PacketConn
	sized atomic.Bool
}

// SyscallConn is withheld until quic-go has sized the buffers, the write buffer
// last. Given it sooner, quic-go would check the sizes and log a complaint that
// only a process-wide setting can silence.
func (s *udpSocket) SyscallConn() (syscall.RawConn, error) {
	if !s.sized.Load() {
		return nil, errors.ErrUnsupported
	}
	return s.conn.SyscallConn()
}

func (s *udpSocket) SetWriteBuffer(int) error {
	s.sized.Store(true)
	return nil
}

func (s *udpSocket) ReadBatch(messages []ipv4.Message, flags int) (int, error) {
	n, err := s.batch.ReadBatch(messages, flags)
	for i := range n {
		s.received.Add(uint64(messages[i].N))
	}
	return n, err
}

func (s *udpSocket) ReadMsgUDP(b, oob []byte) (n, oobn, flags int, from *net.UDPAddr, err error) {
	n, oobn, flags, from, err = s.conn.ReadMsgUDP(b, oob)
	s.received.Add(uint64(max(n, 0)))
	return n, oobn, flags, from, err
}

func (s *udpSocket) WriteMsgUDP(b, oob []byte, to *net.UDPAddr) (n, oobn int, err error) {
	if !s.reaches(addrPort(to).Addr()) {
		return len(b), len(oob), nil
	}
	_, _, err = s.conn.WriteMsgUDP(b, oob, to)
	if errors.Is(err, syscall.EIO) {
		return 0, 0, err // how quic-go learns that the interface cannot split a batch
	}
	return len(b), len(oob), s.wrote(len(b), err)
}

// Addr is the address that the socket is bound to.
func (m *Mesh) Addr() netip.AddrPort { return m.socket.addr }

// Loopback reports whether the node listens on loopback, and so sends nowhere else.
func (m *Mesh) Loopback() bool { return m.Addr().Addr().IsLoopback() }

// Addrs returns the addresses at which this node can be dialled now, IPv4
// first. A machine with no network gives its loopback address.
func (m *Mesh) Addrs() []string {
	bound := m.Addr()
	if !bound.Addr().IsUnspecified() {
		return []string{bound.String()}
	}
	var v4, v6 []string
	for _, ip := range interfaceAddrs() {
		addr := netip.AddrPortFrom(ip, bound.Port()).String()
		switch {
		case ip.Is4() && (ip.IsGlobalUnicast() || ip.IsLinkLocalUnicast()):
			v4 = append(v4, addr)
		case ip.IsGlobalUnicast() && bound.Addr().Is6():
			v6 = append(v6, addr)
		}
	}
	addrs := append(v4, v6...)
	if len(addrs) == 0 {
		return []string{fmt.Sprintf("127.0.0.1:%d", bound.Port())}
	}
	return addrs[:min(len(addrs), maxCandidates)]
}

// interfaceAddrs lists what it can: some systems forbid the question.
func interfaceAddrs() (ips []netip.Addr) {
	interfaces, _ := net.Interfaces()
	for _, ifi := range interfaces {
		if ifi.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, _ := ifi.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				ips = append(ips, prefix.Addr().Unmap())
			}
		}
	}
	return ips
}
