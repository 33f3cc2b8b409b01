package sim

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/chart"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sim/contacts"
	"github.com/canvassdb/canvass/internal/sim/world"
)

const (
	// writeEvery is how many rows of the trace's first half there are to a write.
	writeEvery = 20
	// contactLasts is how long the links of a slot stay open.
	contactLasts = 2 * time.Second
)

type traceResult struct {
	Members           int `json:"members"`
	Voters            int `json:"voters"`
	Rows              int `json:"rows"`
	Writes            int `json:"writes"`
	Possible          int `json:"possible"`
	Committed         int `json:"committed"`
	ConnectedMajority int `json:"connected_majority"`
	// The medians are of the committed writes and of the possible ones.
	MedianDelay float64 `json:"median_delay_s"`
	MedianLimit float64 `json:"median_limit_s"`
	Rounds      uint64  `json:"rounds"`

	delays, limits []float64
}

func traceCommand() *cobra.Command {
	var (
		out    output
		voters int
		seed   uint64
	)
	cmd := &cobra.Command{
		Use:   "trace FILE",
		Short: "Commit writes over a record of who met whom",
		Long: `FILE, plain or gzipped, has rows "t i j": at second t, persons i and j were in contact.
Everyone is a member, and those with most rows vote. In the first half of the file, the
first person of every 20th row writes once, just before that meeting.
A FILE of - is standard input.

A write is possible if news could go from its writer to a majority and back before the
trace ends, and that time is its limit. It is committed once its writer knows. It has a
connected majority if its writer is ever again linked to one within a single time slot,
which is the least that Raft needs.`,
		Example: "  canvass sim trace workplace_InVS_tij.dat --svg office.svg",
		Args:    usage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := inRange("voters", voters, 1, roster.MaxVoters); err != nil {
				return err
			}
			trace, err := readTrace(args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("voters") {
				voters = min(voters, trace.People)
			} else if voters > trace.People {
				return fmt.Errorf("%w: --voters is %d, but the trace has only %d people", ErrOptions, voters, trace.People)
			}
			bar := newProgress(cmd.ErrOrStderr(), len(trace.Rows), "rows")
			result, err := runTrace(cmd.Context(), trace, voters, seed, bar)
			if bar.close(); err != nil {
				return err
			}
			return cmp.Or(out.print(cmd, result, result.table), out.draw(result.chart()))
		},
	}
	cmd.Flags().IntVar(&voters, "voters", 5, "how many of those with most rows vote")
	cmd.Flags().Uint64Var(&seed, "seed", 1, "seed of the random waits")
	out.addFlags(cmd, "the delays and their limits")
	return cmd
}

func readTrace(path string, stdin io.Reader) (*contacts.Trace, error) {
	if path == "-" {
		return contacts.Read(stdin)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	trace, err := contacts.Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return trace, nil
}

// runTrace plays each slot's contacts as links that are open together.
func runTrace(ctx context.Context, trace *contacts.Trace, voters int, seed uint64, bar *progress) (*traceResult, error) {
	w := world.New(world.Config{
		Seed: seed, Members: trace.People, Voters: voters, FixedVoters: true, Latency: wifiLatency, Sync: flashSync,
	})
	r := &traceResult{Members: trace.People, Voters: voters, Rows: len(trace.Rows)}
	slots := trace.Slots()
	lastWithMajority := contacts.LastWithMajority(slots, trace.People, voters)
	var now float64
	for i, slot := range slots {
		now = slot.Time
		w.Run(max(time.Duration(now*float64(time.Second))-w.Now(), 0))
		for k, row := range slot.Rows {
			if index := slot.First + k; index%writeEvery == 0 && index < (len(trace.Rows)+1)/2 {
				r.Writes++
				if limit, ok := contacts.Limit(slots[i:], trace.People, voters, row.A); ok {
					r.limits = append(r.limits, limit-slot.Time)
				}
				if lastWithMajority[row.A] >= i {
					r.ConnectedMajority++
				}
				w.Nodes[row.A].Submit(lane.Draft{}).Then = func() { r.delays = append(r.delays, now-slot.Time) }
			}
			w.Connect(w.Nodes[row.A], w.Nodes[row.B])
		}
		w.Run(contactLasts)
		for _, row := range slot.Rows {
			w.Cut(w.Nodes[row.A], w.Nodes[row.B], 0)
		}
		// What has arrived is still written down.
		w.Run(2 * flashSync)
		if err := cmp.Or(w.Err(), ctx.Err()); err != nil {
			return nil, err
		}
		bar.add(len(slot.Rows))
	}
	slices.Sort(r.delays)
	slices.Sort(r.limits)
	r.Committed, r.Possible, r.Rounds = len(r.delays), len(r.limits), w.Rounds()
	r.MedianDelay, r.MedianLimit = median(r.delays), median(r.limits)
	return r, nil
}

func median(sorted []float64) float64 {
	n := len(sorted)
	if n == 0 {
		return 0
	}
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

// hours gives the chart's unit, and the seconds too, which a short trace needs.
func hours(seconds float64) string { return fmt.Sprintf("%.1f h (%.0f s)", seconds/3600, seconds) }

func (r *traceResult) table(w io.Writer) {
	fmt.Fprintf(w, "members\t%d\nvoters\t%d\nrows\t%d\nwrites\t%d\n", r.Members, r.Voters, r.Rows, r.Writes)
	fmt.Fprintf(w, "possible\t%d\ncommitted\t%d\nwith a connected majority\t%d\n", r.Possible, r.Committed, r.ConnectedMajority)
	fmt.Fprintf(w, "rounds\t%d\nmedian limit\t%s\nmedian delay\t%s", r.Rounds, hours(r.MedianLimit), hours(r.MedianDelay))
	if r.MedianLimit > 0 && r.Committed > 0 {
		fmt.Fprintf(w, ", %.2f times the limit", r.MedianDelay/r.MedianLimit)
	}
	fmt.Fprintln(w)
}

func (r *traceResult) chart() chart.Chart {
	curve := func(name string, sorted []float64) chart.Series {
		const steps = 60
		s := chart.Series{Name: name, Points: []chart.Point{{}}}
		for i, seconds := range sorted {
			if i%(len(sorted)/steps+1) == 0 || i == len(sorted)-1 {
				s.Points = append(s.Points, chart.Point{X: seconds / 3600, Y: 100 * float64(i+1) / float64(r.Writes)})
			}
		}
		return s
	}
	return chart.Chart{
		Title: fmt.Sprintf("%d writes carried among %d people", r.Writes, r.Members),
		X:     chart.Axis{Label: "hours since the write"}, Y: chart.Axis{Label: "writes decided (%)"},
		Series: []chart.Series{curve("Canvass", r.delays), curve("limit for any protocol", r.limits)},
	}
}
