package replica_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sim/world"
)

// These tests measure simulated time and count events, so they hold on any machine.

// load runs closed-loop clients, and returns their finished writes in order of finishing.
func load(w *world.World, d time.Duration, clients ...*world.Node) (done []*world.Write) {
	stop := false
	for _, n := range clients {
		keepWriting(n, &stop, func(write *world.Write) { done = append(done, write) })
	}
	w.Run(d)
	stop = true
	return done
}

// delay returns a quantile of the times to an outcome.
func delay(writes []*world.Write, quantile float64) time.Duration {
	delays := make([]time.Duration, len(writes))
	for i, w := range writes {
		delays[i] = w.KnownAt - w.Submitted
	}
	slices.Sort(delays)
	return delays[int(quantile*float64(len(delays)-1))]
}

// meshed returns a full mesh of voters whose election is over.
func meshed(t *testing.T, c world.Config) *world.World {
	w := start(t, c)
	w.Mesh(w.Nodes...)
	w.Run(30 * time.Second)
	return w
}

func TestOneClientCommitsInOneRoundTrip(t *testing.T) {
	for _, voters := range []int{3, 5} {
		w := meshed(t, world.Config{Members: voters, Latency: 25 * ms})
		for _, n := range w.Nodes {
			got := delay(load(w, 5*time.Second, n), 0.9)
			t.Logf("member %d of %d: %v", n.Number, voters, got)
			if got > 53*ms {
				t.Errorf("member %d of %d takes %v", n.Number, voters, got)
			}
			w.Run(time.Second)
		}
	}
}

func TestWriterOnEveryNode(t *testing.T) {
	for _, voters := range []int{3, 5} {
		for seed := range uint64(3) {
			w := meshed(t, world.Config{Seed: seed, Members: voters, Latency: 25 * ms, Jitter: time.Duration(seed) * ms / 2})
			done := load(w, 10*time.Second, w.Nodes...)
			t.Logf("%d voters: median %v, p99 %v, %d writes", voters, delay(done, 0.5), delay(done, 0.99), len(done))
			if delay(done, 0.5) > 125*ms || delay(done, 0.99) > 200*ms {
				t.Errorf("%d voters, seed %d: too slow", voters, seed)
			}
		}
	}
}

func TestSilentDeathBarelyPauses(t *testing.T) {
	var worst time.Duration
	slowest := 1.0
	for seed := range uint64(12) {
		w := meshed(t, world.Config{Seed: seed, Members: 3, Jitter: ms / 4})
		dead := w.Nodes[seed%3]
		// The clients are on every node, or on just one that lives.
		clients := w.Nodes
		if seed%2 == 1 {
			clients = []*world.Node{w.Nodes[(seed+1)%3]}
		}
		death := w.Now() + 100*ms + w.UpTo(10*ms)
		w.After(death-w.Now(), func() { dead.Crash(3 * time.Second) })
		// Once is enough to see the links go down.
		span := 400 * ms
		if seed == 0 {
			span += 3 * time.Second
		}
		done := load(w, span, clients...)

		last, lived := map[uint32]time.Duration{}, 0
		for i, write := range done {
			if at, ok := last[write.Lane]; ok {
				worst = max(worst, write.KnownAt-at)
			}
			if last[write.Lane] = write.KnownAt; write.KnownAt < death {
				lived = i + 1
			}
		}
		settled := slices.IndexFunc(done, func(w *world.Write) bool { return w.Submitted > death+100*ms })
		if settled < 0 || w.Now()-done[len(done)-1].KnownAt > 100*ms {
			t.Fatalf("seed %d: commits stopped", seed)
		}
		before, after := delay(done[:lived], 0.5), delay(done[settled:], 0.5)
		slowest = max(slowest, float64(after)/float64(before))
		if longest := delay(done[settled:], 1); longest > 15*ms {
			t.Errorf("seed %d: a later write took %v", seed, longest)
		}
	}
	t.Logf("longest pause %v; the median delay grows at most %.2f times", worst, slowest)
	if worst >= 100*ms {
		t.Errorf("commits paused for %v", worst)
	}
}

func TestEachTransactionCrossesOnce(t *testing.T) {
	for _, shape := range shapes {
		w := start(t, world.Config{Members: 7, Voters: 5, Jitter: ms})
		shape.link(w)
		w.Run(30 * time.Second)
		load(w, 500*ms, slices.Repeat(w.Nodes, 3)...)
		w.Run(time.Second)
		ratio := float64(w.Stats.Crossings) / float64(w.Committed()*6)
		t.Logf("%s: %.3f", shape.name, ratio)
		if ratio > 1.02 {
			t.Errorf("%s: a transaction crosses to each member %.2f times", shape.name, ratio)
		}
	}
}

func TestCostOfARound(t *testing.T) {
	for _, c := range []struct {
		voters, writers, clients int
		// The most that a round may cost the whole cluster.
		messages, writes float64
	}{
		{1, 1, 1, 0, 1.01},
		{3, 1, 1, 4.7, 4.5},
		{3, 3, 1, 9.5, 9.5},
		{3, 3, 40, 9.5, 9.5},
		{5, 1, 1, 13, 9},
		{5, 5, 20, 34, 19},
	} {
		t.Run(fmt.Sprintf("%d voters, %d clients on %d", c.voters, c.clients, c.writers), func(t *testing.T) {
			w := meshed(t, world.Config{Members: c.voters, Jitter: ms / 4})
			before := w.Stats
			done := load(w, 500*ms, slices.Repeat(w.Nodes[:c.writers], c.clients)...)
			rounds := float64(w.Rounds())
			messages, writes := float64(w.Stats.Messages-before.Messages)/rounds, float64(w.Stats.Writes-before.Writes)/rounds
			t.Logf("%.1f messages, %.1f writes and %.1f transactions a round; median %v", messages, writes, float64(len(done))/rounds, delay(done, 0.5))
			if messages > c.messages || writes > c.writes {
				t.Errorf("want at most %v messages and %v writes", c.messages, c.writes)
			}
		})
	}
}

// backlog has three voters that were apart meet, and commit all that they hold.
func backlog(t testing.TB, size int) *world.World {
	w := world.New(world.Config{Members: 3, Voters: 3, Latency: ms, Sync: ms, Bandwidth: 10 << 20})
	last := make([]*world.Write, 3)
	for i := range size {
		last[i%3] = write(w.Nodes[i%3], uint8(i%7))
	}
	w.Mesh(w.Nodes...)
	if !w.RunUntil(time.Minute, func() bool { return known(last...) }) {
		t.Fatalf("%d of %d committed: %v", w.Committed(), size, w.Err())
	}
	return w
}

func TestBacklogCostsLinearTime(t *testing.T) {
	size := 100_000
	if testing.Short() {
		size /= 4
	}
	small, large := backlog(t, size/10), backlog(t, size)
	t.Logf("%v and %+v; %v and %+v", small.Now(), small.Stats, large.Now(), large.Stats)
	if large.Now() > 12*small.Now() || large.Stats.Flushes > 12*small.Stats.Flushes || large.Stats.Crossings > size*2*11/10 {
		t.Error("ten times the backlog costs more than twelve times as much")
	}
}

func BenchmarkBacklog(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				backlog(b, size)
			}
		})
	}
}

// An overloaded member answers later than its links' delay explains, and is taken for silent.
func TestOverloadWastesLittle(t *testing.T) {
	for _, stall := range []time.Duration{10 * ms, 40 * ms, 200 * ms} {
		w := meshed(t, world.Config{Members: 3})
		w.Weather.SlowDisk = stall
		revotes := 0
		w.OnRound = func(r *replica.Round) { revotes += int(r.Decision.Ballot) }
		done := load(w, 300*stall, slices.Repeat(w.Nodes, 4)...)
		crossings := float64(w.Stats.Crossings) / float64(2*w.Committed())
		t.Logf("stalls to %v: median %v, %.2f crossings, %d re-votes in %d rounds", stall, delay(done, 0.5), crossings, revotes, w.Rounds())
		if crossings > 1.3 || delay(done, 0.5) > 6*stall {
			t.Errorf("stalls of up to %v cost too much", stall)
		}
	}
}
