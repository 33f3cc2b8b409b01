package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
)

func (a *app) memberCommand() *cobra.Command {
	changes := []*cobra.Command{
		a.changeCommand("remove NAME", "Take a member off the roster, as when its device is lost", "%s is removed.", (*client.Client).Remove),
		a.changeCommand("promote NAME", "Make a member a voter", "%s is a voter.", (*client.Client).Promote),
		a.changeCommand("demote NAME", "Take a member's vote away", "%s is not a voter.", (*client.Client).Demote),
	}
	for _, cmd := range changes {
		cmd.ValidArgsFunction = a.completeFrom(memberNames)
	}
	return group("member", "List and change a cluster's members",
		`The light server chooses up to five voters by itself. A promotion or demotion by hand
stands. Each change is a transaction, so on a node that is cut off it stays pending.`,
		append(changes, a.command("list", "List the members", promptly(a.listMembers)))...)
}

func (a *app) listMembers(ctx context.Context, c *client.Client, _ []string) error {
	members, err := c.Members(ctx)
	if err != nil {
		return err
	}
	return printList(a, "members", members, "NAME,NUMBER,VOTER,ROLE,RANK,LAST CONTACT,ADDRESSES", func(m canvass.Member) []string {
		return []string{m.Name, strconv.Itoa(m.Number), yesNo(m.Voter), string(m.Role), strconv.Itoa(m.Rank), contact(m, time.Now()), strings.Join(m.Addrs, " ")}
	})
}

func memberNames(ctx context.Context, c *client.Client) (names []string) {
	members, _ := c.Members(ctx) // Completion has nowhere to report a failure.
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}
