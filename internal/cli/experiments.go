package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/bench"
	"github.com/canvassdb/canvass/internal/demo"
	"github.com/canvassdb/canvass/internal/sim"
)

// experiments returns the commands that other packages supply.
func experiments() []*cobra.Command {
	return []*cobra.Command{demo.Command(), sim.Command(), bench.Command()}
}

// badOptions reports whether one of those commands blames its options.
func badOptions(err error) bool {
	return errors.Is(err, sim.ErrOptions)
}
