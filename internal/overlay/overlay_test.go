package overlay

import (
	"math/rand/v2"
	"slices"
	"testing"
)

const voters = 5

// world runs Choose at every present member, as nodes do: a link stands while
// its dialler chooses it.
type world struct {
	size    int
	present []uint32
	nat     map[uint32]bool // cannot be dialled
	dialled map[[2]uint32]bool
	turn    int
}

func newWorld(size int, present []uint32) *world {
	return &world{size: size, present: present, nat: map[uint32]bool{}, dialled: map[[2]uint32]bool{}}
}

func everyone(size int) (all []uint32) {
	for n := range uint32(size) {
		all = append(all, n)
	}
	return all
}

func (w *world) links() [][]uint32 {
	links := make([][]uint32, w.size)
	for l := range w.dialled {
		links[l[0]], links[l[1]] = append(links[l[0]], l[1]), append(links[l[1]], l[0])
	}
	return links
}

// hops gives 1 for the start itself, and 0 for those out of reach.
func hops(links [][]uint32, from uint32) []int {
	dist := make([]int, len(links))
	dist[from] = 1
	for queue := []uint32{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range links[queue[0]] {
			if dist[next] == 0 {
				dist[next] = dist[queue[0]] + 1
				queue = append(queue, next)
			}
		}
	}
	return dist
}

// step reports whether any link came or went.
func (w *world) step() (changed bool) {
	links, chosen := w.links(), map[uint32][]uint32{}
	members := make([]Member, w.size)
	for _, self := range w.present {
		for n, dist := range hops(links, self) {
			members[n] = Member{Number: uint32(n), Voter: n < voters, Linked: dist == 2, Reachable: dist > 0}
		}
		chosen[self] = Choose(self, members, w.turn+int(self)*7)
	}
	w.turn++
	count := make([]int, w.size)
	for l := range w.dialled {
		if _, up := chosen[l[1]]; up && slices.Contains(chosen[l[0]], l[1]) {
			count[l[0]]++
			count[l[1]]++
		} else {
			delete(w.dialled, l)
			changed = true
		}
	}
	for _, from := range w.present {
		for _, to := range chosen[from] {
			theirs, up := chosen[to]
			linked := w.dialled[[2]uint32{from, to}] || w.dialled[[2]uint32{to, from}]
			if up && !linked && !w.nat[to] && (Accept(count[to]) || slices.Contains(theirs, from)) {
				w.dialled[[2]uint32{from, to}], changed = true, true
				count[from]++
				count[to]++
			}
		}
	}
	return changed
}

func (w *world) connected() bool {
	dist := hops(w.links(), w.present[0])
	return !slices.ContainsFunc(w.present, func(n uint32) bool { return dist[n] == 0 })
}

func (w *world) settle(t *testing.T, turns int) {
	t.Helper()
	for range turns {
		if !w.step() && w.connected() {
			return
		}
	}
	t.Fatalf("%d of %d members: unsettled after %d turns (connected: %v)", len(w.present), w.size, turns, w.connected())
}

func TestSmallClusterIsAFullMesh(t *testing.T) {
	w := newWorld(FullMesh, everyone(FullMesh))
	w.step()
	if want := FullMesh * (FullMesh - 1) / 2; len(w.dialled) != want {
		t.Fatalf("%d links, want %d", len(w.dialled), want)
	}
}

func TestLargeClusterIsShallowBoundedAndStable(t *testing.T) {
	sizes := []int{13, 200, 1000}
	if testing.Short() {
		sizes = sizes[:2]
	}
	for _, size := range sizes {
		w := newWorld(size, everyone(size))
		w.settle(t, 8)
		if w.step() {
			t.Errorf("%d members: links changed while all was well", size)
		}
		links, most, diameter := w.links(), 0, 0
		for n := range links {
			most = max(most, len(links[n]))
			diameter = max(diameter, slices.Max(hops(links, uint32(n)))-1)
		}
		t.Logf("%d members: at most %d links, diameter %d, after %d turns", size, most, diameter, w.turn)
		if most > 2*rings+voters-1 || diameter > 7 {
			t.Errorf("%d members: %d links, diameter %d", size, most, diameter)
		}
		for v := range uint32(voters) {
			if farthest := slices.Max(hops(links, v)[:voters]); farthest != 2 {
				t.Errorf("%d members: voter %d lacks a link with another", size, v)
			}
		}
	}
}

func TestTheFewPresentFindEachOther(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		size := 13 + r.IntN(300)
		all := everyone(size)
		if seed%2 == 0 {
			all = all[voters:]
		}
		r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		w := newWorld(size, all[:2+r.IntN(len(all)/8)])
		w.settle(t, size/4+8)
		for range 5 {
			if w.step(); !w.connected() {
				t.Fatalf("seed %d: fell apart again", seed)
			}
		}
	}
}

func TestOneVoterGathersTheRestQuickly(t *testing.T) {
	newWorld(1000, []uint32{3, 77, 500, 999}).settle(t, 5)
}

func TestPartitionHeals(t *testing.T) {
	all := everyone(200)
	left, right := newWorld(200, all[:100]), newWorld(200, all[100:])
	left.settle(t, 12)
	right.settle(t, 12)
	for l := range right.dialled {
		left.dialled[l] = true
	}
	left.present = all
	left.settle(t, 5)
}

func TestReturningVoterIsNotMobbed(t *testing.T) {
	members := make([]Member, 1000)
	for n := range members {
		members[n] = Member{Number: uint32(n), Voter: n < voters, Reachable: n != 0}
	}
	callers := 0
	for _, m := range members[1:] {
		if slices.Contains(Choose(m.Number, members, 9), 0) {
			callers++
		}
	}
	if callers < voters-1 || callers > MaxLinks {
		t.Fatalf("%d members dial the missing voter", callers)
	}
}

func TestMembersBehindNATStayConnected(t *testing.T) {
	w := newWorld(100, everyone(100))
	for n := range uint32(75) {
		w.nat[99-n] = true
	}
	w.settle(t, 30)
}
