//go:build netns && linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/testnet"
)

// move puts every node on another subnet.
func (l *lan) move(all team, subnet int) {
	for i, n := range all {
		l.hosts[n].SetAddr(fmt.Sprintf("10.0.%d.%d", subnet, 101+i))
	}
}

// commitPromptly times a write on every node from a moment on.
func (all team) commitPromptly(since time.Time) {
	t := all[0].t
	t.Helper()
	for _, n := range all {
		n.commit("CREATE TABLE IF NOT EXISTS notes(text); INSERT INTO notes VALUES(?)", n.name)
	}
	took := time.Since(since)
	t.Logf("every member had committed after %v", took)
	if took > promptly {
		t.Errorf("that is over %v", promptly)
	}
}

func TestAllRestartOnNewAddresses(t *testing.T) {
	l := newLAN(t)
	all := l.team(5)
	for subnet := 1; subnet <= 3; subnet++ {
		all.kill()
		l.move(all, subnet)
		began := time.Now()
		all.start()
		all.commitPromptly(began)
	}
	all.agree()
}

func TestAllMoveWhileRunning(t *testing.T) {
	l := newLAN(t)
	all := l.team(3)
	l.move(all, 1)
	began := time.Now()
	for _, n := range all {
		n.commit("CREATE TABLE IF NOT EXISTS notes(text)")
	}
	t.Logf("every member had committed after %v", time.Since(began))
	all.agree()
}

func TestOnePeerReplacesDiscovery(t *testing.T) {
	l := newLAN(t)
	all := l.team(5, "--no-discovery")
	all.kill()
	l.move(all, 1)
	for _, n := range all[1:] {
		n.flags = []string{"--no-discovery", "--peer", "n1=10.0.1.101:4002"}
	}
	began := time.Now()
	all.start()
	all.commitPromptly(began)

	// Through that one they have learned where the rest are.
	all.await("a full mesh", func(s canvass.Status) bool { return len(links(s)) == len(all)-1 })
	all[0].kill()
	all[1:].commitPromptly(time.Now())
}

// links names the members that a node is linked with.
func links(s canvass.Status) []string {
	return s.Members[slices.IndexFunc(s.Members, func(m canvass.Member) bool { return m.Self })].Links
}

func TestNearbyClustersAreListed(t *testing.T) {
	l := newLAN(t)
	all := l.team(3)
	all[0].succeed("", "cluster", "create", "bakery")
	stranger := l.node("stranger", "10.0.0.9")
	stranger.start()
	eventually(t, "both clusters to be announced", func() error {
		nearby, err := stranger.api.Load().Nearby(t.Context())
		must(t, err)
		var heard []string
		for _, c := range nearby {
			if !c.Joined {
				heard = append(heard, fmt.Sprintf("%s %d %s %s", c.Name, c.Members, c.LightServer, c.Addrs))
			}
		}
		slices.Sort(heard)
		return unless(slices.Equal(heard, []string{"bakery 1 n1 [10.0.0.1:4002]", "main 3 n3 [10.0.0.3:4002]"}), "heard %q", heard)
	})
	if output := stranger.succeed("", "cluster", "list", "--nearby"); !strings.Contains(output, "bakery") || !strings.Contains(output, "10.0.0.3:4002") {
		t.Errorf("the command printed:\n%s", output)
	}
}

// behindRouter makes a device at 192.168.7.2 whose only way out is NAT at
// 10.0.0.254, and from there only to some nodes.
func (l *lan) behindRouter(name string, all, reachable team) (*node, *testnet.Host) {
	inside, router := l.node(name, "192.168.7.2"), l.Host("10.0.0.254")
	l.shell(router, `ip address add 192.168.7.1/24 dev eth0
		cd /proc/sys/net/ipv4
		echo 1 >ip_forward; echo 0 >conf/all/send_redirects; echo 0 >conf/eth0/send_redirects
		nft add table ip nat
		nft add chain ip nat out '{ type nat hook postrouting priority 100; }'
		nft add rule ip nat out ip saddr 192.168.7.2 snat to 10.0.0.254 random`)
	l.shell(l.hosts[inside], "ip route add default via 192.168.7.1")
	l.Partition(l.hostsOf(all...), append(l.hostsOf(reachable...), router), append(l.hostsOf(inside), router))
	return inside, router
}

// worksThrough joins a node that can dial only one member, and puts all under load.
func worksThrough(hidden, relay *node, all team) {
	hidden.start("--join", relay.invite())
	everyone := append(all.without(), hidden)
	l := startLoad(everyone, 1)
	for range 2 {
		l.awaitCommits(everyone)
		if got := links(hidden.status()); !slices.Equal(got, []string{relay.name}) {
			hidden.t.Errorf("%s is linked with %q, want only %s", hidden.name, got, relay.name)
		}
		relay.kill()
		relay.start()
	}
	l.awaitCommits(everyone)
	l.verify(everyone)
}

func TestMemberBehindNAT(t *testing.T) {
	l := newLAN(t)
	all := l.team(3)
	hidden, _ := l.behindRouter("hidden", all, all[1:2])
	worksThrough(hidden, all[1], all)
}

func TestMemberBehindOneWayFirewall(t *testing.T) {
	l := newLAN(t)
	all := l.team(3)
	hidden := l.node("hidden", "10.0.0.9")
	l.shell(l.hosts[hidden], `nft add table inet wall
		nft add chain inet wall in '{ type filter hook input priority 0; }'
		nft add chain inet wall out '{ type filter hook output priority 0; }'
		nft add rule inet wall in iifname eth0 ct state != established drop
		nft add rule inet wall out oifname eth0 ip daddr != 10.0.0.2 drop`)
	worksThrough(hidden, all[1], all)
}

func TestAdvertisedPortForward(t *testing.T) {
	l := newLAN(t)
	outside := l.node("outside", "10.0.0.1")
	founder, router := l.behindRouter("founder", team{outside}, team{outside})
	l.shell(router, `nft add chain ip nat in '{ type nat hook prerouting priority -100; }'
		nft add rule ip nat in ip daddr 10.0.0.254 udp dport 5002 dnat to 192.168.7.2:4002`)

	founder.start()
	outside.launch("--join", founder.invite(), "--join-timeout", "2s")
	if outside.serving() {
		t.Fatal("the founder is in reach without --advertise, so this test shows nothing")
	}
	founder.stop()
	founder.start("--advertise", "10.0.0.254:5002")
	outside.start("--join", founder.invite())
	outside.commit("CREATE TABLE notes(text)")
	// It is dialled there again, without the invitation.
	outside.kill()
	outside.start()
	outside.commit("INSERT INTO notes VALUES('back')")
	team{founder, outside}.agree()
}
