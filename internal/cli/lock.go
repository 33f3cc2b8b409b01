package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func (a *app) lockCommand() *cobra.Command {
	return group("lock", "Take and release named locks",
		`A request gets all its items or none, and no request passes a higher one that waits for
the same items. Pass the token to canvass sql --lock, and a write is rejected if the
lock was lost first.`,
		a.acquireCommand(),
		a.changeCommand("renew TOKEN", "Restart a lock's time to live", "Lock %s is renewed.", withToken((*client.Client).Renew)),
		a.changeCommand("release TOKEN", "Release a lock", "Lock %s is released.", withToken((*client.Client).Release)),
		a.command("list", "List the locks that are held or waited for", promptly(a.listLocks)),
	)
}

func withToken(call func(*client.Client, context.Context, uint64) error) func(*client.Client, context.Context, string) (*canvass.Txn, error) {
	return func(c *client.Client, ctx context.Context, arg string) (*canvass.Txn, error) {
		token, err := parseToken(arg)
		if err != nil {
			return nil, usage("%v, not %.20q", err, arg)
		}
		return nil, call(c, ctx, token)
	}
}

func (a *app) acquireCommand() *cobra.Command {
	r := canvass.LockRequest{TTL: canvass.DefaultLockTTL}
	var wait time.Duration
	cmd := a.command("acquire ITEM...", "Wait for a lock on some items, and print its token", func(ctx context.Context, c *client.Client, items []string) error {
		ctx, cancel := within(ctx, wait)
		defer cancel()
		r.Items = items
		l, err := c.Acquire(ctx, r)
		if errors.Is(err, context.DeadlineExceeded) {
			return wire.Errorf(err, "the lock was not granted in time, and the request is withdrawn; %s shows who holds it", a.remote.command("lock list"))
		}
		if err != nil {
			return err
		}
		return a.answer(wire.LockOf(*l), "%d", l.Token)
	})
	cmd.Example = `  token=$(canvass lock acquire tug-1 gate-4 --priority 7 --ttl 2m)
  canvass sql --lock "$token" "UPDATE tugs SET gate = 4 WHERE id = 1"
  canvass lock release "$token"`
	priorityFlag(cmd, &r.Priority)
	checkedFlag(cmd, &r.TTL, "ttl", parseLifetime, "lose the lock after `DURATION`, unless it is renewed")
	checkedFlag(cmd, &wait, "wait", parseLifetime, "give up after `DURATION` (default: a day)")
	cmd.Flags().StringVar(&r.Owner, "owner", "", "the holder's `NAME`, who must release before asking again")
	return cmd
}

func (a *app) listLocks(ctx context.Context, c *client.Client, _ []string) error {
	locks, err := c.Locks(ctx)
	if err != nil {
		return err
	}
	var listed []wire.Lock
	for _, l := range locks {
		listed = append(listed, wire.LockOf(l))
	}
	return printList(a, "locks", listed, "TOKEN,ITEMS,PRIORITY,TTL,MEMBER,OWNER", func(l wire.Lock) []string {
		token := "waiting"
		if l.Token != 0 {
			token = strconv.FormatUint(l.Token, 10)
		}
		return []string{token, strings.Join(l.Items, ", "), strconv.Itoa(l.Priority), l.TTL.String(), l.Member, l.Owner}
	})
}
