package testnet

import (
	"context"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Host is one machine on a Net.
type Host struct {
	net  *Net
	name string // of its namespace
	mac  string
	addr string
}

// Addr is the host's present address.
func (h *Host) Addr() string { return h.addr }

// SetAddr replaces the host's address, and brings eth0 up. An IPv6 address is
// in a /64.
func (h *Host) SetAddr(addr string) {
	h.net.t.Helper()
	prefix := addr + "/24 dev eth0"
	if strings.Contains(addr, ":") {
		prefix = addr + "/64 dev eth0 nodad"
	}
	h.net.ip(h.name, "address flush dev eth0 scope global", "address add "+prefix, "link set eth0 up")
	h.addr = addr
}

// Down takes eth0 down until the next SetAddr, so that sends fail with "network
// is unreachable".
func (h *Host) Down() {
	h.net.t.Helper()
	h.net.ip(h.name, "link set eth0 down")
}

// Command prepares a program to run on the host. The process is the program
// itself, so signals reach it. The caller must see that it ends.
func (h *Host) Command(program string, args ...string) *exec.Cmd {
	return exec.Command("ip", append([]string{"netns", "exec", h.name, program}, args...)...)
}

// Do calls f on a thread that is on the host. Sockets that f opens stay there,
// but goroutines that it starts do not. It is safe for concurrent use.
func (h *Host) Do(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread must end with the goroutine
		ns, err := os.Open("/run/netns/" + h.name)
		if err == nil {
			err = unix.Setns(int(ns.Fd()), unix.CLONE_NEWNET)
			_ = ns.Close()
		}
		if err == nil {
			err = f()
		}
		result <- err
	}()
	return <-result
}

// DialContext dials an IP address and port from the host, and so can reach its
// loopback. It suits http.Transport, and is safe for concurrent use.
func (h *Host) DialContext(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	// A name would be looked up and dialled by other threads, outside the host.
	if _, err := netip.ParseAddrPort(addr); err != nil {
		return nil, err
	}
	err = h.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, addr)
		return err
	})
	return conn, err
}
