// Package apitest starts real nodes with HTTP servers on loopback, for tests.
package apitest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi"
)

// Node is a running node. It stops when its test ends.
type Node struct {
	*canvass.Node
	// Main is the cluster that it entered first.
	Main   *canvass.Cluster
	Server *httpapi.Server
	URL    string
}

// One starts a node that is a cluster by itself.
func One(t testing.TB) *Node { return Join(t, "n1", "") }

// Cluster starts nodes n1, n2 and so on, and waits until all of them vote.
func Cluster(t testing.TB, size int) []*Node {
	t.Helper()
	nodes := []*Node{One(t)}
	inv, err := nodes[0].Main.Invite(t.Context(), canvass.InviteOptions{Uses: size})
	Check(t, err)
	for i := 2; i <= size; i++ {
		nodes = append(nodes, Join(t, fmt.Sprint("n", i), inv.Token))
	}
	for _, n := range nodes {
		Eventually(t, "all members vote and are in reach", func() bool { return n.Main.Status().VotersInReach == size })
	}
	return nodes
}

// Join starts a node with an invitation, or with none as a founder.
func Join(t testing.TB, name, invitation string) *Node {
	t.Helper()
	return Start(t, canvass.Config{Name: name, Join: invitation})
}

// Start starts a node in a new folder, on loopback.
func Start(t testing.TB, cfg canvass.Config) *Node {
	t.Helper()
	cfg.Dir, cfg.Listen, cfg.NoDiscovery = t.TempDir(), "127.0.0.1:0", true
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	node, err := canvass.Open(ctx, cfg)
	Check(t, err)
	t.Cleanup(func() { _ = node.Close() })
	main, err := node.Cluster("")
	Check(t, err)
	return (&Node{Node: node, Main: main}).Serve(t, httpapi.Options{}, httpapi.ListenOptions{})
}

// Serve starts another server of the same node.
func (n *Node) Serve(t testing.TB, o httpapi.Options, lo httpapi.ListenOptions) *Node {
	t.Helper()
	handler, err := httpapi.New(n.Node, o)
	Check(t, err)
	server, err := httpapi.Listen("127.0.0.1:0", lo)
	Check(t, err)
	served := make(chan error, 1)
	go func() { served <- server.Serve(handler) }()
	t.Cleanup(func() {
		Check(t, server.Shutdown(context.Background()))
		Check(t, <-served)
	})
	return &Node{Node: n.Node, Main: n.Main, Server: server, URL: server.URL()}
}

// Exec commits SQL, or fails the test.
func (n *Node) Exec(t testing.TB, sql string, args ...any) *canvass.Txn {
	t.Helper()
	txn, err := n.Main.Execute(t.Context(), canvass.SQL(sql, args...))
	Check(t, err)
	return txn
}

// Rows prints the rows of a linearizable read, as in "[[1 tea]]".
func (n *Node) Rows(t testing.TB, sql string) string {
	t.Helper()
	r, err := n.Main.Query(t.Context(), canvass.Linearizable, sql)
	Check(t, err)
	return fmt.Sprint(r.Values)
}

// CutOff lets n catch up, then closes its links and waits until it has noticed.
func (n *Node) CutOff(t testing.TB) {
	t.Helper()
	n.Rows(t, "SELECT 1")
	n.SetLinkFilter(func(string) bool { return false })
	Eventually(t, "the node is cut off", func() bool { return !n.Main.Status().Majority })
}

// Restore undoes CutOff, and waits for a majority.
func (n *Node) Restore(t testing.TB) {
	t.Helper()
	n.SetLinkFilter(nil)
	Eventually(t, "a majority is in reach", func() bool { return n.Main.Status().Majority })
}

// Eventually waits until ok, for longer than a loaded machine needs.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", what)
		}
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
