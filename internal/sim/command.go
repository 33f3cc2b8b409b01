// Package sim is the experiments of `canvass sim`. Each runs the production
// protocol code in a simulated world, and depends on nothing but its options.
package sim

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/canvassdb/canvass/internal/chart"
	"github.com/canvassdb/canvass/internal/sim/election"
)

// ErrOptions is wrapped by the errors for wrong usage of any experiment.
var ErrOptions = election.ErrOptions

// Command is `canvass sim`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run experiments on the real protocol code, in a simulated network",
		Args:  usage(cobra.NoArgs),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w: %w", ErrOptions, err) })
	// Each experiment has its own --json. Knowing it here lets it stand before the experiment's name.
	cmd.PersistentFlags().Bool("json", false, "print JSON")
	cmd.AddCommand(hvuCommand(), election.Command(), traceCommand(), faultsCommand())
	return cmd
}

func usage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fmt.Errorf("%w: %w", ErrOptions, err)
		}
		return nil
	}
}

func inRange[T int | float64](flag string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%w: --%s must be from %v to %v, not %v", ErrOptions, flag, least, most, value)
}

// output is the flags that every experiment has.
type output struct {
	json bool
	svg  chart.File
}

func (o *output) addFlags(cmd *cobra.Command, chartOf string) {
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	cmd.Flags().Var(&o.svg, "svg", "chart "+chartOf+" in this `file`")
}

// print writes the result as JSON, or has table write it with tabs between columns.
func (o *output) print(cmd *cobra.Command, result any, table func(io.Writer)) error {
	if o.json {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
	}
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	table(w)
	return w.Flush()
}

func (o *output) draw(charts ...chart.Chart) error {
	if o.svg == "" {
		return nil
	}
	return chart.WriteFile(string(o.svg), charts...)
}

// progress is a line on a terminal, once the work has taken a second.
type progress struct {
	terminal io.Writer
	unit     string
	total    int

	mu    sync.Mutex
	done  int
	next  time.Time
	shown bool
}

func newProgress(stderr io.Writer, total int, unit string) *progress {
	p := &progress{unit: unit, total: total, next: time.Now().Add(time.Second)}
	if f, ok := stderr.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.terminal = f
	}
	return p
}

func (p *progress) add(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done += n; p.terminal != nil && time.Now().After(p.next) {
		fmt.Fprintf(p.terminal, "\r%d of %d %s", p.done, p.total, p.unit)
		p.next, p.shown = time.Now().Add(time.Second/5), true
	}
}

func (p *progress) close() {
	if p.shown {
		fmt.Fprint(p.terminal, "\r\x1b[K")
	}
}

// eachRun calls run for 0 to count-1, on all processors, until one fails or the command is interrupted.
func eachRun(cmd *cobra.Command, count int, run func(i int) error) error {
	bar := newProgress(cmd.ErrOrStderr(), count, "runs")
	defer bar.close()
	group, ctx := errgroup.WithContext(cmd.Context())
	var next atomic.Int64
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := run(i); err != nil {
					return err
				}
				bar.add(1)
			}
			return nil
		})
	}
	return group.Wait()
}
