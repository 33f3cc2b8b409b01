//go:build netns && linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/testnet"
)

// lan is a private network whose nodes listen on the default ports.
type lan struct {
	*testnet.Net
	t     *testing.T
	hosts map[*node]*testnet.Host
}

func newLAN(t *testing.T) *lan { return &lan{testnet.New(t), t, map[*node]*testnet.Host{}} }

// node makes a device on a host of its own.
func (l *lan) node(name, addr string, flags ...string) *node {
	host := l.Host(addr)
	n := newNode(l.t, name, flags...)
	door := n.http
	n.http, n.udp, n.command = "127.0.0.1:4001", ":4002", host.Command
	n.expose = func(_ string, done <-chan struct{}) string {
		listener, err := net.Listen("tcp", door)
		must(l.t, err)
		go func() { <-done; _ = listener.Close() }()
		go forward(listener, host, n.http)
		return "http://" + listener.Addr().String()
	}
	l.hosts[n] = host
	return n
}

// team starts voters at 10.0.0.1 and up.
func (l *lan) team(size int, flags ...string) team {
	l.t.Helper()
	var all team
	for i := range size {
		all = append(all, l.node(fmt.Sprintf("n%d", i+1), fmt.Sprintf("10.0.0.%d", i+1), flags...))
	}
	return all.form()
}

// forward carries connections to a host's loopback, past any fault on the network.
func forward(listener net.Listener, host *testnet.Host, addr string) {
	for {
		outer, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer outer.Close()
			inner, err := host.DialContext(context.Background(), "tcp", addr)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(inner, outer); _ = inner.Close() }()
			_, _ = io.Copy(outer, inner)
		}()
	}
}

// shell runs a script on a host.
func (l *lan) shell(host *testnet.Host, script string) {
	l.t.Helper()
	cmd := host.Command("sh", "-e")
	cmd.Stdin = strings.NewReader(script)
	if output, err := cmd.CombinedOutput(); err != nil {
		l.t.Fatalf("%v: %s\n%s", err, output, script)
	}
}

func (l *lan) hostsOf(nodes ...*node) (hosts []*testnet.Host) {
	for _, n := range nodes {
		hosts = append(hosts, l.hosts[n])
	}
	return hosts
}
