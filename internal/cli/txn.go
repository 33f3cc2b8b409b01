package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func (a *app) txnCommand() *cobra.Command {
	return group("txn", "List transactions, and learn their outcomes",
		"A transaction is pending until it is decided. Then it is committed, rejected or partial, for good.",
		a.txnListCommand(),
		a.command("show ID", "Show a transaction, and how its round was won", promptly(a.showTxn)),
		a.txnWaitCommand(),
		a.txnRetryCommand(),
	)
}

func (a *app) txnListCommand() *cobra.Command {
	filter := canvass.TxnFilter{Limit: 100}
	var all, follow bool
	cmd := a.command("list", "List the latest transactions, oldest first", func(ctx context.Context, c *client.Client, _ []string) error {
		if follow {
			return endedByUser(ctx, a.followTxns(ctx, c, filter))
		}
		if all {
			filter.Limit = math.MaxInt
		}
		return a.listTxns(ctx, c, filter)
	})
	choiceFlag(cmd, &filter.State, "state", "list only those in this `STATE`", "pending", "committed", "rejected", "partial")
	checkedFlag(cmd, &filter.Limit, "limit", between(1, math.MaxInt32), "list the latest `N`")
	f := cmd.Flags()
	f.StringVar(&filter.Origin, "origin", "", "list only those of the member `NAME`")
	f.BoolVar(&all, "all", false, "list all that this node keeps")
	f.BoolVar(&follow, "follow", false, "print each transaction as it is decided from now on, until Ctrl-C")
	cmd.MarkFlagsMutuallyExclusive("limit", "all", "follow")
	return cmd
}

// latestTxns pages back through up to f.Limit transactions. Next is set if there are older ones.
func latestTxns(ctx context.Context, c *client.Client, f canvass.TxnFilter) (*canvass.TxnPage, error) {
	var all canvass.TxnPage
	for want := f.Limit; ; {
		f.Newest, f.Page, f.Limit = true, all.Next, min(want-len(all.Txns), canvass.MaxPage)
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		page, err := c.Txns(ctx, f)
		if cancel(); err != nil {
			return nil, err
		}
		if all.Txns, all.Next = append(all.Txns, page.Txns...), page.Next; all.Next == "" || len(all.Txns) >= want {
			slices.Reverse(all.Txns)
			return &all, nil
		}
	}
}

func (a *app) listTxns(ctx context.Context, c *client.Client, f canvass.TxnFilter) error {
	page, err := latestTxns(ctx, c, f)
	if err != nil {
		return err
	}
	if page.Next != "" {
		defer a.note("These are the latest %d. For more, use --limit or --all.", len(page.Txns))
	}
	if !a.json {
		return printList(a, "txns", page.Txns, "ID,STATE,ROUND,ORIGIN,WRITTEN,WHAT", txnRow)
	}
	answer := struct {
		Txns []*wire.Txn `json:"txns"`
		Next string      `json:"next,omitempty"`
	}{[]*wire.Txn{}, page.Next}
	for _, t := range page.Txns {
		answer.Txns = append(answer.Txns, wire.Form{}.Txn(t))
	}
	return a.printJSON(answer)
}

func txnRow(t *canvass.Txn) []string {
	round, what := "-", t.Note
	if t.Round != 0 {
		round = strconv.FormatUint(t.Round, 10)
	}
	if what == "" && len(t.Statements) > 0 {
		what = text.Brief(t.Statements[0].SQL, 48)
		if more := len(t.Statements) - 1; more > 0 {
			what += fmt.Sprintf(" (and %d more)", more)
		}
	}
	if t.Error != "" {
		what += " => " + text.Brief(t.Error, 80)
	}
	return []string{t.ID, string(t.State), round, t.Origin, t.Time.Local().Format(time.DateTime), what}
}

func (a *app) followTxns(ctx context.Context, c *client.Client, f canvass.TxnFilter) error {
	if f.State == canvass.Pending {
		return usage("--follow prints transactions as they are decided, so none is pending")
	}
	cursor, err := c.Cursor(ctx)
	if err != nil {
		return err
	}
	for t, err := range c.Follow(ctx, cursor, f) {
		if err != nil {
			return err
		}
		row := txnRow(t)
		if err := a.answer(wire.Form{}.Txn(t), "%-8s  %-9s  %6s  %s  %s  %s", row[0], row[1], row[2], row[3], row[4], row[5]); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) txnWaitCommand() *cobra.Command {
	var (
		wait time.Duration
		cmd  *cobra.Command
	)
	cmd = a.command("wait ID", "Wait for a transaction's outcome", func(ctx context.Context, c *client.Client, args []string) error {
		waitFor := func(d time.Duration) (*canvass.Txn, error) {
			ctx, cancel := within(ctx, d)
			defer cancel()
			return c.Wait(ctx, args[0])
		}
		limited := cmd.Flags().Changed("wait")
		// With no limit, the first wait still ends, so that a mistyped ID is reported.
		first := defaultWait
		if limited {
			first = max(wait, leastWait)
		}
		t, err := waitFor(first)
		if !limited && errors.Is(err, canvass.ErrPending) && errors.Is(err, context.DeadlineExceeded) {
			a.note("Still pending. Ctrl-C stops the wait, not the transaction.")
		}
		for !limited && errors.Is(err, canvass.ErrPending) && errors.Is(err, context.DeadlineExceeded) {
			later, laterErr := waitFor(time.Hour)
			if later == nil {
				err = &canvass.PendingError{Txn: t}
				break
			}
			t, err = later, laterErr
		}
		if t != nil && a.json {
			return cmp.Or(a.printJSON(wire.Form{}.Txn(t)), err)
		}
		return a.reportTxn(t, err, false)
	})
	cmd.Long = `Waits until a transaction is decided. The exit status is 0 if it committed, 1 if it was
rejected or is unknown here, and 3 if it is still pending when the wait ends.`
	waitFlag(cmd, &wait, "give up after `DURATION` (default: never)")
	return cmd
}

func (a *app) txnRetryCommand() *cobra.Command {
	var p patience
	cmd := a.command("retry ID", "Send a rejected transaction again, as a new one", func(ctx context.Context, c *client.Client, args []string) error {
		t, err := p.settle(ctx, c, func(ctx context.Context) (*canvass.Txn, error) { return c.Retry(ctx, args[0]) })
		return a.reportTxn(t, err, false)
	})
	p.flag(cmd)
	return cmd
}

func (a *app) syncCommand() *cobra.Command {
	wait := 30 * time.Second
	cmd := a.command("sync", "Wait until every member's earlier writes are decided here", func(ctx context.Context, c *client.Client, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, max(wait, leastWait))
		defer cancel()
		if err := c.Sync(ctx); err != nil {
			return err
		}
		return a.answer(map[string]bool{"synced": true}, "In sync: every member's earlier writes are decided here.")
	})
	cmd.Long = `Succeeds once every member's earlier writes are decided here, as you would want before a
day's report. Otherwise it names the members not heard from, with exit status 1.`
	waitFlag(cmd, &wait, "give up after `DURATION`")
	return cmd
}
