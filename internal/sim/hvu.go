package sim

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/chart"
	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/roster"
)

const (
	maxAgents = 100_000
	// With one update an agent, each round sorts all that waits, so time grows as the square.
	maxSingleAgents = 5000
	maxItems        = 1_000_000
	maxHVURuns      = 100_000
	maxDisconnect   = 0.9
)

type hvuResult struct {
	contestOptions
	Runs      int     `json:"runs"`
	Submitted int64   `json:"submitted"`
	Committed int64   `json:"committed"`
	Failed    int64   `json:"failed"`
	MeanMS    float64 `json:"mean_ms"`
	Rounds    int64   `json:"rounds"`
	MovesMin  int     `json:"moves_min"`
	MovesMax  int     `json:"moves_max"`
	// RivalsMax is the most agents seen to compete in one round.
	RivalsMax int `json:"rivals_max"`
	// The published bounds on the moves, for Agents competing agents.
	BoundMin int `json:"published_moves_min"`
	BoundMax int `json:"published_moves_max"`

	// micros sums whole numbers, so that the order of the runs does not matter.
	micros int64
}

func (r *hvuResult) add(c *contest) {
	r.Runs++
	for _, w := range c.writes {
		if r.Submitted++; w.Known {
			r.Committed++
			r.micros += (w.KnownAt - w.Submitted).Microseconds()
		}
	}
	r.Failed = r.Submitted - r.Committed
	r.MeanMS = math.Round(float64(r.micros)/float64(max(r.Committed, 1))) / 1000
	r.Rounds += int64(len(c.moves))
	for _, moves := range c.moves {
		r.MovesMin, r.MovesMax = min(cmp.Or(r.MovesMin, moves), moves), max(r.MovesMax, moves)
	}
	r.RivalsMax = max(r.RivalsMax, c.rivals)
}

type hvuRequest struct {
	contestOptions
	output
	runs  int
	seed  uint64
	sweep bool
}

func hvuCommand() *cobra.Command {
	var q hvuRequest
	cmd := &cobra.Command{
		Use:   "hvu",
		Short: "Time many updates that start together, as in the published HVU experiment",
		Long: fmt.Sprintf(`Starts --agents updates of %d bytes together, each on a random node and item, and times
each until its node knows the outcome. Every node votes. Time is simulated: a message
takes %v to %v, a node sends %d Mbit/s, and a disk write takes %v. In each %v
a node is disconnected with the chance --disconnect.

With neither --nodes nor --agents, it runs the three published settings, and JSON is an array.

HVU is "highest votes to update", the voting by which agents that carry updates compete
for each round. "Most rivals" is the most agents seen to compete in one round.`,
			updateBytes, wifiLatency, wifiLatency+wifiJitter, wifiBandwidth*8/1_000_000, flashSync, spell),
		Example: `  canvass sim hvu
  canvass sim hvu --nodes 7 --agents 1200 --sweep --svg hvu.svg
  canvass sim hvu --nodes 5 --agents 70 --tour`,
		Args: usage(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error { return q.run(cmd) },
	}
	f := cmd.Flags()
	f.IntVar(&q.Nodes, "nodes", 7, "number of nodes")
	f.IntVar(&q.Agents, "agents", 120, "updates that start together in each run")
	f.IntVar(&q.runs, "runs", 30, "runs of each setting")
	f.IntVar(&q.Items, "items", 100, "data items that the updates fall on")
	f.Float64Var(&q.Disconnect, "disconnect", 0.1, "the share of the time that a node is disconnected")
	f.BoolVar(&q.Tour, "tour", false, "open only one link at a time, so that agents move from node to node")
	f.BoolVar(&q.OnePerAgent, "one-per-agent", false, "let an agent carry one update, as published")
	f.BoolVar(&q.sweep, "sweep", false, "vary the agents up to --agents, with and without --one-per-agent; JSON is then an array")
	f.Uint64Var(&q.seed, "seed", 1, "the first run's seed")
	q.addFlags(cmd, "the sweep's mean times")
	return cmd
}

func (q *hvuRequest) check() error {
	agents := maxAgents
	if q.OnePerAgent || q.sweep || q.svg != "" {
		agents = maxSingleAgents
	}
	return cmp.Or(
		inRange("nodes", q.Nodes, 1, roster.MaxVoters), inRange("agents", q.Agents, 1, agents),
		inRange("runs", q.runs, 1, maxHVURuns), inRange("items", q.Items, 1, maxItems),
		inRange("disconnect", q.Disconnect, 0, maxDisconnect))
}

func (q *hvuRequest) run(cmd *cobra.Command) error {
	if err := q.check(); err != nil {
		return err
	}
	var results []hvuResult
	var err error
	if q.sweep || q.svg != "" {
		if results, err = q.measure(cmd, q.sweepSettings()); err != nil {
			return err
		}
		if err := q.draw(sweepChart(results)); err != nil {
			return err
		}
	}
	if !q.sweep {
		settings := []contestOptions{q.contestOptions}
		if !cmd.Flags().Changed("nodes") && !cmd.Flags().Changed("agents") {
			settings = q.publishedSettings(cmd.Flags().Changed("items"))
		}
		if results, err = q.measure(cmd, settings); err != nil {
			return err
		}
	}
	var value any = results
	if len(results) == 1 {
		value = results[0]
	}
	if err := q.print(cmd, value, func(w io.Writer) { hvuTable(w, results) }); err != nil {
		return err
	}
	if slices.ContainsFunc(results, func(r hvuResult) bool { return r.Failed > 0 }) {
		return fmt.Errorf("some updates were undecided after %v simulated hours", giveUpAfter.Hours())
	}
	return nil
}

func (q *hvuRequest) publishedSettings(keepItems bool) (settings []contestOptions) {
	for _, published := range [][3]int{{3, 10, 60}, {5, 70, 100}, {7, 120, 150}} {
		o := q.contestOptions
		if o.Nodes, o.Agents = published[0], published[1]; !keepItems {
			o.Items = published[2]
		}
		settings = append(settings, o)
	}
	return settings
}

func (q *hvuRequest) sweepSettings() (settings []contestOptions) {
	agents := slices.DeleteFunc([]int{10, 30, 70, 120, 300, 600, 1200, 2400}, func(n int) bool { return n >= q.Agents })
	for _, single := range []bool{false, true} {
		for _, n := range append(agents, q.Agents) {
			o := q.contestOptions
			o.Agents, o.OnePerAgent = n, single
			settings = append(settings, o)
		}
	}
	return settings
}

func (q *hvuRequest) measure(cmd *cobra.Command, settings []contestOptions) ([]hvuResult, error) {
	results := make([]hvuResult, len(settings))
	for i, o := range settings {
		results[i] = hvuResult{contestOptions: o, BoundMin: min(o.Nodes/o.Agents+1, o.Nodes), BoundMax: o.Nodes}
	}
	var mu sync.Mutex
	return results, eachRun(cmd, len(settings)*q.runs, func(i int) error {
		seed := q.seed + uint64(i%q.runs)
		c, err := runContest(settings[i/q.runs], seed)
		if err != nil {
			return fmt.Errorf("seed %d: %w", seed, err)
		}
		mu.Lock()
		defer mu.Unlock()
		results[i/q.runs].add(c)
		return nil
	})
}

func carrying(o contestOptions) string {
	if o.OnePerAgent {
		return "one update"
	}
	return "all waiting"
}

func hvuTable(w io.Writer, results []hvuResult) {
	fmt.Fprintln(w, "nodes\tagents\tan agent carries\tsubmitted\tcommitted\tfailed\tmean ms\trounds a run\tmost rivals\tmoves\tpublished")
	for _, r := range results {
		fmt.Fprintf(w, "%d\t%d\t%s\t%d\t%d\t%d\t%.1f\t%.1f\t%d\t%d to %d\t%d to %d\n",
			r.Nodes, r.Agents, carrying(r.contestOptions), r.Submitted, r.Committed, r.Failed, r.MeanMS,
			float64(r.Rounds)/float64(r.Runs), r.RivalsMax, r.MovesMin, r.MovesMax, r.BoundMin, r.BoundMax)
	}
	if last := results[len(results)-1]; last.Tour {
		fmt.Fprintf(w, `
Moves are the nodes that a winning agent had reached. The published bounds, floor(N/M)+1
to N, count the visits that win the vote. Here a winner also needs acks from a majority,
so it reaches at least %d of %d nodes however many agents compete.
`, hvu.Majority(last.Nodes), last.Nodes)
	}
}

func sweepChart(results []hvuResult) chart.Chart {
	c := chart.Chart{
		Title: fmt.Sprintf("Updates that start together on %d nodes", results[0].Nodes),
		X:     chart.Axis{Label: "agents", Log: true}, Y: chart.Axis{Label: "mean time to commit (ms)", Log: true},
	}
	for half := range slices.Chunk(results, len(results)/2) {
		s := chart.Series{Name: "agent carries " + carrying(half[0].contestOptions)}
		for _, r := range half {
			s.Points = append(s.Points, chart.Point{X: float64(r.Agents), Y: r.MeanMS})
		}
		c.Series = append(c.Series, s)
	}
	return c
}
