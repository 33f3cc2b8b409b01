package election

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/bully"
	"github.com/canvassdb/canvass/internal/chart"
)

type request struct {
	Options
	strategy    string
	svg         chart.File
	sweep, json bool
}

// Command is `canvass sim election`.
func Command() *cobra.Command {
	var r request
	cmd := &cobra.Command{
		Use:   "election",
		Short: "Count the messages and time that it takes to elect a light server",
		Long: fmt.Sprintf(`Plays an election on the code that nodes run. Nodes are numbered from 1, and higher
wins. The highest was the light server and is dead, as are the --dead just below it.
The starter finds it silent. A message takes %v, and a timeout %v.`, Latency, bully.DefaultTimeout),
		Example: `  canvass sim election --nodes 6 --starter 3 --dead 1 --trace
  canvass sim election --nodes 100 --starter 1 --sweep --svg election.svg`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("starter") {
				r.Starter = min(r.Nodes/2, r.living())
			}
			return r.run(cmd.OutOrStdout())
		},
	}
	f := cmd.Flags()
	f.IntVar(&r.Nodes, "nodes", 6, "number of members, the dead included")
	f.IntVar(&r.Starter, "starter", 0, "the node that finds the light server silent (default: the middle one)")
	f.IntVar(&r.Dead, "dead", 0, "how many just below the light server are dead too")
	f.StringVar(&r.strategy, "strategy", "", "classic, greedy or widening (default: all three)")
	f.BoolVar(&r.Trace, "trace", false, "show the messages in order")
	f.BoolVar(&r.sweep, "sweep", false, "vary the dead from none to all above the starter")
	f.Var(&r.svg, "svg", "chart the sweep's messages and time in this `file`")
	f.BoolVar(&r.json, "json", false, "print JSON: an object for one election, else an array")
	cmd.MarkFlagsMutuallyExclusive("sweep", "trace")
	cmd.MarkFlagsMutuallyExclusive("sweep", "dead")
	return cmd
}

func (r request) run(w io.Writer) error {
	strategies := bully.Strategies()
	if r.strategy != "" {
		s, err := bully.ParseStrategy(r.strategy)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrOptions, err)
		}
		strategies = []bully.Strategy{s}
	}
	results, err := Compare(r.Options, strategies)
	if err != nil {
		return err
	}
	if r.sweep || r.svg != "" {
		sweep, err := Sweep(r.Options, strategies)
		if err == nil && r.svg != "" {
			err = chart.WriteFile(string(r.svg), Charts(sweep)...)
		}
		if err != nil {
			return err
		}
		if r.sweep {
			results = sweep
		}
	}
	switch {
	case !r.json:
		return r.print(w, results)
	case r.strategy != "" && !r.sweep:
		return json.NewEncoder(w).Encode(results[0])
	default:
		return json.NewEncoder(w).Encode(results)
	}
}

func (r request) print(out io.Writer, results []Result) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, "%d nodes. Node %d finds the light server, node %[1]d, silent.\n\n", r.Nodes, r.Starter)
	for _, result := range results {
		if !r.Trace {
			break
		}
		fmt.Fprintln(w, result.Strategy)
		for _, m := range result.Sent {
			fmt.Fprintf(w, "%7.0f ms  %d -> %d  %s", m.TimeMS, m.From, m.To, m.Kind)
			if m.Lost {
				fmt.Fprint(w, " (dead)")
			}
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w)
	}
	if err := WriteTable(w, results); err != nil {
		return err
	}
	return w.Flush()
}
