package hvu

import "slices"

// The five rules. Each reads only what the node knows, and none needs a clock,
// a leader or a live link to be safe. The caller puts a mark on disk before
// anyone hears of it.

// MayDispatch is rule 1: a voter that has not voted in this round, and knows of
// no agent whose ceiling is as high as that of its undecided transactions,
// sends one.
func (r *Round) MayDispatch(self uint32, ceiling uint8) bool {
	voted := slices.ContainsFunc(r.marks, func(m Mark) bool { return m.Voter == self })
	matched := slices.ContainsFunc(r.agents, func(a AgentID) bool { return a.Ceiling() >= ceiling })
	return slices.Contains(r.voters, self) && !voted && !matched && r.Ballot() == 0
}

// Next returns the mark that the voter should make now, if any. A voter works
// only in the latest ballot that it knows of. An ack of none comes last, and
// the caller may put it off; from ballot 1 on it must, by a random wait.
func (r *Round) Next(self uint32) (Mark, bool) {
	if !slices.Contains(r.voters, self) || len(r.agents) == 0 {
		return Mark{}, false
	}
	ballot, q := r.Ballot(), Majority(len(r.voters))
	votes, knownVotes := r.Votes(ballot)
	acks, knownAcks := r.Acks(ballot)
	acked := r.Marked(true, ballot, self)

	// Rule 2: vote for the first in the lock table or, in a later ballot, for
	// the agent that has most votes in it.
	if !r.Marked(false, ballot, self) {
		choice := leader(votes).Agent
		if ballot == 0 {
			choice = r.LockTable()[0]
		}
		return Mark{Ballot: ballot, Voter: self, Agent: choice}, true
	}

	// Rule 3: once the ballot's winner is known, ack it.
	if winner := Winner(votes, len(r.voters)); winner != None && !acked {
		return Mark{Ack: true, Ballot: ballot, Voter: self, Agent: winner}, true
	}

	// Rule 5: with Q acks and Q votes known, vote in the next ballot. If this
	// ballot commits anywhere by acks, one of those Q names its agent; if by F
	// votes, that agent leads among these Q.
	if knownAcks >= q && knownVotes >= q {
		choice := leader(votes).Agent
		if len(acks) > 0 {
			choice = acks[0].Agent
		}
		return Mark{Ballot: ballot + 1, Voter: self, Agent: choice}, true
	}

	// Rule 3 again: with Q votes known and no winner, ack none.
	if knownVotes >= q && !acked {
		return Mark{Ack: true, Ballot: ballot, Voter: self, Agent: None}, true
	}
	return Mark{}, false
}

// Committed is rule 4: Q acks, or F votes, for one agent in one ballot commit its cut.
func (r *Round) Committed() (agent AgentID, ballot uint32, ok bool) {
	n := len(r.voters)
	var tried []uint32
	for _, m := range r.marks {
		if slices.Contains(tried, m.Ballot) {
			continue
		}
		tried = append(tried, m.Ballot)
		acks, _ := r.Acks(m.Ballot)
		if x := leader(acks); x.Votes >= Majority(n) {
			return x.Agent, m.Ballot, true
		}
		votes, _ := r.Votes(m.Ballot)
		if x := leader(votes); x.Votes >= FastQuorum(n) {
			return x.Agent, m.Ballot, true
		}
	}
	return None, 0, false
}
