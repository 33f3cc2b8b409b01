package testnet

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Net is one Ethernet segment with no router. Its methods, and its hosts', fail
// the test on error, and are for one goroutine at a time.
type Net struct {
	t      testing.TB
	name   string // of the namespace that holds the bridge
	hosts  []*Host
	groups [][]*Host
	loss   int
}

// New makes an empty LAN that lasts until the end of the test.
func New(t testing.TB) *Net {
	t.Helper()
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("network namespaces: %v", err)
		}
	}
	if os.Geteuid() != 0 {
		t.Skip("network namespaces need root")
	}
	n := &Net{t: t, name: "canvass-" + strings.ToLower(rand.Text()[:8])}
	n.addNamespace(n.name)
	n.ip(n.name, "link add lan type bridge mcast_snooping 0", "link set lan up")
	return n
}

// Host adds a machine with a loopback interface and eth0. Its address, such as
// 10.0.0.1, is in a /24; with none, eth0 is left down.
func (n *Net) Host(addr string) *Host {
	n.t.Helper()
	i := len(n.hosts) + 1
	h := &Host{net: n, name: fmt.Sprintf("%s-%d", n.name, i), mac: fmt.Sprintf("02:00:00:00:%02x:%02x", i>>8, i&0xff)}
	n.hosts = append(n.hosts, h)
	n.addNamespace(h.name)
	n.ip(n.name,
		fmt.Sprintf("link add port%d type veth peer name eth0 address %s netns %s", i, h.mac, h.name),
		fmt.Sprintf("link set port%d master lan up", i))
	// One packet to a frame, so that loss takes packets and not whole batches.
	n.ip(h.name, "link set lo up", "link set eth0 gso_max_segs 1")
	if addr != "" {
		h.SetAddr(addr)
	}
	if n.groups != nil || n.loss > 0 {
		n.filter()
	}
	return h
}

// Partition lets packets pass only between hosts that share a group, in place
// of any earlier partition. Groups may overlap; a host in none is cut off.
func (n *Net) Partition(groups ...[]*Host) {
	n.t.Helper()
	n.groups = append([][]*Host{}, groups...)
	n.filter()
}

// Heal ends the partition, but not the loss.
func (n *Net) Heal() {
	n.t.Helper()
	n.groups = nil
	n.filter()
}

// Loss drops this percentage of the IP packets between hosts, each way.
func (n *Net) Loss(percent int) {
	n.t.Helper()
	n.loss = percent
	n.filter()
}

// filter drops packets as they arrive, so that the sender sees no error.
func (n *Net) filter() {
	n.t.Helper()
	for _, h := range n.hosts {
		rules := "table inet faults\ndelete table inet faults\ntable inet faults {\nchain in {\ntype filter hook input priority 0;\n"
		for _, from := range n.hosts {
			together := slices.ContainsFunc(n.groups, func(g []*Host) bool { return slices.Contains(g, h) && slices.Contains(g, from) })
			if n.groups != nil && from != h && !together {
				rules += fmt.Sprintf("iifname eth0 ether saddr %s drop\n", from.mac)
			}
		}
		if n.loss > 0 {
			rules += fmt.Sprintf("iifname eth0 numgen random mod 100 <= %d drop\n", n.loss-1)
		}
		n.run(h.Command("nft", "-f", "-"), rules+"}\n}\n")
	}
}

func (n *Net) addNamespace(name string) {
	n.t.Helper()
	n.run(exec.Command("ip", "netns", "add", name), "")
	n.t.Cleanup(func() {
		if out, err := exec.Command("ip", "netns", "delete", name).CombinedOutput(); err != nil {
			n.t.Errorf("delete namespace %s: %v: %s", name, err, out)
		}
	})
}

func (n *Net) ip(namespace string, commands ...string) {
	n.t.Helper()
	n.run(exec.Command("ip", "-netns", namespace, "-batch", "-"), strings.Join(commands, "\n")+"\n")
}

func (n *Net) run(cmd *exec.Cmd, input string) {
	n.t.Helper()
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		n.t.Fatalf("%s: %v: %s\n%s", cmd, err, out, input)
	}
}
