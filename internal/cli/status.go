package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
)

// worryingSkew is the clock difference worth a warning, since SQL's 'now' and
// expiry times come from members' own clocks.
const worryingSkew = time.Minute

func (a *app) statusCommand() *cobra.Command {
	return a.command("status", "Show who is in reach, and what is pending", promptly(a.status))
}

func (a *app) status(ctx context.Context, c *client.Client, _ []string) error {
	s, err := c.Status(ctx)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(s)
	}
	return writeStatus(a.out, s, time.Now())
}

func writeStatus(w io.Writer, s canvass.Status, now time.Time) error {
	fmt.Fprintf(w, "%s\n\n", text.Line(fmt.Sprintf("%s in %s: %s", s.Name, s.Cluster, verdict(s))))
	var facts text.Table
	if s.Fault != "" {
		facts.Add("Fault", s.Fault)
	}
	facts.Add("Round", fmt.Sprintf("%d (digest %.12s)", s.Round, s.Digest))
	facts.Add("Pending", pendingLine(s))
	if s.Waiting != "" {
		facts.Add("Waiting", s.Waiting)
	}
	if n := len(s.Open.Ballots); n > 0 && s.Pending > 0 && len(s.Open.Ballots[n-1].Votes) > 0 {
		facts.Add("Votes", votesLine(s.Open.Number, s.Open.Ballots[n-1]))
	}
	facts.Add("Voters", votersLine(s))
	facts.Add("Light server", cmp.Or(s.LightServer, "none in reach"))
	for _, m := range s.Members {
		if skew := seconds(m.Skew); skew.Abs() >= worryingSkew {
			facts.Add("Clock", fmt.Sprintf("%s differs from this node by %s; set one of them right", m.Name, text.Span(skew.Abs())))
		}
	}
	if err := facts.Write(w); err != nil {
		return err
	}
	fmt.Fprintln(w)
	members := text.Table{Header: []string{"MEMBER", "VOTER", "ROLE", "LAST CONTACT", "ROUND", "CLOCK SKEW"}}
	for _, m := range s.Members {
		members.Add(m.Name, yesNo(m.Voter), string(m.Role), contact(m, now), strconv.FormatUint(m.Round, 10), skew(m))
	}
	return members.Write(w)
}

func verdict(s canvass.Status) string {
	switch {
	case s.Fault != "":
		return "STOPPED, and not taking work"
	case s.Majority:
		return "a majority is in reach, so writes commit"
	default:
		return "CUT OFF, so writes are stored and stay pending"
	}
}

func pendingLine(s canvass.Status) string {
	if s.Pending == 0 {
		return "none"
	}
	return fmt.Sprintf("%d (%d from this node), the oldest for %s", s.Pending, s.PendingOwn, text.Span(seconds(s.PendingAge)))
}

func votersLine(s canvass.Status) string {
	line := fmt.Sprintf("%d of %d in reach; ", s.VotersInReach, s.Voters)
	switch {
	case !s.Majority:
		return line + fmt.Sprintf("a majority is %d", s.Voters/2+1)
	case s.CanLose == 0:
		return line + "no more may be lost"
	default:
		return line + fmt.Sprintf("%d more may be lost", s.CanLose)
	}
}

func votesLine(round uint64, b canvass.Ballot) string {
	tally := map[string][]string{}
	for _, voter := range slices.Sorted(maps.Keys(b.Votes)) {
		tally[b.Votes[voter]] = append(tally[b.Votes[voter]], voter)
	}
	var parts []string
	for _, agent := range byVotes(tally) {
		parts = append(parts, fmt.Sprintf("%s for agent %s", strings.Join(tally[agent], ", "), agent))
	}
	return fmt.Sprintf("round %d, ballot %d: %s", round, b.Number, strings.Join(parts, "; "))
}

// byVotes lists a tally's agents, the leader first.
func byVotes(tally map[string][]string) []string {
	return slices.SortedFunc(maps.Keys(tally), func(x, y string) int {
		return cmp.Or(len(tally[y])-len(tally[x]), strings.Compare(x, y))
	})
}

func contact(m canvass.Member, now time.Time) string {
	switch {
	case m.Self:
		return "this node"
	case m.Reachable:
		return "in reach"
	case m.LastContact.IsZero():
		return "away"
	default:
		return "away for " + text.Span(now.Sub(m.LastContact))
	}
}

func skew(m canvass.Member) string {
	switch d := seconds(m.Skew); {
	case m.Self || m.Skew == 0 && !m.Reachable:
		return "-"
	case d >= time.Second:
		return text.Span(d) + " ahead"
	case d <= -time.Second:
		return text.Span(-d) + " behind"
	default:
		return "under 1 s"
	}
}

func seconds(s float64) time.Duration {
	const most = math.MaxInt64 / 2e9
	return time.Duration(min(max(s, -most), most) * float64(time.Second))
}
