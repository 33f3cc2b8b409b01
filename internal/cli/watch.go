package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

type watcher struct {
	*app
	level canvass.Level
	csv   bool
	count int
}

func (a *app) watchCommand() *cobra.Command {
	w := &watcher{app: a}
	cmd := a.command("watch SQL", "Print a query's result, and again whenever it changes", func(ctx context.Context, c *client.Client, args []string) error {
		return endedByUser(ctx, w.watch(ctx, c, args[0]))
	})
	cmd.Example = `  canvass watch --level tentative "SELECT item, qty FROM stock"`
	choiceFlag(cmd, &w.level, "level", "the `LEVEL` to read at, where tentative adds pending work", "none", "tentative")
	checkedFlag(cmd, &w.count, "count", between(1, math.MaxInt32), "stop after `N` results (default: at Ctrl-C)")
	cmd.Flags().BoolVar(&w.csv, "csv", false, "print rows as CSV, with an empty line between results")
	return cmd
}

func (w *watcher) watch(ctx context.Context, c *client.Client, sql string) error {
	if w.csv && w.json {
		return usage("--csv and --json cannot be used together")
	}
	seen := 0
	for r, err := range c.Watch(ctx, w.level, sql) {
		if err == nil {
			err = w.show(r, seen == 0)
		}
		if seen++; err != nil || seen == w.count {
			return err
		}
	}
	return nil
}

func (w *watcher) show(r *canvass.Result, first bool) error {
	if w.json {
		return w.printJSON(json.RawMessage(wire.Form{}.AppendResult(nil, r)))
	}
	if !first {
		fmt.Fprintln(w.out)
	}
	if w.csv {
		return writeCSV(w.out, *r)
	}
	kind := "committed"
	if w.level == canvass.Tentative {
		kind = "tentative"
	}
	fmt.Fprintf(w.out, "%s: %s, %s\n", time.Now().Format(time.TimeOnly), text.Count(len(r.Values), "row"), kind)
	return writeTable(w.out, *r)
}
