package election

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/canvassdb/canvass/internal/bully"
	"github.com/canvassdb/canvass/internal/chart"
)

// Compare plays o under each of the strategies.
func Compare(o Options, strategies []bully.Strategy) ([]Result, error) {
	results := make([]Result, len(strategies))
	for i, s := range strategies {
		o.Strategy = s
		var err error
		if results[i], err = Run(o); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// Sweep compares the strategies as the number of dead grows, from none to all
// the nodes above the starter. It does not use o.Dead.
func Sweep(o Options, strategies []bully.Strategy) ([]Result, error) {
	const steps = 12
	o.Dead, o.Trace = 0, false
	most := o.living() - o.Starter
	var all []Result
	for {
		results, err := Compare(o, strategies)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
		if o.Dead == most {
			return all, nil
		}
		o.Dead = min(most, o.Dead+1+most/steps)
	}
}

// WriteTable prints a row for each result.
func WriteTable(w io.Writer, results []Result) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, "STRATEGY\tDEAD\tWINNER\tMESSAGES\tANNOUNCEMENTS\tTIMEOUTS\tTIME")
	for _, r := range results {
		fmt.Fprintf(t, "%v\t%d\t%d\t%d\t%d\t%d\t%.0f ms\n", r.Strategy, r.Dead, r.Winner, r.Messages, r.Announcements, r.Timeouts, r.TimeMS)
	}
	return t.Flush()
}

// Charts shows the messages and the time of a sweep.
func Charts(sweep []Result) []chart.Chart {
	x := chart.Axis{Label: "dead nodes below the old light server", Whole: true}
	messages := chart.Chart{X: x, Y: chart.Axis{Label: "messages", Log: true}}
	times := chart.Chart{Title: "Time until every live node knows the winner", X: x, Y: chart.Axis{Label: "simulated seconds"}}
	for _, s := range bully.Strategies() {
		var counts, seconds []chart.Point
		for _, r := range sweep {
			if r.Strategy != s {
				continue
			}
			messages.Title = fmt.Sprintf("Messages to find the winner: %d nodes, starter %d", r.Nodes, r.Starter)
			messages.Y.Log = messages.Y.Log && r.Messages > 0
			counts = append(counts, chart.Point{X: float64(r.Dead), Y: float64(r.Messages)})
			seconds = append(seconds, chart.Point{X: float64(r.Dead), Y: r.TimeMS / 1000})
		}
		if counts != nil {
			messages.Series = append(messages.Series, chart.Series{Name: s.String(), Points: counts})
			times.Series = append(times.Series, chart.Series{Name: s.String(), Points: seconds})
		}
	}
	return []chart.Chart{messages, times}
}
