// Package hvu decides one round by the HVU ("highest votes to update")
// algorithm. A Round is what one node knows; rules.go says what the node does
// about it. The package is pure: no goroutine, clock, random source, file or
// socket.
package hvu

import (
	"cmp"
	"slices"
)

// Mark is a vote or an ack. A voter makes at most one of each in a ballot.
type Mark struct {
	Ack    bool
	Ballot uint32
	Voter  uint32
	// Agent is None only in an ack.
	Agent AgentID
}

// Round is the agents and marks that a node knows in one round.
type Round struct {
	voters []uint32
	agents []AgentID
	marks  []Mark
}

// NewRound opens a round among these voters.
func NewRound(voters []uint32) *Round { return &Round{voters: voters} }

// Voters returns the round's voters.
func (r *Round) Voters() []uint32 { return r.voters }

// Agents returns the agents in the order learned.
func (r *Round) Agents() []AgentID { return r.agents }

// Marks returns the marks in the order learned.
func (r *Round) Marks() []Mark { return r.marks }

// Knows reports whether the agent is in the lock table.
func (r *Round) Knows(agent AgentID) bool { return slices.Contains(r.agents, agent) }

// AddAgent enters an agent in the lock table. The node must hold its transactions.
func (r *Round) AddAgent(agent AgentID) {
	if !r.Knows(agent) {
		r.agents = append(r.agents, agent)
	}
}

// Add records a mark and reports whether it was news. It leaves out a mark from
// a non-voter, one for an unknown agent, and a second one in the same place.
func (r *Round) Add(m Mark) bool {
	named := r.Knows(m.Agent) || m.Ack && m.Agent == None
	if !named || !slices.Contains(r.voters, m.Voter) || r.Marked(m.Ack, m.Ballot, m.Voter) {
		return false
	}
	r.marks = append(r.marks, m)
	return true
}

// Marked reports whether the voter's ack, or vote, in a ballot is known.
func (r *Round) Marked(ack bool, ballot, voter uint32) bool {
	return slices.ContainsFunc(r.marks, func(m Mark) bool {
		return m.Ack == ack && m.Ballot == ballot && m.Voter == voter
	})
}

// Ballot returns the latest ballot with a known vote, or zero.
func (r *Round) Ballot() uint32 {
	var latest uint32
	for _, m := range r.marks {
		if !m.Ack {
			latest = max(latest, m.Ballot)
		}
	}
	return latest
}

// Votes returns a ballot's tally, and how many votes are known.
func (r *Round) Votes(ballot uint32) ([]Count, int) { return r.count(false, ballot) }

// Acks returns the acks for each agent in a ballot, and how many acks are
// known, those of none included.
func (r *Round) Acks(ballot uint32) ([]Count, int) { return r.count(true, ballot) }

func (r *Round) count(ack bool, ballot uint32) (tally []Count, known int) {
	for _, m := range r.marks {
		if m.Ack != ack || m.Ballot != ballot {
			continue
		}
		known++
		if m.Agent == None {
			continue
		}
		i := slices.IndexFunc(tally, func(c Count) bool { return c.Agent == m.Agent })
		if i < 0 {
			i, tally = len(tally), append(tally, Count{Agent: m.Agent})
		}
		tally[i].Votes++
	}
	return tally, known
}

// LockTable returns the agents in line for a vote: highest ceiling, then most
// known votes, then smallest ID.
func (r *Round) LockTable() []AgentID {
	tally, _ := r.Votes(0)
	votes := func(agent AgentID) int {
		if i := slices.IndexFunc(tally, func(c Count) bool { return c.Agent == agent }); i >= 0 {
			return tally[i].Votes
		}
		return 0
	}
	return slices.SortedFunc(slices.Values(r.agents), func(a, b AgentID) int {
		return cmp.Or(cmp.Compare(b.Ceiling(), a.Ceiling()), cmp.Compare(votes(b), votes(a)), cmp.Compare(a, b))
	})
}
