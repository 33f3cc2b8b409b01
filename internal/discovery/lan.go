package discovery

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

const (
	port   = 5353
	group4 = "224.0.0.251:5353"
	group6 = "[ff02::fb]:5353"
)

// lan is an interface that can multicast, and its addresses.
type lan struct {
	net.Interface
	prefixes []netip.Prefix
}

// findLANs lists those with the address only, or all if that is not a specific one.
func findLANs(only netip.Addr) (lans []lan) {
	const needed = net.FlagUp | net.FlagRunning | net.FlagMulticast
	interfaces, _ := net.Interfaces() // where the system forbids this, there are none
	for _, ifi := range interfaces {
		if ifi.Flags&(needed|net.FlagLoopback|net.FlagPointToPoint) != needed {
			continue
		}
		l := lan{Interface: ifi}
		addrs, _ := ifi.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				l.prefixes = append(l.prefixes, prefix)
			}
		}
		if len(l.own(only)) > 0 {
			lans = append(lans, l)
		}
	}
	return lans
}

func (l lan) equal(other lan) bool {
	return l.Index == other.Index && slices.Equal(l.prefixes, other.prefixes)
}

// own returns the addresses on this LAN of a node that listens on only.
func (l lan) own(only netip.Addr) (ips []netip.Addr) {
	for _, p := range l.prefixes {
		if !only.IsValid() || only.IsUnspecified() || p.Addr() == only.WithZone("") {
			ips = append(ips, p.Addr())
		}
	}
	return ips
}

// holds reports whether ip is a neighbour on this LAN.
func (l lan) holds(ip netip.Addr) bool {
	if zone := ip.Zone(); zone != "" {
		return zone == l.Name
	}
	return slices.ContainsFunc(l.prefixes, func(p netip.Prefix) bool { return p.Contains(ip) })
}

// dialable keeps only addresses on this LAN, so that an announcement cannot aim
// a node at the wider world or at its own loopback. IPv6 link-local addresses
// mean nothing to other members, and are a last resort.
func (l lan) dialable(a *announcement) []string {
	var addrs, linkLocal []string
	for _, ip := range a.ips {
		switch {
		case !l.holds(ip):
		case ip.Is6() && ip.IsLinkLocalUnicast():
			linkLocal = append(linkLocal, netip.AddrPortFrom(ip.WithZone(l.Name), a.port).String())
		case ip.IsGlobalUnicast() || ip.IsLinkLocalUnicast():
			addrs = append(addrs, netip.AddrPortFrom(ip, a.port).String())
		}
	}
	if len(addrs) == 0 {
		return linkLocal
	}
	return addrs
}

// socket is the multicast DNS port for one IP version, shared with whatever
// else on the machine uses it.
type socket struct {
	conn    *net.UDPConn
	group   *net.UDPAddr
	options interface {
		JoinGroup(*net.Interface, net.Addr) error
		SetMulticastInterface(*net.Interface) error
		SetMulticastLoopback(bool) error
	}
}

// openSocket names each interface itself, and so needs no default route.
func openSocket(group string, lans []lan) (*socket, error) {
	s := &socket{group: net.UDPAddrFromAddrPort(netip.MustParseAddrPort(group))}
	network := "udp6"
	if group == group4 {
		network = "udp4"
	}
	var err error
	if s.conn, err = net.ListenUDP(network, s.group); err != nil {
		return nil, err
	}
	if group == group4 {
		p := ipv4.NewPacketConn(s.conn)
		s.options, err = p, p.SetMulticastTTL(255)
	} else {
		p := ipv6.NewPacketConn(s.conn)
		s.options, err = p, p.SetMulticastHopLimit(255)
	}
	// Loopback lets nodes on one machine hear each other.
	failures, joined := []error{err, s.options.SetMulticastLoopback(true)}, false
	for _, l := range lans {
		err := s.options.JoinGroup(&l.Interface, s.group)
		failures, joined = append(failures, err), joined || err == nil
	}
	if !joined {
		return nil, errors.Join(append(failures, s.conn.Close())...)
	}
	return s, nil
}

// send is best effort: an interface may be going away, or lack this IP version.
func (s *socket) send(l lan, packet []byte) {
	v4 := s.group.IP.To4() != nil
	able := slices.ContainsFunc(l.prefixes, func(p netip.Prefix) bool { return p.Addr().Is4() == v4 })
	if able && s.options.SetMulticastInterface(&l.Interface) == nil {
		_ = s.conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		_, _ = s.conn.WriteToUDP(packet, s.group)
	}
}
