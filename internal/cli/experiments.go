package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/bench"
	"github.com/canvassdb/canvass/internal/demo"
	"github.com/canvassdb/canvass/internal/sim"
)

// experiments returns the commands that other packages supply.
func (a *app) experiments() []*cobra.Command {
	return []*cobra.Command{demo.Command(), a.shareJSON(sim.Command()), a.shareJSON(bench.Command())}
}

// shareJSON makes the --json flags of a supplied tree of commands act as ours does:
// they come from the environment too, and cover failures.
func (a *app) shareJSON(cmd *cobra.Command) *cobra.Command {
	for _, sub := range cmd.Commands() {
		a.shareJSON(sub)
	}
	if flag, run := cmd.Flags().Lookup("json"), cmd.RunE; flag != nil {
		flagFromEnvironment(flag)
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.json = flag.Value.String() == "true"
			cmd.SetOut(answerWriter{a})
			return run(cmd, args)
		}
	}
	return cmd
}

// answerWriter is standard output, and notes that an answer is out.
type answerWriter struct{ app *app }

func (w answerWriter) Write(p []byte) (int, error) {
	w.app.answered = true
	return w.app.out.Write(p)
}

// badOptions reports whether one of those commands blames its options.
func badOptions(err error) bool {
	return errors.Is(err, sim.ErrOptions)
}
