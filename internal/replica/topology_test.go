package replica_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/sim/world"
)

// shapes are ways to link a world's members.
var shapes = []struct {
	name string
	link func(*world.World)
}{
	{"mesh", func(w *world.World) { w.Mesh(w.Nodes...) }},
	{"chain", func(w *world.World) { w.Chain(w.Nodes...) }},
	{"ring", func(w *world.World) { w.Chain(append(w.Nodes[:len(w.Nodes):len(w.Nodes)], w.Nodes[0])...) }},
	// Everyone is behind NAT, and can dial only the last member.
	{"star", func(w *world.World) {
		for _, n := range w.Nodes[:len(w.Nodes)-1] {
			w.Connect(n, w.Nodes[len(w.Nodes)-1])
		}
	}},
}

func TestConnectedMembersCommitAndGoQuiet(t *testing.T) {
	for _, shape := range shapes {
		for _, size := range [][2]int{{1, 1}, {2, 1}, {3, 3}, {5, 5}, {8, 5}} {
			if size[0] == 1 && shape.name != "mesh" {
				continue
			}
			t.Run(fmt.Sprintf("%s of %d", shape.name, size[0]), func(t *testing.T) {
				w := start(t, world.Config{Members: size[0], Voters: size[1], CheckpointRounds: 3})
				shape.link(w)
				for range 10 {
					await(t, w, 200*ms, writeOnEach(w.Nodes...)...)
				}
				for _, n := range w.Nodes {
					await(t, w, 20*ms, write(n, 0))
				}
				w.Run(time.Minute)
				wantLevel(t, w, w.Nodes...)
				for _, n := range w.Nodes {
					if got := n.Replica().LightServer(); int(got) != size[1] {
						t.Errorf("member %d takes %d for the light server", n.Number, got)
					}
				}
				before := w.Stats
				if w.Run(time.Hour); w.Stats != before {
					t.Errorf("an idle hour took the counts from %+v to %+v", before, w.Stats)
				}
			})
		}
	}
}

func TestJoinersArePromoted(t *testing.T) {
	w := start(t, world.Config{Members: 1, CheckpointRounds: 2})
	for _, voters := range []int{1, 3, 3, 5, 5} {
		sponsor := w.Nodes[len(w.Nodes)-1]
		await(t, w, time.Second, sponsor.Admit())
		w.Connect(sponsor, w.Nodes[len(w.Nodes)-1])
		w.Run(2 * time.Second)
		if got := w.Roster().Voters(); len(got) != voters {
			t.Fatalf("%d members have the voters %v, want %d of them", len(w.Nodes), got, voters)
		}
		await(t, w, time.Second, writeOnEach(w.Nodes...)...)
	}
}

func TestPairsAloneCommit(t *testing.T) {
	for seed := range uint64(40) {
		w := start(t, world.Config{Seed: seed, Members: 5})
		// On odd seeds two voters are gone for good.
		alive := w.Nodes[:5-2*(seed%2)]
		writes := writeOnEach(alive...)
		for meetings := 0; !known(writes...); meetings++ {
			if meetings == 200 {
				t.Fatalf("seed %d: undecided after %d meetings", seed, meetings)
			}
			pick := w.Rand.Perm(len(alive))
			w.Meet(alive[pick[0]], alive[pick[1]], time.Second)
			w.Run(time.Hour)
		}
	}
}

func TestFilesAloneCommit(t *testing.T) {
	w := start(t, world.Config{Members: 3})
	writes := writeOnEach(w.Nodes...)
	for i := range 12 {
		w.Carry(w.Nodes[i%3], w.Nodes[(i+1)%3])
	}
	if !known(writes...) || w.Stats.Messages > 0 {
		t.Errorf("%d transactions committed, with %d messages", w.Committed(), w.Stats.Messages)
	}
}

func TestDeadVoter(t *testing.T) {
	for dead := 1; dead <= 3; dead++ {
		w := start(t, world.Config{Members: 3})
		w.Mesh(w.Nodes...)
		await(t, w, time.Second, writeOnEach(w.Nodes...)...)
		w.Node(dead).Crash(3 * time.Second)
		for range 50 {
			await(t, w, time.Second, writeOnEach(w.Node(dead%3+1), w.Node((dead+1)%3+1))...)
			w.Run(100 * ms)
		}
		w.Node(dead).Start()
		w.Run(time.Second)
		wantLevel(t, w, w.Nodes...)
	}
}

func TestTwoHundredMembers(t *testing.T) {
	members := 200
	if testing.Short() {
		members = 50
	}
	w := start(t, world.Config{Members: members, Voters: 5, CheckpointRounds: 4})
	w.Mesh(w.Nodes[:5]...)
	for i, n := range w.Nodes[5:] {
		w.Connect(n, w.Nodes[i%5])
		w.Connect(n, w.Nodes[w.Rand.IntN(i+5)])
	}
	w.Run(30 * time.Second)
	await(t, w, time.Second, writeOnEach(w.Nodes...)...)
	w.Run(time.Minute)
	wantLevel(t, w, w.Nodes...)
	if least := members * (members - 1); w.Stats.Crossings > least*11/10 {
		t.Errorf("transactions crossed links %d times, where %d would do", w.Stats.Crossings, least)
	}
	before := w.Stats
	if w.Run(time.Hour); w.Stats != before {
		t.Errorf("an idle hour took the counts from %+v to %+v", before, w.Stats)
	}
}
