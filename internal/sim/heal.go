package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sim/world"
)

// What must hold once a majority is healed.
var (
	errProgress = errors.New("no progress")
	errElection = errors.New("the highest member is not the one light server")
	errRestless = errors.New("a settled cluster is not quiet")
)

// manner is how the healed members meet.
type manner int

const (
	connected manner = iota
	inPairs
	byFiles
	manners
)

func (m manner) String() string { return [...]string{"connected", "in pairs", "by files"}[m] }

// healing is the members that are brought back. The rest stay down, or apart.
type healing struct {
	*storm
	healed []*world.Node
	// groups is who is linked, when connected: the healed, then the rest.
	groups [2][]*world.Node
	// rough leaves some loss, and spare links that are one-way, until there has been progress.
	rough bool
}

// heal ends the troubles for a bare majority, which must then decide all its writes.
func (s *storm) heal() {
	s.Run(10 * s.pace)
	s.Logf("healing, %v", s.manner)
	s.Weather = world.Weather{}
	for _, n := range s.Nodes {
		n.DiskFull = false
		// Links that stay must recover by themselves from what they have lost.
		if s.manner != connected || s.Chance(0.3) {
			n.Isolate(s.unnoticed())
		}
	}
	h := &healing{storm: s, rough: s.Chance(0.3)}
	if h.rough {
		s.Weather.Loss = 0.1
	}
	h.add(s.node())
	h.progress()
	if s.manner == connected && s.Err() == nil {
		h.settle()
	}
}

func (h *healing) add(n *world.Node) {
	h.Logf("%d is healed", n.Number)
	h.healed = append(h.healed, n)
	n.Start()
	n.Submit(lane.Draft{})
}

// latest returns the roster of the one of the nodes that is furthest ahead.
func latest(nodes []*world.Node) *roster.Roster {
	return slices.MaxFunc(nodes, func(a, b *world.Node) int {
		return int(a.Replica().Decided()) - int(b.Replica().Decided())
	}).Replica().Roster()
}

// present returns those of the nodes that are running, and members as far as any of them knows.
func present(nodes []*world.Node) []*world.Node {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *world.Node) bool { return !n.Up() })
	if len(nodes) == 0 {
		return nil
	}
	members := latest(nodes)
	return slices.DeleteFunc(nodes, func(n *world.Node) bool { return !n.Active() || members.Member(n.Number).GetRemoved() })
}

func (h *healing) rest() []*world.Node {
	return slices.DeleteFunc(slices.Clone(h.Nodes), func(n *world.Node) bool { return slices.Contains(h.healed, n) })
}

// keepMajority heals more members while the roster, as it changes, needs them.
func (h *healing) keepMajority() {
	for rest := h.rest(); len(rest) > 0; rest = h.rest() {
		voters, count := latest(h.healed).Voters(), 0
		for _, n := range present(h.healed) {
			if slices.Contains(voters, n.Number) {
				count++
			}
		}
		if count >= hvu.Majority(len(voters)) {
			return
		}
		h.add(pick(h.Rand, rest...))
	}
}

// decided reports whether the healed have nothing pending, and are level.
func (h *healing) decided() bool {
	nodes := present(h.healed)
	for _, n := range nodes {
		pending, _ := n.Replica().Log().Pending()
		if !n.Idle() || pending > 0 || n.Undecided() > 0 || n.Applied() != nodes[0].Applied() || n.Applied() != n.Replica().Decided() {
			return false
		}
	}
	return len(nodes) > 0
}

// progress has the healed meet until they are done.
func (h *healing) progress() {
	const maxSteps = 1500
	for step := 0; h.Err() == nil; step++ {
		if h.keepMajority(); h.decided() {
			return
		}
		// Those that were removed still meet the others: they may have news to give.
		n := len(h.healed)
		a, b := h.healed[step%n], h.healed[(step+1+step/n%max(n-1, 1))%n]
		switch {
		case step == maxSteps:
			h.Violate("%w %v", errProgress, h.manner)
		case h.manner == connected:
			h.wire()
			h.Run(time.Second)
		case n == 1:
			h.Run(time.Second)
		case h.manner == byFiles:
			h.Carry(a, b)
		default:
			order := h.Rand.Perm(n)
			h.Meet(h.healed[order[0]], h.healed[order[1]], time.Second)
			h.Run(time.Minute)
		}
	}
}

// wire links the healed in a random connected shape, and the rest in another.
// It reports whether anything had to change.
func (h *healing) wire() bool {
	groups := [2][]*world.Node{present(h.healed), present(h.rest())}
	if slices.Equal(groups[0], h.groups[0]) && slices.Equal(groups[1], h.groups[1]) {
		return false
	}
	h.groups = groups
	for _, a := range h.healed {
		for _, b := range h.rest() {
			h.Cut(a, b, h.unnoticed())
		}
	}
	density := pick(h.Rand, 0, 0.3, 1)
	for side, all := range [][]*world.Node{h.healed, h.rest()} {
		for _, a := range all {
			// A tree joins the members, and the removed hang from all that are healed.
			place := slices.Index(groups[side], a)
			if place < 0 {
				a.Isolate(0)
			}
			parent := h.Rand.IntN(max(place, 1))
			for i, b := range groups[side] {
				switch {
				case place >= 0 && i >= place, place < 0 && side == 1:
				case place < 0 || i == parent:
					h.Connect(a, b).Deaf = [2]bool{}
				case h.Chance(density):
					h.Connect(a, b).Deaf = [2]bool{h.rough && h.Chance(0.3), h.rough && h.Chance(0.3)}
				default:
					h.Cut(a, b, h.unnoticed())
				}
			}
		}
	}
	return true
}

// settle leaves each group alone, and then requires one light server and silence.
func (h *healing) settle() {
	if h.rough {
		h.rough, h.Weather, h.groups = false, world.Weather{}, [2][]*world.Node{}
	}
	for rounds, changed := h.Rounds(), true; changed && h.Err() == nil; rounds = h.Rounds() {
		h.wire()
		h.Run(time.Minute)
		h.progress()
		changed = h.wire() || h.Rounds() != rounds
	}
	for _, group := range h.groups {
		var numbers []uint32
		for _, n := range group {
			numbers = append(numbers, n.Number)
		}
		for _, n := range group {
			got, want := n.Replica().LightServer(), latest(group).Rank(numbers)[0]
			if got != want {
				h.Violate("%w: member %d follows %d, not %d", errElection, n.Number, got, want)
			}
		}
	}
	// The light server looks once an hour for a voter that is lost, and may swap it.
	before, rounds := h.Stats, h.Rounds()
	h.Run(5 * time.Minute)
	if h.Rounds() == rounds && (h.Stats.Messages > before.Messages || h.Stats.Flushes > before.Flushes+len(h.groups)) {
		h.Violate("%w: %d messages and %d wakings in five minutes",
			errRestless, h.Stats.Messages-before.Messages, h.Stats.Flushes-before.Flushes)
	}
}
