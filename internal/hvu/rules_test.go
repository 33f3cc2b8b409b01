package hvu

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func roundWith(n int, agents []AgentID, marks ...Mark) *Round {
	r := NewRound(numbers(n))
	for _, a := range agents {
		r.AddAgent(a)
	}
	for _, m := range marks {
		r.Add(m)
	}
	return r
}

func vote(ballot, voter uint32, a AgentID) Mark { return Mark{false, ballot, voter, a} }
func ack(ballot, voter uint32, a AgentID) Mark  { return Mark{true, ballot, voter, a} }

func TestAgentID(t *testing.T) {
	urgent, routine := NewAgentID(9, 65535, 1<<64-1), NewAgentID(8, 1, 0)
	if urgent >= routine || urgent.Ceiling() != 9 || urgent.Home() != 65535 || routine.String() != "1/p8" {
		t.Errorf("%v is %#x and %v is %#x", urgent, uint64(urgent), routine, uint64(routine))
	}
}

func TestDispatch(t *testing.T) {
	x := NewAgentID(3, 2, 0)
	r := roundWith(3, []AgentID{x}, vote(0, 2, x))
	for _, c := range []struct {
		why     string
		self    uint32
		ceiling uint8
		want    bool
	}{
		{"a higher ceiling", 1, 4, true},
		{"an equal ceiling", 1, 3, false},
		{"having voted", 2, 9, false},
		{"not a voter", 4, 9, false},
	} {
		if got := r.MayDispatch(c.self, c.ceiling); got != c.want {
			t.Errorf("%s: MayDispatch is %v", c.why, got)
		}
	}
}

func TestLockTableOrder(t *testing.T) {
	small, large, popular, urgent := NewAgentID(0, 1, 0), NewAgentID(0, 2, 0), NewAgentID(0, 3, 0), NewAgentID(1, 4, 0)
	r := roundWith(5, []AgentID{large, small, popular, urgent}, vote(0, 3, popular))
	if got, want := r.LockTable(), []AgentID{urgent, popular, small, large}; !slices.Equal(got, want) {
		t.Errorf("lock table %v, want %v", got, want)
	}
}

func TestAddLeavesOutWhatDoesNotFit(t *testing.T) {
	x, y, unknown := modelID(1), modelID(2), modelID(3)
	r := roundWith(3, []AgentID{x, y}, vote(0, 1, x))
	for _, m := range []Mark{vote(0, 1, x), vote(0, 1, y), vote(0, 4, x), vote(0, 2, unknown), vote(0, 2, None)} {
		if r.Add(m) {
			t.Errorf("took %+v", m)
		}
	}
}

func TestSplitVoteWithDeadVotersCommitsInTheNextBallot(t *testing.T) {
	x, y, z := modelID(2), modelID(3), modelID(4)
	r := roundWith(5, []AgentID{z, y, x}, vote(0, 1, z), vote(0, 2, y), vote(0, 3, x))
	for _, want := range []Mark{
		ack(0, 1, None), ack(0, 2, None), ack(0, 3, None),
		vote(1, 1, x), vote(1, 2, x), vote(1, 3, x),
		ack(1, 1, x), ack(1, 2, x), ack(1, 3, x),
	} {
		if _, _, ok := r.Committed(); ok {
			t.Fatalf("committed before %+v", want)
		}
		if got, _ := r.Next(want.Voter); got != want {
			t.Fatalf("next is %+v, want %+v", got, want)
		}
		r.Add(want)
	}
	if agent, ballot, _ := r.Committed(); agent != x || ballot != 1 {
		t.Errorf("committed %v in ballot %d", agent, ballot)
	}
}

// randomRun lets voters act on random parts of what exists, and returns it all.
func randomRun(rng *rand.Rand, n int) *Round {
	agents := []AgentID{modelID(1), modelID(2), modelID(3), modelID(4)}
	all := roundWith(n, agents)
	for range rng.IntN(12 * n) {
		self := 1 + rng.Uint32N(uint32(n))
		part := roundWith(n, agents[rng.IntN(4):])
		for _, m := range all.Marks() {
			if m.Voter == self || rng.IntN(4) > 0 {
				if m.Agent != None {
					part.AddAgent(m.Agent)
				}
				part.Add(m)
			}
		}
		if m, ok := part.Next(self); ok {
			all.Add(m)
		}
	}
	return all
}

func TestAnyMajorityFinishesFromAnyState(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for run := range 2000 {
		n := 1 + rng.IntN(7)
		r, live := randomRun(rng, n), rng.Perm(n)[:Majority(n)]
		for steps := 0; ; steps++ {
			if _, _, ok := r.Committed(); ok {
				break
			}
			if steps > 6 {
				t.Fatalf("run %d: voters %v (from 0) of %d are stuck at %+v", run, live, n, r.Marks())
			}
			for _, v := range live {
				if m, ok := r.Next(uint32(v + 1)); ok {
					r.Add(m)
				}
			}
		}
	}
}

// The exhaustive check leans on this. Renaming the other voters, reordering the
// marks and dropping the other ballots changes neither a step nor a commit.
func TestRulesReadOneBallotAndNoNames(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	latest := uint32(0)
	for run := range 3000 {
		n := 1 + rng.IntN(7)
		marks := randomRun(rng, n).Marks()
		marks = slices.DeleteFunc(marks, func(m Mark) bool { return m.Voter != 1 && rng.IntN(4) == 0 })
		agents := []AgentID{modelID(1), modelID(2), modelID(3), modelID(4)}
		whole := roundWith(n, agents, marks...)
		latest = max(latest, whole.Ballot())

		rng.Shuffle(len(marks), func(i, j int) { marks[i], marks[j] = marks[j], marks[i] })
		names := map[bool][]int{false: rng.Perm(n - 1), true: rng.Perm(n - 1)}
		ballots := map[uint32]*Round{whole.Ballot(): roundWith(n, agents)}
		for _, m := range marks {
			if m.Voter != 1 {
				m.Voter = uint32(names[m.Ack][m.Voter-2] + 2)
			}
			if ballots[m.Ballot] == nil {
				ballots[m.Ballot] = roundWith(n, agents)
			}
			ballots[m.Ballot].Add(m)
		}
		want, _ := whole.Next(1)
		if got, _ := ballots[whole.Ballot()].Next(1); got != want {
			t.Fatalf("run %d: next is %+v on the latest ballot, and %+v on %+v", run, got, want, whole.Marks())
		}
		if agent, ballot, ok := whole.Committed(); ok {
			if alone, _, _ := ballots[ballot].Committed(); alone != agent {
				t.Fatalf("run %d: ballot %d alone commits %v, not %v", run, ballot, alone, agent)
			}
		}
	}
	if latest < 2 {
		t.Errorf("the runs reached only ballot %d", latest)
	}
}
