package sim

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/chart"
)

const (
	maxFaultRuns = 100_000_000
	// maxFailuresShown is how many failing seeds are listed. All are counted.
	maxFailuresShown = 20
)

// faultCounts is what some runs came to.
type faultCounts struct {
	Runs         int64 `json:"runs"`
	Violations   int64 `json:"violations"`
	Rounds       int64 `json:"rounds"`
	Transactions int64 `json:"transactions"`
	Messages     int64 `json:"messages"`
	Restarts     int64 `json:"restarts"`
	Snapshots    int64 `json:"snapshots"`
	Files        int64 `json:"files"`
}

func (c *faultCounts) add(s *storm, err error) {
	c.Runs++
	if err != nil {
		c.Violations++
	}
	c.Rounds += int64(s.Rounds())
	c.Transactions += int64(s.Committed())
	c.Messages += int64(s.Stats.Messages)
	c.Restarts += int64(s.Stats.Starts - len(s.Nodes))
	c.Snapshots += int64(s.Stats.Snapshots)
	c.Files += int64(s.Stats.Files)
}

type faultResult struct {
	faultCounts
	Failures []failure `json:"failures"`
	healed   [manners]faultCounts
}

type failure struct {
	Seed      uint64 `json:"seed"`
	Violation string `json:"violation"`
}

func (r *faultResult) record(s *storm, err error) {
	r.add(s, err)
	r.healed[s.manner].add(s, err)
	if err != nil {
		r.Failures = append(r.Failures, failure{s.Seed, err.Error()})
		slices.SortFunc(r.Failures, func(a, b failure) int { return cmp.Compare(a.Seed, b.Seed) })
		r.Failures = r.Failures[:min(len(r.Failures), maxFailuresShown)]
	}
}

func faultsCommand() *cobra.Command {
	var (
		out    output
		seed   uint64
		runs   int
		events bool
	)
	cmd := &cobra.Command{
		Use:   "faults",
		Short: "Break a simulated cluster in every way at once, and check its guarantees",
		Long: `Each run draws a cluster and a mix of troubles from its seed: lost, repeated and late
messages, one-way links, cut transfers, power loss, full disks, clock jumps, roster
changes, snapshots and carried files. Then only a majority is healed, and must decide
all its writes: connected, meeting only in pairs, or only by files on a fixed rota.`,
		Example: `  canvass sim faults --runs 1000
  canvass sim faults --seed 42 --runs 1 --events`,
		Args: usage(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := inRange("runs", runs, 1, maxFaultRuns); err != nil {
				return err
			}
			var log io.Writer
			if events {
				if log = cmd.ErrOrStderr(); runs > 1 {
					return fmt.Errorf("%w: --events needs --runs 1", ErrOptions)
				}
			}
			result := faultResult{Failures: []failure{}}
			var mu sync.Mutex
			err := eachRun(cmd, runs, func(i int) error {
				s := newStorm(seed+uint64(i), log)
				violation := s.play()
				mu.Lock()
				defer mu.Unlock()
				result.record(s, violation)
				return nil
			})
			if err != nil {
				return err
			}
			return result.report(cmd, &out)
		},
	}
	cmd.Flags().Uint64Var(&seed, "seed", 1, "the first run's seed; each run takes the next")
	cmd.Flags().IntVar(&runs, "runs", 300, "number of runs")
	cmd.Flags().BoolVar(&events, "events", false, "list the events of one run on standard error")
	out.addFlags(cmd, "what the runs came to")
	return cmd
}

func (r *faultResult) report(cmd *cobra.Command, out *output) error {
	err := cmp.Or(out.print(cmd, r, r.table), out.draw(r.chart()))
	if r.Violations > 0 {
		return fmt.Errorf("%d of %d runs broke a guarantee; replay the first with: canvass sim faults --seed %d --runs 1 --events",
			r.Violations, r.Runs, r.Failures[0].Seed)
	}
	return err
}

func (r *faultResult) table(w io.Writer) {
	row := func(name string, c faultCounts) {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n",
			name, c.Runs, c.Violations, c.Rounds, c.Transactions, c.Messages, c.Restarts, c.Snapshots, c.Files)
	}
	fmt.Fprintln(w, "healed\truns\tviolations\trounds\ttransactions\tmessages\trestarts\tsnapshots\tfiles")
	for m, c := range r.healed {
		row(manner(m).String(), c)
	}
	row("all", r.faultCounts)
	for _, f := range r.Failures {
		fmt.Fprintf(w, "seed %d: %s\n", f.Seed, f.Violation)
	}
}

func (r *faultResult) chart() chart.Chart {
	c := chart.Chart{
		Title: "Runs under faults", X: chart.Axis{Label: "how the majority was healed"}, Y: chart.Axis{Label: "runs"},
		Series: []chart.Series{{Name: "passed"}, {Name: "violations"}},
	}
	for m, counts := range r.healed {
		c.Groups = append(c.Groups, manner(m).String())
		c.Series[0].Points = append(c.Series[0].Points, chart.Point{Y: float64(counts.Runs - counts.Violations)})
		c.Series[1].Points = append(c.Series[1].Points, chart.Point{Y: float64(counts.Violations)})
	}
	return c
}
