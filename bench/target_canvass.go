package main

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/bench"
	"github.com/canvassdb/canvass/internal/client"
)

// oneRow is in the answer to a write that changed exactly one row.
const oneRow = `"rows_affected":1`

func (v *servers) startCanvass(ctx context.Context) error {
	var nodes []*client.Client
	var token string
	for i := range trio {
		if err := v.add(ctx, v.canvassCommand(ctx, i, token), ""); err != nil {
			return err
		}
		node, err := v.canvassClient(i)
		if err != nil {
			return err
		}
		nodes = append(nodes, node)
		if i == 0 {
			invitation, err := node.Invite(ctx, canvass.InviteOptions{Uses: trio - 1})
			if err != nil {
				return err
			}
			token = invitation.Token
		}
	}
	v.writer = func(node int) bench.Writer {
		return newLeanClient(v.urls[node], v.workload, `"state":"committed"`, oneRow).write
	}
	v.tally = func(ctx context.Context, node int) (bench.Tally, error) {
		return bench.TallyOf(nodes[node].Query(ctx, canvass.Local, v.workload.Tally))
	}
	return prepareCluster(ctx, nodes, v.workload)
}

func (v *servers) canvassCommand(ctx context.Context, node int, token string) *exec.Cmd {
	if v.roundTrip > 0 {
		return job{Node: &delayedNode{Dir: v.dir(node), Name: nodeName(node), Join: token, OneWay: v.roundTrip / 2}}.command(ctx)
	}
	args := []string{"serve", "--dir", v.dir(node), "--name", nodeName(node), "--http", anyPort, "--listen", anyPort, "--no-discovery"}
	if token != "" {
		args = append(args, "--join", token)
	}
	return command(ctx, v.settings.Canvass, args...)
}

func (v *servers) canvassClient(node int) (*client.Client, error) {
	c, err := client.New(v.urls[node], "", client.Options{})
	if err == nil {
		v.cleanup = append(v.cleanup, c.Close)
	}
	return c, err
}

// prepareCluster waits until all the nodes vote, and makes the workload's table.
func prepareCluster(ctx context.Context, nodes []*client.Client, w bench.Workload) error {
	for _, node := range nodes {
		err := eventually(ctx, patience, func() error {
			status, err := node.Status(ctx)
			if err != nil {
				return err
			}
			return formed(status, len(nodes))
		})
		if err != nil {
			return err
		}
	}
	_, err := nodes[0].Execute(ctx, canvass.SQL(w.Create))
	return err
}

// maxVoters is how many members the light server promotes.
const maxVoters = 5

// formed fails unless a node sees the whole of a cluster of an odd number of
// members, or of more than maxVoters. Three must be linked each with each.
func formed(s canvass.Status, members int) error {
	voters := min(members, maxVoters)
	if len(s.Members) != members || s.Voters != voters || s.VotersInReach != voters {
		return fmt.Errorf("%s sees %d of %d members, and %d of %d voters with %d in reach",
			s.Name, len(s.Members), members, s.Voters, voters, s.VotersInReach)
	}
	for _, m := range s.Members {
		if members == trio && len(m.Links) != trio-1 {
			return fmt.Errorf("%s sees %s linked only with %v", s.Name, m.Name, m.Links)
		}
	}
	return nil
}
