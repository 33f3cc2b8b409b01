package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
)

func (a *app) clusterCommand() *cobra.Command {
	var nearby bool
	list := a.command("list", "List this node's clusters, or those nearby", promptly(func(ctx context.Context, c *client.Client, _ []string) error {
		if nearby {
			return a.listNearby(ctx, c)
		}
		return a.listClusters(ctx, c)
	}))
	list.Flags().BoolVar(&nearby, "nearby", false, "list the clusters announced on the local network")
	leave := a.command("leave NAME", "Take this node off a cluster's roster, and set its copy aside", promptly(a.leaveCluster))
	leave.ValidArgsFunction = a.completeFrom(clusterNames)
	return group("cluster", "List, create and leave clusters",
		`A node may be in many clusters, each with its own database and members. Other commands
reach the node's first, or the one named by --cluster.`,
		list, leave, a.command("create NAME", "Found a cluster with this node as its only member", promptly(a.createCluster)))
}

func (a *app) listClusters(ctx context.Context, c *client.Client) error {
	clusters, err := c.Clusters(ctx)
	if err != nil {
		return err
	}
	return printList(a, "clusters", clusters, "NAME,MEMBERS,VOTERS IN REACH,ROUND,PENDING,LIGHT SERVER", func(s canvass.Status) []string {
		reach := fmt.Sprintf("%d of %d", s.VotersInReach, s.Voters)
		if s.Fault != "" {
			reach += " (stopped)"
		} else if !s.Majority {
			reach += " (cut off)"
		}
		return []string{s.Cluster, strconv.Itoa(len(s.Members)), reach, strconv.FormatUint(s.Round, 10), strconv.Itoa(s.Pending), s.LightServer}
	})
}

func (a *app) listNearby(ctx context.Context, c *client.Client) error {
	nearby, err := c.Nearby(ctx)
	if err != nil {
		return err
	}
	return printList(a, "nearby", nearby, "NAME,MEMBERS,LIGHT SERVER,JOINED,ADDRESSES", func(n canvass.NearbyCluster) []string {
		return []string{n.Name, strconv.Itoa(n.Members), n.LightServer, yesNo(n.Joined), strings.Join(n.Addrs, " ")}
	})
}

func (a *app) createCluster(ctx context.Context, c *client.Client, args []string) error {
	s, err := c.Create(ctx, args[0])
	if err != nil {
		return err
	}
	created := remote{url: a.remote.url, cluster: s.Cluster}
	return a.answer(s, "Created %s. To add a device: %s", s.Cluster, created.command("invite"))
}

func (a *app) leaveCluster(ctx context.Context, c *client.Client, args []string) error {
	left, err := c.Leave(ctx, args[0])
	if err != nil {
		return err
	}
	if left.Pending > 0 {
		return a.answer(left, "Left %s. This node's copy is set aside in %s, with %s of its own that it will NOT resubmit.",
			args[0], left.Dir, text.Count(left.Pending, "pending transaction"))
	}
	return a.answer(left, "Left %s. This node's copy is set aside in %s.", args[0], left.Dir)
}

func clusterNames(ctx context.Context, c *client.Client) (names []string) {
	clusters, _ := c.Clusters(ctx) // Completion has nowhere to report a failure.
	for _, s := range clusters {
		names = append(names, s.Cluster)
	}
	return names
}
