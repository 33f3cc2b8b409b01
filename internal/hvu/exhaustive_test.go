package hvu

import (
	"cmp"
	"flag"
	"fmt"
	"math/bits"
	"slices"
	"testing"
)

// The exhaustive check runs the real MayDispatch, Next and Committed. A voter
// may act on its own marks and any subset of the others that exist, and anyone
// may commit on any subset, which covers every loss, delay, repeat and restart.
//
// Two facts, which TestRulesReadOneBallotAndNoNames holds the code to, keep it small.
// The rules do not tell other voters apart, so a state is a sorted list of rows.
// They read one ballot at a time, so any run can be reordered ballot by ballot,
// and all that a ballot hands on is which agents may open the next and which
// may have been committed. Letting every voter use every opening only adds runs.

var checkVoters = flag.Int("voters", 5, "check agreement for up to this many voters, at most 9")

const (
	checkAgents  = 4
	checkBallots = 4
	maxChecked   = 9
	// A mark in the model is unmade, an agent from 1 to checkAgents, or an ack of none.
	unmade  = 0
	ackNone = checkAgents + 1

	disagreement = "two agents can commit"
)

// modelID gives agent 1 a higher ceiling than the rest.
func modelID(agent uint8) AgentID {
	switch agent {
	case ackNone:
		return None
	case 1:
		return NewAgentID(1, 1, 0)
	}
	return NewAgentID(0, uint32(agent), 0)
}

func modelAgent(id AgentID) uint8 { return uint8(cmp.Or(id.Home(), ackNone)) }

// choices is a set of the model's agents, or acks.
type choices uint8

const allAgents choices = 1<<(checkAgents+1) - 2

func (c choices) list() (agents []uint8) {
	for ; c != 0; c &= c - 1 {
		agents = append(agents, uint8(bits.TrailingZeros8(uint8(c))))
	}
	return agents
}

// row is one voter's marks in a ballot.
type row struct{ vote, ack uint8 }

// view is what one voter knows of a ballot: its own marks, and counts of the others'.
type view struct {
	ballot      uint32
	exist       choices
	own         row
	votes, acks [ackNone + 1]uint8
}

// moves is what the rules allow on a view or any part of it.
type moves struct{ vote, ack, revote, commit choices }

// opening is what earlier ballots hand to one.
type opening struct{ votes, committed choices }

type checker struct {
	t      *testing.T
	voters []uint32
	memo   map[view]moves
	states int
}

// round builds what voter 1 knows.
func (c *checker) round(v view, agents choices) *Round {
	r := NewRound(c.voters)
	for _, a := range agents.list() {
		r.AddAgent(modelID(a))
	}
	add := func(ack bool, own uint8, others [ackNone + 1]uint8) {
		if own != unmade {
			r.Add(Mark{ack, v.ballot, 1, modelID(own)})
		}
		voter := uint32(2)
		for a, n := range others {
			for range n {
				r.Add(Mark{ack, v.ballot, voter, modelID(uint8(a))})
				voter++
			}
		}
	}
	add(false, v.own.vote, v.votes)
	add(true, v.own.ack, v.acks)
	return r
}

// step adds the mark that Next asks for.
func (c *checker) step(r *Round, ballot uint32, into *moves) {
	m, ok := r.Next(1)
	switch choice := choices(1) << modelAgent(m.Agent); {
	case !ok || r.Ballot() != ballot:
		// With no vote of this ballot known, the voter is still in an earlier one.
	case !r.Add(m):
		c.t.Fatalf("Next gives %+v, which does not fit %+v", m, r.Marks())
	case m.Ballot == ballot && m.Ack:
		into.ack |= choice
	case m.Ballot == ballot:
		into.vote |= choice
	case m.Ballot == ballot+1 && !m.Ack:
		into.revote |= choice
	default:
		c.t.Fatalf("Next gives %+v in ballot %d", m, ballot)
	}
}

// exactly asks the rules about a view, with every lock table that could go with it.
func (c *checker) exactly(v view) (m moves) {
	named := choices(1<<v.own.vote | 1<<v.own.ack)
	for a := range v.votes {
		if v.votes[a]+v.acks[a] > 0 {
			named |= 1 << a
		}
	}
	named &= allAgents
	for known := range allAgents + 1 {
		if known&named != named || known&^v.exist != 0 {
			continue
		}
		r := c.round(v, known)
		if id, _, ok := r.Committed(); ok {
			m.commit |= 1 << modelAgent(id)
		}
		for _, a := range (allAgents &^ v.exist).list() {
			if !r.MayDispatch(1, modelID(a).Ceiling()) {
				continue
			}
			var first moves
			c.step(c.round(v, known|1<<a), 0, &first)
			if first.vote != 1<<a {
				c.t.Fatalf("on %+v a voter dispatches agent %d and does not vote for it", v, a)
			}
			m.vote |= first.vote
		}
		c.step(r, v.ballot, &m)
	}
	return m
}

// within returns the moves on every subset of the others' marks in a view.
func (c *checker) within(v view) moves {
	if m, ok := c.memo[v]; ok {
		return m
	}
	m, less := c.exactly(v), v
	for _, counts := range [][]uint8{less.votes[:], less.acks[:]} {
		for a := range counts {
			if counts[a] > 0 {
				counts[a]--
				sub := c.within(less)
				m = moves{m.vote | sub.vote, m.ack | sub.ack, m.revote | sub.revote, m.commit | sub.commit}
				counts[a]++
			}
		}
	}
	c.memo[v] = m
	return m
}

func viewOf(rows []row, self int, ballot uint32) view {
	v := view{ballot: ballot, own: rows[self]}
	for i, r := range rows {
		v.exist |= 1 << r.vote & allAgents
		if i != self {
			v.votes[r.vote]++
			v.acks[r.ack]++
		}
	}
	v.votes[unmade], v.acks[unmade] = 0, 0
	if ballot > 0 {
		v.exist = allAgents
	}
	return v
}

// explore visits every state of one ballot, and adds what each hands on to next.
func (c *checker) explore(ballot uint32, from opening, next map[opening]bool) {
	n := len(c.voters)
	seen := map[[maxChecked]row]bool{}
	var visit func(rows [maxChecked]row)
	visit = func(rows [maxChecked]row) {
		slices.SortFunc(rows[:n], func(a, b row) int { return cmp.Or(cmp.Compare(a.vote, b.vote), cmp.Compare(a.ack, b.ack)) })
		if seen[rows] {
			return
		}
		seen[rows] = true
		after := opening{committed: from.committed}
		for i, own := range rows[:n] {
			m := c.within(viewOf(rows[:n], i, ballot))
			after.votes, after.committed = after.votes|m.revote, after.committed|m.commit
			if own.vote == unmade {
				m.vote |= from.votes
			}
			for _, a := range m.vote.list() {
				rows[i] = row{a, own.ack}
				visit(rows)
			}
			for _, a := range m.ack.list() {
				rows[i] = row{own.vote, a}
				visit(rows)
			}
			rows[i] = own
		}
		if agents := after.committed.list(); len(agents) > 1 {
			c.t.Fatalf("%s: %v, in ballot %d with {vote ack} %v (0 is unmade, %d none), opened for %v after %v committed",
				disagreement, agents, ballot, rows[:n], ackNone, from.votes.list(), from.committed.list())
		}
		if after.votes != 0 {
			next[after] = true
		}
	}
	visit([maxChecked]row{})
	c.states += len(seen)
}

func numbers(n int) (voters []uint32) {
	for v := range uint32(n) {
		voters = append(voters, v+1)
	}
	return voters
}

func TestAgreementExhaustively(t *testing.T) {
	most := min(*checkVoters, maxChecked)
	if testing.Short() {
		most = min(most, 4)
	}
	for n := 1; n <= most; n++ {
		t.Run(fmt.Sprint(n, " voters"), func(t *testing.T) {
			c := &checker{t: t, voters: numbers(n), memo: map[view]moves{}}
			openings := map[opening]bool{{}: true}
			for ballot := range uint32(checkBallots) {
				next := map[opening]bool{}
				for from := range openings {
					c.explore(ballot, from, next)
				}
				openings = next
			}
			// A check that never got past a commit would pass whatever rule 5 did.
			if last := choices(1) << checkAgents; !openings[opening{last, last}] {
				t.Errorf("no run carries a committed agent through %d ballots", checkBallots)
			}
			t.Logf("%d states, %d views", c.states, len(c.memo))
		})
	}
}
