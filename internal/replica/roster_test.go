package replica_test

import (
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/sim/world"
)

func TestLastTugGoesToTheUrgentClaim(t *testing.T) {
	for seed := range uint64(8) {
		w := start(t, world.Config{Seed: seed, Members: 3, Jitter: 5 * ms})
		a, b := w.Nodes[seed%2], w.Nodes[1-seed%2]
		routine := write(a, 0)
		w.Run(time.Hour)
		earlier, urgent := write(b, 0), write(b, 9)
		w.Run(time.Hour)
		if seed < 4 {
			w.Meet(a, b, time.Second)
		}
		for i := 0; seed >= 4 && i < 3; i++ {
			w.Carry(a, b)
			w.Carry(b, a)
		}
		if !known(routine, urgent) || earlier.Place != 1 || urgent.Place != 2 || routine.Place != 3 {
			t.Errorf("seed %d: the places are %d, %d and %d", seed, earlier.Place, urgent.Place, routine.Place)
		}
	}
}

func TestVoterIsSwappedOutAfterADay(t *testing.T) {
	w := meshed(t, world.Config{Members: 4, Voters: 3, CheckpointRounds: 1})
	await(t, w, time.Second, writeOnEach(w.Nodes...)...)
	w.Node(1).Crash(3 * time.Second)
	w.Run(12 * time.Hour)
	// A restart is no news of the voter that is lost.
	w.Node(2).Crash(0)
	w.Node(2).Start()
	w.Run(11 * time.Hour)
	wantVoters(t, w, 1, 2, 3)
	w.Run(150 * time.Minute)
	wantVoters(t, w, 2, 3, 4)

	w.Node(1).Start()
	await(t, w, time.Second, writeOnEach(w.Nodes...)...)
	w.Run(time.Minute)
	wantVoters(t, w, 2, 3, 4)
}

func TestRemovedMemberCommitsNothingMore(t *testing.T) {
	w := meshed(t, world.Config{Members: 5, Voters: 3, FixedVoters: true})
	stolen, carrier := w.Node(4), w.Node(5)
	stolen.Isolate(0)
	carrier.Isolate(0)
	await(t, w, time.Second, w.Node(1).Change(pb.RosterChange_REMOVE, 4))
	late := write(stolen, 9)
	w.Meet(stolen, carrier, time.Second)
	w.Meet(carrier, w.Node(1), time.Second)
	if late.Round == 0 || late.Refusal == "" {
		t.Errorf("its write has round %d and the refusal %q", late.Round, late.Refusal)
	}
	w.Meet(stolen, carrier, time.Second)
	wantHalt(t, stolen, pb.Halt_REMOVED)
}

func TestRemovedVoterPassesOnItsRemoval(t *testing.T) {
	w := meshed(t, world.Config{Members: 2, FixedVoters: true})
	leaver, stayer := w.Node(1), w.Node(2)
	removal := stayer.Change(pb.RosterChange_REMOVE, 1)
	// The leaver decides first, and its one message is lost.
	w.RunUntil(time.Second, func() bool { return w.Rounds() == 1 })
	leaver.Crash(0)
	if w.Run(time.Minute); removal.Known {
		t.Fatal("the decision got through, so this tests nothing")
	}
	leaver.Start()
	await(t, w, time.Second, removal, write(stayer, 0))
}

func TestAbsentMemberCatchesUpFromASnapshot(t *testing.T) {
	for way, meet := range meetings {
		t.Run(way, func(t *testing.T) {
			const bound = 8 << 10
			w := meshed(t, world.Config{Members: 3, CheckpointRounds: 4, HistoryBytes: bound})
			away := w.Node(3)
			away.Isolate(0)
			pending := write(away, 0)
			for range 200 {
				await(t, w, time.Second, write(w.Node(1), 0))
			}
			if kept := w.Node(1).Replica().HistoryBytes(); kept > 2*bound {
				t.Errorf("%d bytes of history are kept", kept)
			}
			for range 2 {
				meet(w, w.Node(1), away)
				meet(w, away, w.Node(1))
			}
			if !pending.Known || w.Stats.Snapshots != 1 {
				t.Errorf("known: %v, after %d snapshots", pending.Known, w.Stats.Snapshots)
			}
		})
	}
}

func TestHistoryIsKeptUntilAllHaveIt(t *testing.T) {
	w := start(t, world.Config{Members: 4, Voters: 3})
	w.Chain(w.Nodes[:3]...)
	await(t, w, time.Second, write(w.Node(1), 0))
	for _, want := range []uint64{0, 1} {
		w.Run(5 * time.Second)
		if w.Node(1).Checkpoint(); w.Node(1).Replica().Floor() != want {
			t.Errorf("history is pruned to round %d, want %d", w.Node(1).Replica().Floor(), want)
		}
		w.Connect(w.Node(3), w.Node(4))
	}
}

func TestBrokenTransferKeepsWhatArrived(t *testing.T) {
	const count, size = 200, 20 << 10
	w := start(t, world.Config{Members: 3, Bandwidth: 1 << 20})
	for range count {
		w.Node(1).Submit(lane.Draft{Body: make([]byte, size)})
	}
	w.Meet(w.Node(1), w.Node(2), 2*time.Second)
	if got := w.Node(2).Replica().Log().Head(1).Seq; got < count/3 || got == count {
		t.Errorf("%d of %d transactions arrived in half the time that all need", got, count)
	}
}

func TestLossInABulkTransferCausesNoStorm(t *testing.T) {
	const count, size = 400, 20 << 10
	w := start(t, world.Config{Members: 2, Bandwidth: 1 << 20})
	var last *world.Write
	for range count {
		last = w.Node(1).Submit(lane.Draft{Body: make([]byte, size)})
	}
	link := w.Connect(w.Node(1), w.Node(2))
	w.Run(time.Second)
	link.Deaf[1] = true
	w.Run(200 * ms)
	link.Deaf[1] = false
	await(t, w, time.Minute, last)
	if w.Stats.Crossings > 2*count {
		t.Errorf("%d transactions were sent %d times", count, w.Stats.Crossings)
	}
}
