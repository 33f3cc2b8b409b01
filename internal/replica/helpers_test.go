package replica_test

import (
	"cmp"
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/sim/world"
)

var logEvents = flag.Bool("events", false, "print every simulated event")

const ms = time.Millisecond

// start returns a world on a LAN, unless c says otherwise, that fails the test on any violation.
func start(t *testing.T, c world.Config) *world.World {
	t.Helper()
	c.Voters = cmp.Or(c.Voters, c.Members)
	c.Latency, c.Sync = cmp.Or(c.Latency, ms/4), cmp.Or(c.Sync, ms/2)
	c.HistoryBytes = cmp.Or(c.HistoryBytes, 1<<30)
	if *logEvents {
		c.Log = t.Output()
	}
	w := world.New(c)
	t.Cleanup(func() {
		if err := w.Err(); err != nil {
			t.Error(err)
		}
	})
	return w
}

func write(n *world.Node, priority uint8) *world.Write {
	return n.Submit(lane.Draft{Priority: priority, Body: []byte("sale")})
}

func writeOnEach(nodes ...*world.Node) (writes []*world.Write) {
	for _, n := range nodes {
		writes = append(writes, write(n, 0))
	}
	return writes
}

func known(writes ...*world.Write) bool {
	return !slices.ContainsFunc(writes, func(w *world.Write) bool { return !w.Known })
}

// await runs until the writers know their outcomes.
func await(t *testing.T, w *world.World, limit time.Duration, writes ...*world.Write) {
	t.Helper()
	if !w.RunUntil(limit, func() bool { return known(writes...) }) {
		t.Fatalf("writes are undecided after %v", limit)
	}
}

// keepWriting is a client that writes again as soon as it has an outcome, until stop is set.
func keepWriting(n *world.Node, stop *bool, each func(*world.Write)) {
	next := write(n, 0)
	if next == nil {
		return
	}
	next.Then = func() {
		each(next)
		if !*stop {
			keepWriting(n, stop, each)
		}
	}
}

func wantLevel(t *testing.T, w *world.World, nodes ...*world.Node) {
	t.Helper()
	for _, n := range nodes {
		if n.Applied() != w.Rounds() {
			t.Errorf("member %d has applied %d of %d rounds", n.Number, n.Applied(), w.Rounds())
		}
	}
}

func wantVoters(t *testing.T, w *world.World, want ...uint32) {
	t.Helper()
	if got := w.Roster().Voters(); !slices.Equal(got, want) {
		t.Fatalf("the voters are %v, want %v", got, want)
	}
}
