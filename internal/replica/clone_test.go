package replica_test

import (
	"slices"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/sim/world"
)

func wantHalt(t *testing.T, n *world.Node, cause pb.Halt_Cause) {
	t.Helper()
	for range 2 {
		if got := n.Replica().Halted(); got.GetCause() != cause {
			t.Fatalf("member %d has the halt %v, want %v", n.Number, got, cause)
		}
		// It must outlast a restart.
		n.Crash(0)
		n.Start()
	}
}

func isolateAll(w *world.World) {
	for _, n := range w.Nodes {
		n.Isolate(0)
	}
}

// meetings are the two ways in which a member is shown what another holds.
var meetings = map[string]func(w *world.World, from, to *world.Node){
	"link": func(w *world.World, from, to *world.Node) { w.Meet(from, to, time.Second) },
	"file": (*world.World).Carry,
}

func TestRestoredFolderStopsAtItsFirstMeeting(t *testing.T) {
	for way, meet := range meetings {
		for _, c := range []struct {
			name string
			// since happens after the backup, and again once it is put back.
			since, again func(w *world.World, n *world.Node)
		}{
			{name: "lane beyond its head", since: func(_ *world.World, n *world.Node) { write(n, 0) }},
			{
				name:  "another record in its lane",
				since: func(_ *world.World, n *world.Node) { write(n, 0) },
				again: func(_ *world.World, n *world.Node) { write(n, 1) },
			},
			{name: "a vote that it lacks", since: func(w *world.World, _ *world.Node) { write(w.Node(2), 0) }},
		} {
			t.Run(c.name+" by "+way, func(t *testing.T) {
				w := meshed(t, world.Config{Members: 5})
				await(t, w, time.Second, writeOnEach(w.Nodes...)...)
				w.Run(time.Second)
				isolateAll(w)
				backup := w.Node(1).Copy()
				c.since(w, w.Node(1))
				w.Meet(w.Node(1), w.Node(2), time.Second)
				w.Node(1).Crash(0)

				backup.Start()
				if c.again != nil {
					c.again(w, backup)
				}
				meet(w, w.Node(2), backup)
				wantHalt(t, backup, pb.Halt_FORKED)
				w.Mesh(w.Nodes[1:5]...)
				await(t, w, time.Second, writeOnEach(w.Nodes[1:5]...)...)
			})
		}
	}
}

// fork has a copy of member 5 give its own 5-1 to member 4, while the voters commit the original's.
func fork(t *testing.T) (w *world.World, twin *world.Node) {
	w = start(t, world.Config{Members: 5, Voters: 3, FixedVoters: true})
	twin = w.Node(5).Copy()
	twin.Start()
	write(twin, 1)
	w.Meet(twin, w.Node(4), time.Second)
	w.Mesh(w.Node(1), w.Node(2), w.Node(3), w.Node(5))
	await(t, w, time.Second, write(w.Node(5), 0))
	return w, twin
}

func TestHolderOfTheLosingForkTakesASnapshot(t *testing.T) {
	w, twin := fork(t)
	w.Connect(w.Node(4), w.Node(1))
	w.Run(time.Second)
	if w.Stats.Snapshots != 1 {
		t.Errorf("%d snapshots were taken", w.Stats.Snapshots)
	}
	w.Node(4).Crash(0)
	w.Node(4).Start()
	await(t, w, time.Second, writeOnEach(w.Nodes[:5]...)...)
	w.Meet(twin, w.Node(4), time.Second)
	wantHalt(t, twin, pb.Halt_FORKED)
}

func TestLongerLosingForkIsDropped(t *testing.T) {
	w, twin := fork(t)
	write(twin, 1)
	write(twin, 1)
	w.Meet(twin, w.Node(4), time.Second)
	w.Connect(w.Node(4), w.Node(1))
	w.Run(5 * time.Second)
	await(t, w, 5*time.Second, writeOnEach(w.Nodes[:4]...)...)
}

func TestWorkBuiltOnTheLosingForkIsKept(t *testing.T) {
	w, _ := fork(t)
	built := write(w.Node(4), 0)
	w.Run(time.Second)
	w.Connect(w.Node(4), w.Node(1))
	w.Run(10 * time.Second)
	// Its work names the fork's place and not its record, so it either commits
	// after the record that won, or is kept by a member that has stopped.
	if r := w.Node(4).Replica(); !built.Known && (r.Halted() == nil || !slices.Contains(r.Pending(), built.Txn)) {
		t.Errorf("the write is neither decided nor kept; the halt is %v", r.Halted())
	}
	await(t, w, time.Second, writeOnEach(w.Nodes[:3]...)...)
}

func TestRecoverKeepsPendingWork(t *testing.T) {
	w := meshed(t, world.Config{Members: 3, CheckpointRounds: 2})
	for range 5 {
		await(t, w, time.Second, writeOnEach(w.Nodes...)...)
	}
	w.Run(time.Second)
	w.Node(1).Crash(0)
	w.Node(2).Crash(0)
	survivor := w.Node(3)
	pending := write(survivor, 0)
	if w.Run(time.Hour); pending.Known {
		t.Fatal("one voter of three committed alone")
	}
	survivor.Recover()
	await(t, w, time.Second, pending, write(survivor, 0))
	wantVoters(t, w, 3)
	if pending.Refusal != "" {
		t.Errorf("the pending write was rejected: %s", pending.Refusal)
	}
	await(t, w, time.Second, survivor.Admit())
	w.Connect(survivor, w.Node(4))
	await(t, w, time.Second, write(w.Node(4), 0))
}
