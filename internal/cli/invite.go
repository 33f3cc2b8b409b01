package cli

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/skip2/go-qrcode"
	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
)

func (a *app) inviteCommand() *cobra.Command {
	o := canvass.InviteOptions{Uses: 1, TTL: canvass.DefaultInvitationTTL, Role: canvass.Admin}
	var (
		qr  bool
		cmd *cobra.Command
	)
	cmd = a.command("invite", "Make an invitation for another device", promptly(func(ctx context.Context, c *client.Client, _ []string) error {
		inv, err := c.Invite(ctx, o)
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("qr") {
			qr = isTerminal(a.err) && isTerminal(a.out) && !a.json
		}
		if qr {
			a.drawQR(inv.Token)
		}
		if err := a.answer(inv, "%s", inv.Token); err != nil {
			return err
		}
		if qr || isTerminal(a.err) {
			a.note("")
			a.note("This admits %s as %s, within %s. Keep it secret. On the new device, run:",
				text.Count(inv.Uses, "device"), inv.Role, text.Span(time.Until(inv.Expires)))
			a.note("  canvass serve --name NAME --join INVITATION")
		}
		return nil
	}))
	cmd.Long = `Prints one line, the invitation. Give it to canvass serve --join on a new device, or to
canvass join on one that already runs a node. Making one needs a majority in reach.

An admin may do anything, a writer cannot change the schema or the roster, and a reader
only reads and carries.`
	cmd.Args = subcommandsOnly
	checkedFlag(cmd, &o.Uses, "uses", between(1, math.MaxInt32), "admit up to `N` devices")
	checkedFlag(cmd, &o.TTL, "ttl", parseLifetime, "expire after `DURATION`")
	choiceFlag(cmd, &o.Role, "role", "the `ROLE` of those who join", "admin", "writer", "reader")
	cmd.Flags().BoolVar(&o.NoVote, "no-vote", false, "keep those who join from becoming voters, unless promoted by hand")
	cmd.Flags().BoolVar(&qr, "qr", false, "draw a QR code on standard error (default: on a terminal)")
	cmd.AddCommand(
		a.command("list", "List the invitations that can still be used", promptly(a.listInvitations)),
		a.changeCommand("revoke ID", "Withdraw an invitation, by its ID or its whole line", "The invitation is revoked.", (*client.Client).Revoke),
	)
	return cmd
}

func (a *app) drawQR(token string) {
	code, err := qrcode.New(token, qrcode.Low)
	if err != nil {
		a.note("No QR code: %v", err)
		return
	}
	for line := range strings.Lines(code.ToSmallString(false)) {
		if line = strings.TrimSuffix(line, "\n"); isTerminal(a.err) {
			// Scanners need dark on light, whatever the terminal's own colours.
			line = "\x1b[97;40m" + line + "\x1b[0m"
		}
		fmt.Fprintln(a.err, line)
	}
}

func (a *app) listInvitations(ctx context.Context, c *client.Client, _ []string) error {
	invitations, err := c.Invitations(ctx)
	if err != nil {
		return err
	}
	return printList(a, "invitations", invitations, "ID,USES LEFT,EXPIRES IN,ROLE,MAY VOTE,BY", func(inv canvass.Invitation) []string {
		return []string{inv.ID, strconv.Itoa(inv.Uses - inv.Used), text.Span(time.Until(inv.Expires)), string(inv.Role), yesNo(!inv.NoVote), inv.By}
	})
}

func (a *app) joinCommand() *cobra.Command {
	var wait time.Duration
	cmd := a.command("join INVITATION", "Join a running node to one more cluster", func(ctx context.Context, c *client.Client, args []string) error {
		invitation, err := parseInvitation(args[0])
		if err != nil {
			return usage("INVITATION is empty")
		}
		ctx, cancel := within(ctx, wait)
		defer cancel()
		stop := every(10*time.Second, func(time.Duration) { a.note("Waiting for a member to admit this node and send the data...") })
		s, err := c.Join(ctx, invitation)
		if stop(); err != nil {
			return err
		}
		return a.answer(s, "Joined %s, which has %s. Reach it with --cluster %s.", s.Cluster, text.Count(len(s.Members), "member"), shellWord(s.Cluster))
	})
	cmd.Long = "Joins a running node to one more cluster. To start a new device, use canvass serve --join."
	waitFlag(cmd, &wait, "give up after `DURATION` (default: after 30s without progress)")
	return cmd
}
