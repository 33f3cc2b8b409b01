package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/canvassdb/canvass"
)

// maxMeetings is far more than the story needs. It ends one that makes no progress.
const maxMeetings = 100

// story narrates. All that it says of votes and outcomes is read from the nodes.
type story struct {
	*world
	out io.Writer
	// sales holds the IDs of each seller's transactions.
	sales map[string][]string
	// told is the last round whose decision was narrated.
	told uint64
}

func tell(ctx context.Context, w *world, out io.Writer) error {
	s := &story{world: w, out: out, sales: map[string][]string{}, told: w.status(office).Round}
	s.say("Five devices on an airport ramp share one SQLite database, with no server:")
	s.say("%s. They have %d drums of de-icer,", strings.Join(devices(), ", "), stock)
	s.say("under CHECK(qty >= 0). Setting that up took %d rounds of voting.\n", s.told)
	if err := s.sell(ctx); err != nil {
		return err
	}
	s.say("\n2. They meet two at a time, so a majority (3) is never in touch. An agent is a")
	s.say("   bid to commit the sales that it carries. Voters vote, then ack the winner.\n")
	for n := 0; !s.settled(); n++ {
		if n == maxMeetings {
			return fmt.Errorf("sales are still undecided after %d meetings", n)
		}
		if err := s.meeting(ctx, rota(n)); err != nil {
			return err
		}
	}
	return s.conclude(ctx)
}

func (s *story) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *story) sell(ctx context.Context) error {
	if err := s.isolate(ctx); err != nil {
		return err
	}
	pending := 0
	for _, name := range devices() {
		for range salesEach {
			id, err := s.queue(ctx, name, canvass.SQL(
				"UPDATE stock SET qty = qty - 1 WHERE item = 'de-icer'; INSERT INTO sales(item, seller) VALUES ('de-icer', ?)", name))
			if err != nil {
				return err
			}
			s.sales[name] = append(s.sales[name], id)
		}
		pending += s.status(name).PendingOwn
	}
	s.say("1. Every link is cut. Alone, each device sells %d drums: %d sales are pending.", salesEach, pending)
	return nil
}

func (s *story) settled() bool {
	round := s.status(office).Round
	return !slices.ContainsFunc(devices(), func(name string) bool {
		status := s.status(name)
		return status.Pending > 0 || status.Round != round
	})
}

func (s *story) meeting(ctx context.Context, pair []string) error {
	before := []canvass.Status{s.status(pair[0]), s.status(pair[1])}
	if err := s.meet(ctx, pair); err != nil {
		return err
	}
	after := s.status(pair[0])
	lines, err := s.decisions(ctx, pair[0], after.Round)
	if err != nil {
		return err
	}
	for _, b := range before {
		if len(lines) == 0 && b.Round < after.Round {
			lines = append(lines, fmt.Sprintf("%s learns how round %d ended", b.Name, after.Round))
		}
	}
	if lines = append(lines, describeVotes(after.Open)...); len(lines) == 0 {
		lines = []string{"nothing new"}
	}
	s.say("   %-19s %s", pair[0]+" + "+pair[1], strings.Join(lines, "\n"+strings.Repeat(" ", 23)))
	return nil
}

// decisions narrates the rounds that a device knows to be decided, once each.
func (s *story) decisions(ctx context.Context, device string, upTo uint64) ([]string, error) {
	db, err := s.db(device)
	if err != nil {
		return nil, err
	}
	page, err := db.Txns(ctx, canvass.TxnFilter{Limit: canvass.MaxPage})
	if err != nil {
		return nil, err
	}
	var lines []string
	for ; s.told < upTo; s.told++ {
		states, id := map[canvass.State]int{}, ""
		for _, txn := range page.Txns {
			if txn.Round == s.told+1 && slices.Contains(s.sales[txn.Origin], txn.ID) {
				states[txn.State]++
				id = txn.ID
			}
		}
		if id == "" {
			continue
		}
		txn, err := db.Txn(ctx, id)
		if err != nil {
			return nil, err
		}
		lines = append(lines, fmt.Sprintf("ROUND %d DECIDED: %d committed, %d rejected", s.told+1, states[canvass.Committed], states[canvass.Rejected]))
		lines = append(lines, describeWin(txn.Decision)...)
	}
	return lines, nil
}

func describeWin(d *canvass.Decision) []string {
	if d == nil {
		return nil
	}
	why := map[string]string{
		"majority": "with a majority",
		"count":    "with a lead that nobody can catch",
		"tie":      "a tie, by its smaller ID",
		"acks":     "as a majority's acks show",
	}[d.WonBy]
	var counts []string
	for _, agent := range slices.Sorted(maps.Keys(d.Tally)) {
		counts = append(counts, fmt.Sprintf("%s %d", agent, len(d.Tally[agent])))
	}
	return []string{fmt.Sprintf("  %s's agent won %s", d.Home, why), "  votes: " + strings.Join(counts, ", ")}
}

// describeVotes gives a line for each agent with a vote in the latest ballot.
func describeVotes(open canvass.OpenRound) []string {
	if len(open.Ballots) == 0 {
		return nil
	}
	ballot := open.Ballots[len(open.Ballots)-1]
	var lines []string
	for _, agent := range open.Agents {
		votes, acks := markedBy(ballot.Votes, agent.ID), markedBy(ballot.Acks, agent.ID)
		if len(votes) == 0 {
			continue
		}
		line := fmt.Sprintf("%s's agent has votes from %s", agent.Home, strings.Join(votes, ", "))
		if ballot.Number > 0 {
			line += " (re-vote)"
		}
		if lines = append(lines, line); len(acks) > 0 {
			lines = append(lines, "  and acks from "+strings.Join(acks, ", "))
		}
	}
	return lines
}

func markedBy(marks map[string]string, agent string) []string {
	return slices.DeleteFunc(devices(), func(voter string) bool { return marks[voter] != agent })
}

func (s *story) conclude(ctx context.Context) error {
	s.say("\n3. Each seller knows its outcomes, and reads its own copy.\n")
	s.say("   %-9s %-32s %-5s %-5s %s", "device", "its three sales", "sold", "left", "digest")
	var copies []replica
	for _, name := range devices() {
		r, err := s.inspect(ctx, name)
		if err != nil {
			return err
		}
		copies = append(copies, r)
		s.say("   %-9s %-32s %-5d %-5d %.12s", name, strings.Join(r.states, ", "), r.sold, r.left, r.digest)
	}
	verdict, err := judge(copies)
	if err == nil {
		s.say("\n%s", verdict)
	}
	return err
}

// replica is what one device holds at the end.
type replica struct {
	// states are the outcomes of its own sales, and reason why any was rejected.
	states     []string
	reason     string
	sold, left int64
	// rows is every sale in its copy.
	rows, digest string
}

func (s *story) inspect(ctx context.Context, device string) (replica, error) {
	db, err := s.db(device)
	if err != nil {
		return replica{}, err
	}
	result, err := db.Query(ctx, canvass.Local,
		"SELECT count(*), (SELECT qty FROM stock), group_concat(id || seller ORDER BY id) FROM sales")
	if err != nil {
		return replica{}, err
	}
	r, row := replica{digest: db.Status().Digest}, result.Values[0]
	r.sold, _ = row[0].(int64)
	r.left, _ = row[1].(int64)
	r.rows, _ = row[2].(string)
	for _, id := range s.sales[device] {
		txn, err := db.Txn(ctx, id)
		if err != nil {
			return replica{}, err
		}
		if r.states = append(r.states, string(txn.State)); txn.Error != "" {
			r.reason = txn.Error
		}
	}
	return r, nil
}

// judge checks that the copies agree with each other and with what the sellers were told.
func judge(copies []replica) (verdict string, err error) {
	first, told, reason := copies[0], map[canvass.State]int64{}, ""
	for _, r := range copies {
		if r.digest != first.digest || r.rows != first.rows || r.sold != first.sold || r.left != first.left {
			return "", errors.New("the copies disagree")
		}
		for _, state := range r.states {
			told[canvass.State(state)]++
		}
		reason = max(reason, r.reason)
	}
	if told[canvass.Committed] != first.sold || first.sold+first.left != stock || told[canvass.Pending] > 0 {
		return "", fmt.Errorf("the books do not balance: %d sold and %d left, but the sellers were told %v", first.sold, first.left, told)
	}
	return fmt.Sprintf("%d sales committed and %d rejected (%s).\nAll five copies agree.",
		told[canvass.Committed], told[canvass.Rejected], reason), nil
}
