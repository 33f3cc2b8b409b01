//go:build netns && linux

package e2e

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/testnet"
)

// storm deals out faults. Its seed fixes their order, though not what they interrupt.
type storm struct {
	*lan
	all    team
	random *rand.Rand
	paused map[*node]bool

	kills, pauses, partitions, losses int
}

// TestStorm runs until it has killed E2E_KILLS serving processes.
func TestStorm(t *testing.T) {
	seed, kills := setting(t, "E2E_SEED", rand.N(1_000_000)), setting(t, "E2E_KILLS", 40)
	t.Logf("E2E_SEED=%d E2E_KILLS=%d", seed, kills)
	s := &storm{lan: newLAN(t), random: rand.New(rand.NewPCG(uint64(seed), 0)), paused: map[*node]bool{}}
	// So little history that a member that was away often needs a snapshot.
	s.all = s.team(5, "--history-size", "64KiB")
	l := startLoad(s.all, uint64(seed))
	for calm := 20; s.kills < kills; {
		s.step()
		time.Sleep(time.Duration(50+s.random.IntN(350)) * time.Millisecond)
		// Whatever has happened, every member must commit again once it is over.
		if s.kills >= min(calm, kills) {
			s.calm()
			l.awaitCommits(s.all)
			calm += 20
		}
	}
	t.Logf("%d kills, %d pauses, %d partitions and %d spells of 30%% loss in %v; %d rounds",
		s.kills, s.pauses, s.partitions, s.losses, time.Since(l.began).Round(time.Second), s.all[0].status().Round)
	l.verify(s.all)
}

func (s *storm) step() {
	for _, n := range s.all {
		if s.random.IntN(2) == 0 && n.process == nil {
			n.start()
		}
		if s.random.IntN(6) == 0 {
			s.resume(n)
		}
	}
	n := s.all[s.random.IntN(len(s.all))]
	switch roll := s.random.IntN(100); {
	case roll < 45:
		s.kill(n)
	case roll < 47:
		for _, n := range s.all {
			s.kill(n)
		}
	case roll < 57:
		if n.process != nil && !s.paused[n] {
			must(s.t, n.process.Process.Signal(syscall.SIGSTOP))
			s.paused[n] = true
			s.pauses++
		}
	case roll < 67:
		s.partition()
	case roll < 80:
		s.Heal()
	case roll < 87:
		s.Loss(30)
		s.losses++
	default:
		s.Loss(0)
	}
}

func (s *storm) kill(n *node) {
	if n.process != nil {
		n.kill()
		delete(s.paused, n)
		s.kills++
	}
}

func (s *storm) resume(n *node) {
	if s.paused[n] {
		must(s.t, n.process.Process.Signal(syscall.SIGCONT))
		delete(s.paused, n)
	}
}

// partition makes two sides, three with no majority, two with one member in both, or a chain.
func (s *storm) partition() {
	hosts := s.hostsOf(s.all...)
	s.random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	at := 1 + s.random.IntN(2)
	shapes := [][][]*testnet.Host{
		{hosts[:at], hosts[at:]},
		{hosts[:2], hosts[2:4]},
		{hosts[:at+1], hosts[at:]},
		{hosts[:2], hosts[1:3], hosts[2:4], hosts[3:]},
	}
	s.Partition(shapes[s.random.IntN(len(shapes))]...)
	s.partitions++
}

func (s *storm) calm() {
	s.Heal()
	s.Loss(0)
	for _, n := range s.all {
		if s.resume(n); n.process == nil {
			n.start()
		}
	}
}
