package e2e

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
)

// loopback returns an IP address. Where it can be one of its own, nothing takes a node's port while it is down.
func loopback() string {
	if runtime.GOOS != "linux" {
		return "127.0.0.1"
	}
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
}

// newNode makes a device on loopback. It is killed at the end of the test.
func newNode(t *testing.T, name string, flags ...string) *node {
	ip, home := loopback(), t.TempDir()
	n := &node{
		t: t, name: name, dir: filepath.Join(home, "data"), log: filepath.Join(home, "log"),
		http: ip + ":0", udp: ip + ":0", flags: flags,
		command: exec.Command, expose: func(url string, _ <-chan struct{}) string { return url },
	}
	t.Cleanup(func() {
		n.kill()
		if t.Failed() {
			lines := strings.Split(n.logged(), "\n")
			t.Logf("the end of %s's log:\n%s", n.name, strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	})
	return n
}

// team is members of one cluster.
type team []*node

// newTeam starts an odd number of voters on loopback, named n1, n2 and so on.
func newTeam(t *testing.T, size int, flags ...string) team {
	t.Helper()
	var all team
	for i := range size {
		all = append(all, newNode(t, fmt.Sprintf("n%d", i+1), flags...))
	}
	return all.form()
}

// form founds a cluster on the first node, and waits until all are its voters.
func (all team) form() team {
	all[0].t.Helper()
	all[0].start()
	for _, n := range all[1:] {
		n.start("--join", all[0].invite())
	}
	all.await("all to be voters in reach", func(s canvass.Status) bool { return s.Voters == len(all) && s.VotersInReach == len(all) })
	all.settle()
	return all
}

// await waits until every node's status has been as wanted.
func (all team) await(what string, ok func(canvass.Status) bool) {
	all[0].t.Helper()
	for _, n := range all {
		eventually(n.t, what, func() error {
			s := n.status()
			return unless(ok(s), "%+v", s)
		})
	}
}

// settle waits until nothing is pending and all have one round and digest.
func (all team) settle() {
	all[0].t.Helper()
	eventually(all[0].t, "the members to agree", func() error {
		first := all[0].status()
		for _, n := range all {
			s := n.status()
			if s.Pending > 0 || s.Fault != "" || s.Round != first.Round || s.Digest != first.Digest {
				return fmt.Errorf("%s is at round %d with digest %s, but: %+v", first.Name, first.Round, first.Digest, s)
			}
		}
		return nil
	})
}

// agree is settle, and then compares the rows themselves.
func (all team) agree() {
	all[0].t.Helper()
	all.settle()
	want := all[0].contents()
	for _, n := range all[1:] {
		if n.contents() != want {
			n.t.Fatalf("%s and %s have one digest and different rows", all[0].name, n.name)
		}
	}
}

func (all team) start() {
	all[0].t.Helper()
	for _, n := range all {
		n.launch()
	}
	for _, n := range all {
		n.ready()
	}
}

func (all team) kill() {
	for _, n := range all {
		n.kill()
	}
}

func (all team) without(gone ...*node) team {
	return slices.DeleteFunc(slices.Clone(all), func(n *node) bool { return slices.Contains(gone, n) })
}

// awaitLightServer waits until all follow the highest of them.
func (all team) awaitLightServer() {
	all[0].t.Helper()
	highest := all[len(all)-1].name
	all.await(highest+" to be the light server", func(s canvass.Status) bool { return s.LightServer == highest })
}
