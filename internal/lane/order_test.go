package lane

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed; -rapid.seed on the command line overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func ids(txns []*Txn) []ID {
	out := make([]ID, len(txns))
	for i, t := range txns {
		out[i] = t.ID
	}
	return out
}

// team is some members that write and meet. past records all that each
// transaction's origin held, so the twin does not depend on After.
type team struct {
	logs []*Log
	held [][]*Txn
	past map[*Txn][]*Txn
}

func newTeam(n int) *team {
	m := &team{held: make([][]*Txn, n), past: map[*Txn][]*Txn{}}
	for range n {
		m.logs = append(m.logs, NewLog(nil, 0))
	}
	return m
}

func (m *team) write(t rapid.TB, i int, wall int64, priority uint8) *Txn {
	txn, err := m.logs[i].Append(uint32(i+1), wall, Draft{Priority: priority})
	if err != nil {
		t.Fatal(err)
	}
	m.past[txn], m.held[i] = slices.Clip(m.held[i]), append(m.held[i], txn)
	return txn
}

// tell sends what one member holds to another, oldest stamp first.
func (m *team) tell(t rapid.TB, from, to int) {
	for _, txn := range slices.SortedFunc(slices.Values(m.held[from]), ByStamp) {
		if m.logs[to].Head(txn.Lane).Seq >= txn.Seq {
			continue
		}
		if err := m.logs[to].Add(txn); err != nil {
			t.Fatalf("%v: %v", txn.ID, err)
		}
		m.held[to] = append(m.held[to], txn)
	}
}

// naivePlace is the rule word for word.
func (m *team) naivePlace(txns, order []*Txn) []*Txn {
	for {
		txns = slices.DeleteFunc(slices.Clone(txns), func(t *Txn) bool { return slices.Contains(order, t) })
		if len(txns) == 0 {
			return order
		}
		first := slices.MinFunc(txns, func(a, b *Txn) int {
			return cmp.Or(int(b.Priority)-int(a.Priority), cmp.Compare(a.Stamp, b.Stamp), cmp.Compare(a.Lane, b.Lane))
		})
		order = append(m.naivePlace(m.past[first], order), first)
	}
}

func TestOrderMatchesNaiveTwin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 5).Draw(t, "members")
		m, member := newTeam(n), rapid.IntRange(0, n-1)
		var order []*Txn
		for range rapid.IntRange(1, 120).Draw(t, "steps") {
			i := member.Draw(t, "member")
			switch step := rapid.IntRange(0, 15).Draw(t, "step"); {
			case step < 9:
				m.write(t, i, rapid.Int64Range(-1, 4).Draw(t, "wall"), rapid.Uint8Range(0, MaxPriority).Draw(t, "priority"))
			case step < 14:
				m.tell(t, i, member.Draw(t, "to"))
			default:
				// Every member commits i's cut, whatever else it holds.
				cut, before := m.logs[i].PendingCut(), len(order)
				order = m.naivePlace(m.held[i], order)
				for j, g := range m.logs {
					m.tell(t, i, j)
					g.Order(g.PendingCut())
					if got, want := ids(g.Commit(cut)), ids(order[before:]); !slices.Equal(got, want) {
						t.Fatalf("member %d commits %v, want %v", j+1, got, want)
					}
					if step == 15 {
						g.Prune(cut)
					}
				}
			}
		}
		for i, g := range m.logs {
			want := ids(m.naivePlace(m.held[i], slices.Clip(order))[len(order):])
			count, _ := g.Pending()
			if got := ids(g.Order(g.PendingCut())); !slices.Equal(got, want) || count != len(want) {
				t.Fatalf("member %d has %d pending, %v, want %v", i+1, count, got, want)
			}
		}
	})
}

func TestUrgentWorkOvertakesOnlyConcurrentWork(t *testing.T) {
	m := newTeam(2)
	routine := m.write(t, 0, 1, 5)
	earlier := m.write(t, 1, 2, 0)
	urgent := m.write(t, 1, 3, 9)
	m.tell(t, 1, 0)
	g := m.logs[0]
	if got, want := ids(g.Order(g.PendingCut())), []ID{earlier.ID, urgent.ID, routine.ID}; !slices.Equal(got, want) {
		t.Errorf("order %v, want %v", got, want)
	}
}

// backlog builds a log from 16 members that hear of each other once in every
// few writes, or never.
func backlog(b *testing.B, size, meetEvery int, priority func(i int) uint8) *Log {
	rng, all := rand.New(rand.NewPCG(1, 1)), NewLog(nil, 0)
	own := make([]*Log, 16)
	for i := range own {
		own[i] = NewLog(nil, 0)
	}
	for i := range size {
		n := rng.IntN(len(own))
		if meetEvery > 0 && i%meetEvery == 0 {
			own[n] = NewLog(all.Heads(), all.stamp)
		}
		txn, err := own[n].Append(uint32(n+1), int64(i), Draft{Priority: priority(i)})
		if err = cmp.Or(err, all.Add(txn)); err != nil {
			b.Fatal(err)
		}
	}
	return all
}

// BenchmarkOrder shows by ns/txn that the cost is close to linear.
func BenchmarkOrder(b *testing.B) {
	for _, shape := range []struct {
		name      string
		meetEvery int
		priority  func(i, size int) int
	}{
		{"apart", 0, func(int, int) int { return 0 }},
		{"mixed", 4, func(i, _ int) int { return i * 7 % 10 }},
		// Each priority waits on all the lower ones: the deepest recursion.
		{"rising", 1, func(i, size int) int { return i * 10 / size }},
	} {
		for _, size := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				g := backlog(b, size, shape.meetEvery, func(i int) uint8 { return uint8(shape.priority(i, size)) })
				for b.Loop() {
					if got := len(g.Order(g.PendingCut())); got != size {
						b.Fatalf("placed %d", got)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(size), "ns/txn")
			})
		}
	}
}
