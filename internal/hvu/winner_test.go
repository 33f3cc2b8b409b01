package hvu

import (
	"encoding/json"
	"os"
	"slices"
	"testing"
)

// tallyOf gives agent i the ID i+1, and leaves out those with no votes.
func tallyOf(votes []int) (tally []Count) {
	for i, n := range votes {
		if n > 0 {
			tally = append(tally, Count{AgentID(i + 1), n})
		}
	}
	return tally
}

func TestWinnerMatchesVectors(t *testing.T) {
	data, err := os.ReadFile("testdata/winner.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Voters int
		Votes  []int
		Winner *int
	}
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases, %v", len(cases), err)
	}
	for _, c := range cases {
		want := None
		if c.Winner != nil {
			want = AgentID(*c.Winner + 1)
		}
		if got := Winner(tallyOf(c.Votes), c.Voters); got != want {
			t.Errorf("%v of %d: winner %d, want %d", c.Votes, c.Voters, got, want)
		}
	}
}

// eachShare calls f with every way of adding exactly n votes to votes[from:].
func eachShare(votes []int, from, n int, f func()) {
	if n == 0 {
		f()
		return
	}
	for i := from; i < len(votes); i++ {
		votes[i]++
		eachShare(votes, i, n-1, f)
		votes[i]--
	}
}

// naiveWinner casts the unknown votes in every way, and sees whether one agent always comes first.
func naiveWinner(votes []int, unknown int) AgentID {
	firsts := map[int]bool{}
	first := 0
	eachShare(votes, 0, unknown, func() {
		first = slices.Index(votes, slices.Max(votes))
		firsts[first] = true
	})
	if len(firsts) > 1 {
		return None
	}
	return AgentID(first + 1)
}

func TestWinnerMatchesNaiveTwin(t *testing.T) {
	// The first agent gets no known vote: it stands for one not heard of yet.
	votes := make([]int, 5)
	for n := 1; n <= 11; n++ {
		for known := range n + 1 {
			eachShare(votes, 1, known, func() {
				want, tally := naiveWinner(slices.Clone(votes), n-known), tallyOf(votes)
				forward := Winner(tally, n)
				slices.Reverse(tally)
				if backward := Winner(tally, n); forward != want || backward != want {
					t.Fatalf("%v of %d: winner %d, or %d in reverse, want %d", votes, n, forward, backward, want)
				}
			})
		}
	}
}

func TestQuorums(t *testing.T) {
	for _, c := range [][3]int{{1, 1, 1}, {2, 2, 2}, {3, 2, 3}, {4, 3, 3}, {5, 3, 4}, {7, 4, 6}} {
		if q, f := Majority(c[0]), FastQuorum(c[0]); q != c[1] || f != c[2] {
			t.Errorf("%d voters: Q=%d F=%d, want %d and %d", c[0], q, f, c[1], c[2])
		}
	}
}

func TestHowABallotWasWon(t *testing.T) {
	for _, c := range []struct {
		votes []int
		want  Win
	}{
		{[]int{0, 3}, ByMajority},
		{[]int{1, 2, 1, 1}, ByCount},
		{[]int{2, 2, 1}, ByTie},
		{[]int{2, 1, 1}, ByTie},
		{[]int{1, 2, 1}, Unseen},
	} {
		if got := How(tallyOf(c.votes), 5); got != c.want {
			t.Errorf("%v of 5: %d, want %d", c.votes, got, c.want)
		}
	}
}
