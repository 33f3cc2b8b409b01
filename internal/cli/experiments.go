package cli

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/sim/election"
)

// experiments returns the commands that other packages supply.
func experiments() []*cobra.Command {
	sim := &cobra.Command{Use: "sim", Short: "Run experiments on the real protocol code"}
	sim.AddCommand(election.Command())
	return []*cobra.Command{sim}
}

// badOptions reports whether one of those commands blames its options.
func badOptions(err error) bool { return errors.Is(err, election.ErrOptions) }

func consoleHandler() http.Handler { return nil }
