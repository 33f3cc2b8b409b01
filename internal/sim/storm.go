package sim

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/sim/world"
)

// maxFaultMembers bounds admissions, so that a run stays cheap.
const maxFaultMembers = 8

// storm is one run of `sim faults`: a time of trouble, then a healing.
type storm struct {
	*world.World
	// actions is what may happen in this run, each as often as it is listed.
	actions []func(*storm)
	// pace is the longest time between two of them.
	pace   time.Duration
	manner manner
}

// troubles is all that can happen. Each run leaves some out, since a fault that
// is always there hides the states that only arise without it.
func troubles() []func(*storm) {
	return []func(*storm){
		(*storm).cutLink, (*storm).oneWay, (*storm).partition, (*storm).meshAll,
		(*storm).crash, (*storm).kill, (*storm).fillDisk, (*storm).jumpClock, (*storm).changeWeather,
		(*storm).admit, (*storm).changeRoster, (*storm).rank, (*storm).checkpoint, (*storm).carry, (*storm).bulk,
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newStorm(seed uint64, log io.Writer) *storm {
	const ms = time.Millisecond
	r := rand.New(rand.NewPCG(seed, 1))
	voters := pick(r, 1, 2, 3, 3, 3, 4, 5, 5, 7)
	s := &storm{
		World: world.New(world.Config{
			Seed: seed, Voters: voters, Members: min(voters+r.IntN(3), maxFaultMembers), FixedVoters: r.IntN(2) == 0,
			Latency: pick(r, ms/10, 2*ms, 20*ms), Jitter: pick(r, 0, ms, 10*ms), Sync: pick(r, ms/10, ms, 10*ms),
			CheckpointRounds: pick[uint64](r, 0, 1, 3, 10), HistoryBytes: pick[int64](r, 0, 3000, 1<<30), Log: log,
		}),
		pace:   pick(r, 3*ms, 30*ms, 30*ms, 300*ms),
		manner: manner(seed % uint64(manners)),
	}
	for range 2 + r.IntN(8) {
		s.actions = append(s.actions, (*storm).write, (*storm).link)
	}
	all := r.IntN(4) == 0
	for _, trouble := range troubles() {
		if all || r.IntN(2) == 0 {
			for range 1 + r.IntN(3) {
				s.actions = append(s.actions, trouble)
			}
		}
	}
	return s
}

// play runs the storm, and returns the first violation.
func (s *storm) play() (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = cmp.Or(s.Err(), fmt.Errorf("at %v: panic: %v", s.Now(), p))
		}
	}()
	s.rage()
	s.heal()
	return s.Err()
}

func (s *storm) rage() {
	if s.Chance(0.5) {
		s.meshAll()
	}
	for range 20 + s.Rand.IntN(160) {
		pick(s.Rand, s.actions...)(s)
		s.Run(s.UpTo(s.pace))
	}
}

func (s *storm) node() *world.Node { return pick(s.Rand, s.Nodes...) }

// pair returns two nodes, unless there is only one.
func (s *storm) pair() (a, b *world.Node, ok bool) {
	a, b = s.node(), s.node()
	return a, b, a != b
}

// later undoes a trouble after some actions.
func (s *storm) later(f func()) { s.After(s.UpTo(10*s.pace), f) }

func (s *storm) unnoticed() time.Duration { return pick(s.Rand, 0, s.pace, 3*time.Second) }

func (s *storm) write() {
	for range 1 + s.Rand.IntN(2) {
		s.node().Submit(lane.Draft{Priority: pick[uint8](s.Rand, 0, 0, 0, 1, 5, lane.MaxPriority)})
	}
}

// bulk writes more than one message holds, so that a cut leaves a transfer half done.
func (s *storm) bulk() {
	if s.Chance(0.03) {
		n, body := s.node(), make([]byte, 70<<10)
		for range 3 {
			n.Submit(lane.Draft{Body: body})
		}
	}
}

func (s *storm) link() {
	if a, b, ok := s.pair(); ok {
		s.Connect(a, b)
	}
}

func (s *storm) meshAll() { s.Mesh(s.Nodes...) }

func (s *storm) cutLink() {
	for range 3 {
		if a, b, ok := s.pair(); ok {
			s.Cut(a, b, s.unnoticed())
		}
	}
}

func (s *storm) oneWay() {
	if a, b, ok := s.pair(); ok {
		l, end := s.Connect(a, b), s.Rand.IntN(2)
		l.Deaf[end] = true
		if s.Chance(0.5) {
			s.later(func() { l.Deaf[end] = false })
		}
	}
}

func (s *storm) partition() {
	sides, unnoticed := s.Rand.Uint64(), s.unnoticed()
	for i, a := range s.Nodes {
		for j, b := range s.Nodes[:i] {
			if sides>>i&1 != sides>>j&1 {
				s.Cut(a, b, unnoticed)
			}
		}
	}
}

func (s *storm) crash() {
	n := s.node()
	n.Crash(s.unnoticed())
	s.later(n.Start)
}

// kill leaves a node down, perhaps for good.
func (s *storm) kill() {
	if n := s.node(); !n.Up() {
		n.Start()
	} else if s.Chance(0.3) {
		n.Crash(s.unnoticed())
	}
}

func (s *storm) fillDisk() {
	n := s.node()
	n.DiskFull = true
	s.later(func() { n.DiskFull = false })
}

func (s *storm) jumpClock() {
	const year = 365 * 24 * time.Hour
	span := pick(s.Rand, time.Second, 72*time.Hour, 60*year)
	s.node().Skew = s.UpTo(2*span) - span
}

func (s *storm) changeWeather() {
	chance := func() float64 { return pick(s.Rand, 0, 0.02, 0.3) }
	s.Weather = world.Weather{
		Loss: chance(), Repeat: chance(), Late: chance(),
		Lateness: pick(s.Rand, s.pace, 20*s.pace), SlowDisk: pick(s.Rand, 0, 2*s.pace),
	}
}

func (s *storm) admit() {
	if len(s.Nodes) < maxFaultMembers && s.Chance(0.2) {
		s.node().Admit()
	}
}

func (s *storm) changeRoster() {
	if s.Chance(0.5) {
		const remove, promote, demote = pb.RosterChange_REMOVE, pb.RosterChange_PROMOTE, pb.RosterChange_DEMOTE
		s.node().Change(pick(s.Rand, remove, promote, promote, demote, demote), s.node().Number)
	}
}

func (s *storm) rank() {
	s.node().Submit(lane.Draft{Roster: &pb.RosterChange{Kind: pb.RosterChange_RANK, Member: &pb.Member{Rank: s.Rand.Int32N(3) - 1}}})
}

func (s *storm) checkpoint() { s.node().Checkpoint() }

// carry makes a file that is taken in late, by anyone, and perhaps twice.
func (s *storm) carry() {
	s.node().CarryOut(pick(s.Rand, 0, s.node().Number), func(f *world.File) {
		for range 1 + s.Rand.IntN(3) {
			to := s.node()
			s.later(func() { to.CarryIn(f) })
		}
	})
}
