package canvass

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

// Status tells how the cluster stands. It answers also while the node is faulted.
func (c *Cluster) Status() Status {
	s := Status{Name: c.node.Name(), Cluster: c.Name(), ClusterID: hex.EncodeToString(c.entry.ID)}
	if err := c.Ready(); err != nil {
		s.Fault = err.Error()
	}
	c.driver.Inspect(func(r *replica.Replica) {
		at, names := c.state.Position(), r.Roster()
		s.Round, s.Digest = at.Round, hex.EncodeToString(at.Digest)
		s.Majority, s.Voters, s.VotersInReach = r.Majority(), len(names.Voters()), r.VotersInReach()
		if s.Majority {
			s.CanLose = s.VotersInReach - hvu.Majority(s.Voters)
		}
		if holder := r.LightServer(); holder != 0 {
			s.LightServer = names.Name(holder)
		}
		s.Members, s.Open = showMembers(r), showOpenRound(r)
		s.countPending(r, at.Round)
		if s.Pending > 0 && r.Halted() == nil {
			s.Waiting = waitingFor(r)
		}
	})
	if refusal := c.sessions.refusal(); !s.Majority && s.Fault == "" && refusal != "" {
		s.Waiting = cmp.Or(s.Waiting, "a majority") + " (" + refusal + ")"
	}
	return s
}

// countPending counts the work that is held and not applied, whether decided or not.
func (s *Status) countPending(r *replica.Replica, applied uint64) {
	log := r.Log()
	s.PendingOwn = log.PendingWork(r.Self())
	for _, round := range r.Rounds(applied) {
		for _, e := range round.Entries {
			s.Pending += btoi(!e.Barrier())
			s.PendingOwn += btoi(!e.Barrier() && e.Lane == r.Self())
		}
	}
	for _, n := range log.PendingLanes() {
		if log.PendingWork(n) == 0 {
			continue
		}
		s.Pending += log.PendingWork(n)
		oldest := log.Get(lane.ID{Lane: n, Seq: log.Committed(n) + 1})
		for oldest.Barrier() {
			oldest = log.Get(lane.ID{Lane: n, Seq: oldest.Seq + 1})
		}
		s.PendingAge = max(s.PendingAge, time.Since(stampTime(oldest.Stamp)).Seconds())
	}
}

func showMembers(r *replica.Replica) []Member {
	names := r.Roster()
	members := make([]Member, len(names.Members()))
	for i, m := range names.Members() {
		seen := r.Presence(m.Number)
		round, _ := r.Seen(m.Number)
		members[i] = Member{
			Name: m.Name, Number: int(m.Number), Key: hex.EncodeToString(m.Key), Role: Role(roster.RoleName(m.Role)),
			Rank: int(m.Rank), Voter: m.Voter, Self: m.Number == r.Self(),
			Reachable: r.InReach(m.Number) && (r.Halted() == nil || m.Number == r.Self()),
			Links:     memberNames(seen.Links, names), Addrs: append([]string{}, seen.Addrs...),
			Round: round, Skew: float64(seen.Skew) / 1000,
		}
		if len(seen.Addrs) == 0 {
			members[i].Addrs = append(members[i].Addrs, m.Addrs...)
		}
		if seen.LastContact > 0 {
			members[i].LastContact = time.Unix(seen.LastContact, 0).UTC()
		}
	}
	return members
}

func showOpenRound(r *replica.Replica) OpenRound {
	round, names := r.Open(), r.Roster()
	open := OpenRound{Number: r.Decided() + 1, Agents: []Agent{}, Ballots: []Ballot{}}
	for _, id := range round.LockTable() {
		route, txns := r.Agent(id)
		open.Agents = append(open.Agents, Agent{
			ID: agentName(id, names), Home: names.Name(id.Home()), Ceiling: int(id.Ceiling()), Txns: txns, Route: memberNames(route, names),
		})
	}
	for _, m := range round.Marks() {
		i, found := slices.BinarySearchFunc(open.Ballots, int(m.Ballot), func(b Ballot, n int) int { return b.Number - n })
		if !found {
			tally, _ := round.Votes(m.Ballot)
			open.Ballots = slices.Insert(open.Ballots, i, Ballot{
				Number: int(m.Ballot), Votes: map[string]string{}, Acks: map[string]string{},
				Winner: agentName(hvu.Winner(tally, len(round.Voters())), names),
			})
		}
		marks := open.Ballots[i].Votes
		if m.Ack {
			marks = open.Ballots[i].Acks
		}
		marks[names.Name(m.Voter)] = agentName(m.Agent, names)
	}
	return open
}

// waitingFor says in plain words what the open round needs.
func waitingFor(r *replica.Replica) string {
	round, names := r.Open(), r.Roster()
	if pending, _ := r.Log().Pending(); pending == 0 {
		return "the database to apply rounds that are decided"
	}
	if r.SnapshotSource() != 0 {
		return "a snapshot from " + names.Name(r.SnapshotSource())
	}
	ballot, q := round.Ballot(), hvu.Majority(len(round.Voters()))
	without := func(ack bool) string {
		late := slices.DeleteFunc(slices.Clone(round.Voters()), func(v uint32) bool {
			return round.Marked(ack, ballot, v) || v == r.Self()
		})
		if len(late) == 0 {
			return names.Name(r.Self())
		}
		return joinNames(memberNames(late, names), "or")
	}
	tally, votes := round.Votes(ballot)
	acked, acks := round.Acks(ballot)
	var need string
	switch winner := hvu.Winner(tally, len(round.Voters())); {
	case len(round.Agents()) == 0:
		need = "a meeting with " + without(false) + ", to start the vote"
	case winner != hvu.None:
		have := 0
		for _, count := range acked {
			have += count.Votes
		}
		need = fmt.Sprintf("%s for %s's agent, from %s", more(q-have, "ack"), agentName(winner, names), without(true))
	case votes < q:
		need = fmt.Sprintf("%s, from %s", more(q-votes, "vote"), without(false))
	default:
		need = fmt.Sprintf("the vote is split: one more vote, from %s; or %s to vote again, from %s",
			without(false), more(max(q-acks, 1), "ack"), without(true))
	}
	if forked := r.Forked(); len(forked) > 0 {
		need += fmt.Sprintf(" (members hold different transactions from %s, whose folder was copied)", joinNames(memberNames(forked, names), "and"))
	}
	return need
}

func more(count int, thing string) string {
	if count == 1 {
		return "one more " + thing
	}
	return fmt.Sprintf("%d more %ss", count, thing)
}

// Stats returns the cluster's counters.
func (c *Cluster) Stats() Stats {
	s := c.driver.Stats()
	out := Stats{
		Rounds: s.Rounds, Ballots: s.Ballots, Committed: s.Committed, Rejected: s.Rejected, Partial: s.Partial,
		Elections: s.Elections, Snapshots: s.Snapshots, Links: s.Links, JournalBytes: s.JournalBytes,
	}
	delay := &out.CommitDelay
	delay.Sum = s.DelaySum
	for i, count := range s.Delays {
		if delay.Count += count; i < len(s.Delays)-1 {
			delay.Bounds, delay.Buckets = append(delay.Bounds, driver.DelayBound(i)), append(delay.Buckets, delay.Count)
		}
	}
	return out
}
