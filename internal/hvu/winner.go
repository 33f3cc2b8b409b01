package hvu

// Majority is Q, the size of a majority of n voters.
func Majority(n int) int { return n/2 + 1 }

// FastQuorum is F, the number of votes for one agent that commit it without
// acks. Any Q votes then show that agent ahead, so every re-vote keeps to it.
func FastQuorum(n int) int { return n - (Majority(n)-1)/2 }

// Count is the votes known for one agent.
type Count struct {
	Agent AgentID
	Votes int
}

// Winner returns the agent that has won a ballot of n voters however the
// unknown votes fall, or None.
func Winner(tally []Count, n int) AgentID {
	unknown := n
	for _, c := range tally {
		unknown -= c.Votes
	}
	x := leader(tally)
	// An agent not heard of yet could take every unknown vote, and have a smaller ID.
	if x.Votes <= unknown {
		return None
	}
	for _, y := range tally {
		most := y.Votes + unknown
		if y.Agent != x.Agent && (x.Votes < most || x.Votes == most && y.Agent < x.Agent) {
			return None
		}
	}
	return x.Agent
}

// leader returns the count with most votes, then the smallest ID.
func leader(tally []Count) Count {
	var best Count
	for _, c := range tally {
		if c.Votes > best.Votes || c.Votes == best.Votes && c.Agent < best.Agent {
			best = c
		}
	}
	return best
}

// Win is which of the published cases made an agent the winner.
type Win int

// The values are those of pb.Decision_Win.
const (
	// Unseen means that the votes known do not show a winner.
	Unseen Win = iota
	ByMajority
	ByCount
	ByTie
)

// How tells how a ballot of n voters was won.
func How(tally []Count, n int) Win {
	if Winner(tally, n) == None {
		return Unseen
	}
	x := leader(tally)
	if x.Votes >= Majority(n) {
		return ByMajority
	}
	unknown, second := n, 0
	for _, c := range tally {
		unknown -= c.Votes
		if c.Agent != x.Agent {
			second = max(second, c.Votes)
		}
	}
	if x.Votes > second+unknown {
		return ByCount
	}
	return ByTie
}
