package cli

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/sim"
)

// experiments returns the commands that other packages supply.
func experiments() []*cobra.Command {
	return []*cobra.Command{sim.Command()}
}

// badOptions reports whether one of those commands blames its options.
func badOptions(err error) bool { return errors.Is(err, sim.ErrOptions) }

func consoleHandler() http.Handler { return nil }
