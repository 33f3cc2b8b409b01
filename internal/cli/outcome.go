package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// patience is the --wait of a command that stores a transaction.
type patience struct {
	wait time.Duration
	cmd  *cobra.Command
	// queues is set if with --wait 0 the request itself asks for no wait.
	queues bool
}

func (p *patience) flag(cmd *cobra.Command) {
	p.cmd = cmd
	waitFlag(cmd, &p.wait, fmt.Sprintf("wait up to `DURATION` for the outcome, even when cut off (default: %v, or not at all when cut off)", defaultWait))
}

// none reports --wait 0.
func (p *patience) none() bool { return p.wait == 0 && p.cmd.Flags().Changed("wait") }

// settle runs store, and waits on for the outcome if the user asked for that.
func (p *patience) settle(ctx context.Context, c *client.Client, store func(context.Context) (*canvass.Txn, error)) (*canvass.Txn, error) {
	limit := cmp.Or(p.wait, defaultWait)
	if p.none() && !p.queues {
		limit = 0
	}
	ctx, cancel := context.WithTimeout(ctx, max(limit, leastWait))
	defer cancel()
	t, err := store(ctx)
	if t == nil {
		t = wire.TxnIn(err)
	}
	if p.wait > 0 && errors.Is(err, canvass.ErrPending) {
		if later, err := c.Wait(ctx, t.ID); later != nil && later.State != canvass.Pending {
			return later, err
		}
	}
	return t, err
}

// changeCommand makes a command that stores one transaction about its argument.
// done is the line to print once that has committed, with %s for the argument.
func (a *app) changeCommand(use, short, done string, store func(*client.Client, context.Context, string) (*canvass.Txn, error)) *cobra.Command {
	var p patience
	cmd := a.command(use, short, func(ctx context.Context, c *client.Client, args []string) error {
		t, err := p.settle(ctx, c, func(ctx context.Context) (*canvass.Txn, error) { return store(c, ctx, args[0]) })
		switch {
		case a.json:
			return a.answerChange(t, err)
		case err == nil:
			return a.say("%s", strings.Replace(done, "%s", args[0], 1))
		default:
			return a.reportTxn(t, err, false)
		}
	})
	p.flag(cmd)
	return cmd
}

func (a *app) answerChange(t *canvass.Txn, err error) error {
	if t == nil && err != nil {
		return err
	}
	var answer wire.Answer
	if t != nil {
		answer.Txn = wire.Form{}.Txn(t)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	return cmp.Or(a.printJSON(answer), err)
}

// writeAnswer is the HTTP API's answer to a write, in which a rejection always
// shows among the results.
func writeAnswer(t *canvass.Txn) wire.Answer {
	results := t.Results
	if t.Error != "" && failedAt(results) < 0 {
		results = []canvass.Result{{Error: t.Error}}
	}
	if t.ID == "" {
		return wire.Answer{Results: resultsJSON(results), Error: t.Error}
	}
	return wire.Answer{Results: resultsJSON(results), Txn: wire.TxnHead(t)}
}

func failedAt(results []canvass.Result) int {
	return slices.IndexFunc(results, func(r canvass.Result) bool { return r.Error != "" })
}

// reportTxn prints how a write stands, and passes on the error that came with it.
func (a *app) reportTxn(t *canvass.Txn, err error, csv bool) error {
	switch {
	case t == nil:
		return err
	case a.json:
		return cmp.Or(a.printJSON(writeAnswer(t)), err)
	case t.State == canvass.Committed && csv:
		a.note("%s", committedLine(t))
		return a.printRows(returned(t), true)
	case t.State == canvass.Committed:
		return cmp.Or(a.printRows(returned(t), false), a.say("%s", committedLine(t)))
	case t.State == canvass.Pending && !csv:
		// A CSV file cannot mark its rows as only a hope, so it gets none.
		_ = a.say("pending %s: stored here, NOT committed", t.ID) // The exit status must stay that of pending.
		if rows := returned(t); len(rows) > 0 {
			_ = a.say("Tentative results, which may change:")
			_ = a.printRows(rows, false)
		}
	}
	return err
}

// returned is the results worth showing: those with columns, but for an assert that held.
func returned(t *canvass.Txn) []canvass.Result {
	return slices.DeleteFunc(slices.Clone(t.Results), func(r canvass.Result) bool {
		return r.Columns == nil || len(r.Columns) == 1 && strings.HasPrefix(strings.ToLower(r.Columns[0]), "assert(")
	})
}

func committedLine(t *canvass.Txn) string {
	line := fmt.Sprintf("committed %s in round %d", t.ID, t.Round)
	var rows int64
	for _, r := range t.Results {
		rows += r.RowsAffected
	}
	if t.Note == "" {
		line += ": " + text.Count(rows, "row") + " changed"
	}
	if t.Was != "" {
		line += " (it was " + t.Was + " before this node rejoined)"
	} else if t.Repeats != "" {
		line += " (by " + t.Repeats + ", which had the same --id; nothing ran twice)"
	}
	if t.Changed != nil && *t.Changed {
		line += " (the results differ from the tentative ones)"
	}
	return line
}
