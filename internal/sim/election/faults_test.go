package election

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/bully"
)

// world is a network whose members come and go.
type world struct {
	network
	strategy bully.Strategy
	log      strings.Builder
}

// newWorld loses nothing and logs everything, until its route is replaced.
func newWorld(s bully.Strategy) *world {
	w := &world{network: network{nodes: map[uint32]*node{}}, strategy: s}
	w.route = func(from uint32, s bully.Send) []time.Duration {
		fmt.Fprintf(&w.log, "%v %d>%d %v", w.now, from, s.To, s.Message.Kind)
		if s.Message.Holder != 0 {
			fmt.Fprintf(&w.log, " %d", s.Message.Holder)
		}
		w.log.WriteByte('\n')
		return []time.Duration{Latency}
	}
	return w
}

// start starts or restarts a member, with no memory.
func (w *world) start(id uint32) {
	w.nodes[id] = &node{Election: bully.New(bully.Config{Self: id, Strategy: w.strategy})}
}

func (w *world) tell(id uint32, ranked []uint32) {
	w.nodes[id].SetMembers(w.now, ranked)
	w.flush(id)
}

// meet gives the list to all the live members on it.
func (w *world) meet(ranked ...uint32) {
	for _, id := range ranked {
		if w.nodes[id] != nil {
			w.tell(id, ranked)
		}
	}
}

func (w *world) pass(d time.Duration) {
	end := w.now + d
	for len(w.queue) > 0 && w.queue[0].at <= end {
		w.step()
	}
	w.now = end
}

func (w *world) expect(t *testing.T, holder uint32, members ...uint32) {
	t.Helper()
	for _, id := range members {
		if got := w.nodes[id].Holder(); got != holder {
			t.Fatalf("at %v member %d follows %d, want %d\n%s", w.now, id, got, holder, &w.log)
		}
	}
}

// settled is a world at rest under the first of ranked, with the clock at zero.
func settled(t *testing.T, ranked ...uint32) *world {
	t.Helper()
	w := newWorld(bully.Widening)
	for _, id := range ranked {
		w.start(id)
	}
	w.meet(ranked...)
	w.pass(time.Minute)
	w.expect(t, ranked[0], ranked...)
	w.now = 0
	for _, n := range w.nodes {
		n.alarm = 0
	}
	w.log.Reset()
	return w
}

func TestTranscriptOfTakeover(t *testing.T) {
	w := settled(t, 2, 1)
	w.start(3)
	w.tell(3, []uint32{3})
	w.expect(t, 3, 3)
	w.meet(3, 2, 1)
	w.pass(10 * time.Second)
	w.expect(t, 2, 3, 2, 1)
	w.pass(time.Hour)
	w.expect(t, 3, 3, 2, 1)

	// 3 learns that 2 is sitting, and waits. Meanwhile the others check, less and
	// less often, that they have not missed its announcement. Then all is quiet.
	const want = `0s 3>2 ask
0s 3>1 ask
0s 2>3 announce
5ms 2>3 answer 2
5ms 1>3 answer 2
400ms 2>3 ask
400ms 1>3 ask
405ms 3>2 answer 2
405ms 3>1 answer 2
810ms 2>3 ask
810ms 1>3 ask
815ms 3>2 answer 2
815ms 3>1 answer 2
1.62s 2>3 ask
1.62s 1>3 ask
1.625s 3>2 answer 2
1.625s 3>1 answer 2
3.23s 2>3 ask
3.23s 1>3 ask
3.235s 3>2 answer 2
3.235s 3>1 answer 2
6.44s 2>3 ask
6.44s 1>3 ask
6.445s 3>2 answer 2
6.445s 3>1 answer 2
10.005s 3>2 announce
10.005s 3>1 announce
`
	if got := w.log.String(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTopTwoKilledTogether(t *testing.T) {
	w := settled(t, 5, 4, 3, 2, 1)
	delete(w.nodes, 5)
	delete(w.nodes, 4)
	w.meet(4, 3, 2, 1)
	w.pass(bully.DefaultTimeout + Latency)
	w.expect(t, 3, 3, 2, 1)
}

func TestNewcomerWaitsWhileItsLinksComeUp(t *testing.T) {
	w := settled(t, 2, 1)
	w.start(3)
	w.tell(3, []uint32{3})
	w.tell(3, []uint32{3, 1})
	w.pass(2 * time.Second)
	w.expect(t, 0, 3)
	w.meet(3, 2, 1)
	w.pass(7 * time.Second)
	w.expect(t, 2, 3, 2, 1)
	w.pass(4 * time.Second)
	w.expect(t, 3, 3, 2, 1)
}

func TestNewcomerDoesNotWaitForADeadHolder(t *testing.T) {
	w := settled(t, 2, 1)
	w.start(3)
	w.meet(3, 2, 1)
	w.pass(time.Second)
	delete(w.nodes, 2)
	w.meet(3, 1)
	w.pass(2 * Latency)
	w.expect(t, 3, 3, 1)
}

func TestHolderThatRestartsUnnoticedResumes(t *testing.T) {
	w := settled(t, 3, 2, 1)
	w.start(3)
	w.tell(3, []uint32{3, 2, 1})
	w.pass(2 * Latency)
	w.expect(t, 3, 3, 2, 1)
}

func TestGroupsMergeThoughTheFirstMessagesAreLost(t *testing.T) {
	w := settled(t, 4, 3, 2, 1)
	w.meet(4, 2)
	w.meet(3, 1)
	w.pass(time.Second)
	w.expect(t, 3, 3, 1)
	reliable := w.route
	w.route = func(uint32, bully.Send) []time.Duration { return nil }
	w.meet(4, 3, 2, 1)
	w.pass(time.Second)
	w.route = reliable
	w.pass(3 * time.Second)
	w.expect(t, 4, 4, 3, 2, 1)
}

func TestEveryGroupEndsUnderItsHighestMember(t *testing.T) {
	seeds := uint64(6000)
	if testing.Short() {
		seeds = 600
	}
	for seed := range seeds {
		if err := storm(seed); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

// storm splits, merges, reranks, kills and restarts members, and tells each of it
// late or never. Then the lists come right, though loss goes on, and every
// group must come to rest. On odd seeds the lists keep their dead, so the
// groups need not rest, but nobody may be left following a lower member.
func storm(seed uint64) error {
	rng := rand.New(rand.NewPCG(seed, 0))
	w := newWorld(bully.Strategies()[seed%3])
	ranked := make([]uint32, 2+rng.IntN(8))
	for i := range ranked {
		ranked[i] = uint32(i + 1)
		w.start(ranked[i])
	}
	group := map[uint32]int{}
	loss := rng.Float64() / 2
	w.route = func(from uint32, s bully.Send) (delays []time.Duration) {
		for range 1 + rng.IntN(5)/4 {
			if group[from] == group[s.To] && rng.Float64() >= loss {
				delays = append(delays, time.Millisecond<<rng.IntN(11))
			}
		}
		return delays
	}
	list := func(id uint32, withDead bool) []uint32 {
		return slices.DeleteFunc(slices.Clone(ranked), func(m uint32) bool {
			return group[m] != group[id] || !withDead && w.nodes[m] == nil
		})
	}
	for range 5 + rng.IntN(40) {
		switch id := ranked[rng.IntN(len(ranked))]; rng.IntN(6) {
		case 0:
			delete(w.nodes, id)
		case 1:
			w.start(id)
		case 2:
			rng.Shuffle(len(ranked), func(i, j int) { ranked[i], ranked[j] = ranked[j], ranked[i] })
		case 3:
			clear(group)
		default:
			group[id] = rng.IntN(3)
		}
		for _, id := range ranked {
			if w.nodes[id] != nil && rng.IntN(4) > 0 {
				w.tell(id, list(id, rng.IntN(3) == 0))
			}
		}
		w.pass(time.Millisecond << rng.IntN(15))
	}

	keepDead := seed%2 == 1
	for _, withDead := range []bool{false, keepDead} {
		for _, id := range ranked {
			if w.nodes[id] != nil {
				w.tell(id, list(id, withDead))
			}
		}
	}
	w.pass(20 * time.Minute)
	if !keepDead && len(w.queue) > 0 {
		return fmt.Errorf("not at rest: %+v", w.queue)
	}
	for _, id := range ranked {
		if w.nodes[id] == nil {
			continue
		}
		// Only the list can tell a member that its holder has died.
		known := list(id, keepDead)
		allowed := known[:slices.Index(known, list(id, false)[0])+1]
		if holder := w.nodes[id].Holder(); !slices.Contains(allowed, holder) {
			return fmt.Errorf("member %d of %v follows %d", id, known, holder)
		}
	}
	return nil
}
