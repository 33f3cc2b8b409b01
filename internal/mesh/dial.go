package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quic-go/quic-go"
)

// Connect returns the link with a peer, dialling all of addrs at once if there
// is none. A zero key accepts whoever answers. It gives up after a few seconds
// of silence, with an error that names the cause for each address.
func (m *Mesh) Connect(ctx context.Context, key Key, addrs []string) (*Link, error) {
	return m.connect(ctx, key, addrs, patientDial)
}

func (m *Mesh) connect(ctx context.Context, key Key, addrs []string, patience time.Duration) (*Link, error) {
	if l := m.Link(key); l != nil {
		return l, nil
	}
	switch {
	case key == m.self:
		return nil, ErrSelf
	case key != Key{} && m.currentFilter().denies(key):
		return nil, ErrFiltered
	case len(addrs) == 0:
		return nil, errors.New("no address is known for the peer")
	}
	return race(ctx, m, key, candidates(addrs), func(ctx context.Context, addr string) (*Link, error) {
		l, err := m.dialName(ctx, key, addr, patience)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", addr, err)
		}
		return l, nil
	})
}

// candidates is a bounded copy of addrs without repeats.
func candidates(addrs []string) (unique []string) {
	for _, addr := range addrs {
		if len(unique) < maxCandidates && !slices.Contains(unique, addr) {
			unique = append(unique, addr)
		}
	}
	return unique
}

// race tries every target at once, until there is a link with key by any means.
func race[T any](ctx context.Context, m *Mesh, key Key, targets []T, try func(context.Context, T) (*Link, error)) (*Link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.ctx, cancel)()
	type result struct {
		link *Link
		err  error
	}
	results := make(chan result, len(targets))
	for _, target := range targets {
		if !m.spawn(func() {
			l, err := try(ctx, target)
			results <- result{l, err}
		}) {
			return nil, ErrClosed
		}
	}
	var failures []error
	for len(failures) < len(targets) {
		m.mu.Lock()
		l, linked := m.openLink(key), m.linked
		m.mu.Unlock()
		if l != nil {
			return l, nil
		}
		select {
		case r := <-results:
			if r.err == nil {
				return r.link, nil
			}
			failures = append(failures, r.err)
		case <-linked:
		case <-ctx.Done():
			if m.ctx.Err() != nil {
				return nil, ErrClosed
			}
			return nil, oneLine(append(failures, fmt.Errorf("%w: %w", ErrNoAnswer, ctx.Err())))
		}
	}
	return nil, oneLine(failures)
}

// oneLine joins errors for a log line or a prompt.
type oneLine []error

func (e oneLine) Unwrap() []error { return e }
func (e oneLine) Error() string   { return strings.ReplaceAll(errors.Join(e...).Error(), "\n", "; ") }

func (m *Mesh) dialName(ctx context.Context, key Key, addr string, patience time.Duration) (*Link, error) {
	targets, err := m.resolve(ctx, addr)
	if err != nil {
		return nil, err
	}
	if len(targets) == 1 {
		return m.dial(ctx, key, targets[0], patience)
	}
	return race(ctx, m, key, targets, func(ctx context.Context, to netip.AddrPort) (*Link, error) {
		return m.dial(ctx, key, to, patience)
	})
}

func (m *Mesh) dial(ctx context.Context, key Key, to netip.AddrPort, patience time.Duration) (*Link, error) {
	conn, err := m.transport.Dial(ctx, net.UDPAddrFromAddrPort(to), m.tlsConfig(key), m.quicConfig(patience))
	if err == nil {
		// The greeting outlives ctx: the peer may already have chosen this connection.
		return m.greet(conn, true)
	}
	_, slow := errors.AsType[*quic.HandshakeTimeoutError](err)
	if err = explain(err); slow || errors.Is(err, errSilent) {
		return nil, fmt.Errorf("%w (is the node running, and its UDP port open?)", ErrNoAnswer)
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	return nil, err
}

// resolve returns the addresses of host:port that this socket can reach: at least one.
func (m *Mesh) resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	host, digits, _ := net.SplitHostPort(addr)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 || host == "" {
		return nil, errors.New("an address must be host:port")
	}
	ips, err := m.lookup(ctx, host)
	if err != nil {
		return nil, err
	}
	var targets []netip.AddrPort
	bound := m.Addr().Addr()
	for _, ip := range ips {
		ip = ip.Unmap()
		family := ip.Is4() == bound.Is4() || bound == netip.IPv6Unspecified()
		if family && m.socket.reaches(ip) && !ip.IsUnspecified() && !ip.IsMulticast() && len(targets) < maxCandidates {
			targets = append(targets, netip.AddrPortFrom(ip, uint16(port)))
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("out of reach of a node that listens on %s", m.Addr())
	}
	return targets, nil
}

func (m *Mesh) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	switch {
	case strings.EqualFold(host, "localhost"):
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	case m.Loopback():
		return nil, nil // even asking for the name would leave the machine
	}
	ctx, cancel := context.WithTimeout(ctx, patientDial)
	defer cancel()
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}
