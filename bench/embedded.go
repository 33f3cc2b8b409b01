package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/bench"
)

const submitters = 1000

// embedded is a cluster whose nodes are in this process, linked over loopback.
type embedded struct {
	workload bench.Workload
	nodes    []*canvass.Node
	clusters []*canvass.Cluster
}

// embed opens a cluster, and calls do once it has formed and has the upserts' table.
func embed(ctx context.Context, s settings, members int, do func(*embedded) (figures, error)) (figures, error) {
	e := &embedded{workload: s.upsert()}
	defer e.close()
	if err := e.add(ctx, s.Dir, ""); err != nil {
		return nil, err
	}
	if _, err := e.clusters[0].Execute(ctx, canvass.SQL(e.workload.Create)); err != nil {
		return nil, err
	}
	invitation, err := e.clusters[0].Invite(ctx, canvass.InviteOptions{Uses: members - 1})
	for err == nil && len(e.nodes) < members {
		err = e.add(ctx, s.Dir, invitation.Token)
	}
	if err != nil {
		return nil, err
	}
	for _, c := range e.clusters {
		if err := eventually(ctx, patience, func() error { return formed(c.Status(), members) }); err != nil {
			return nil, err
		}
	}
	return do(e)
}

func (e *embedded) add(ctx context.Context, dir, token string) error {
	name := nodeName(len(e.nodes))
	node, err := canvass.Open(ctx, canvass.Config{
		Dir: filepath.Join(dir, name), Name: name, Join: token, Listen: anyPort, NoDiscovery: true,
	})
	if err != nil {
		return fmt.Errorf("opening %s: %w", name, err)
	}
	c, err := node.Cluster("")
	e.nodes, e.clusters = append(e.nodes, node), append(e.clusters, c)
	return err
}

func (e *embedded) close() {
	var all errgroup.Group
	for _, node := range e.nodes {
		all.Go(node.Close)
	}
	_ = all.Wait() // The data is about to be deleted.
}

// execute makes write n on one of the nodes.
func (e *embedded) execute(ctx context.Context, node int, n int64) error {
	_, err := e.clusters[node%len(e.clusters)].Execute(ctx, e.workload.Write(n))
	return err
}

func (e *embedded) clients(n int) (clients []bench.Writer) {
	for i := range n {
		clients = append(clients, func(ctx context.Context, n int64) error { return e.execute(ctx, i, n) })
	}
	return clients
}

// check waits until every node holds exactly so many writes.
func (e *embedded) check(ctx context.Context, writes int64) error {
	for i, c := range e.clusters {
		err := eventually(ctx, patience, func() error {
			tally, err := bench.TallyOf(c.Query(ctx, canvass.Local, e.workload.Tally))
			if err != nil {
				return err
			}
			return e.workload.Check(tally, bench.Count{Acked: writes})
		})
		if err != nil {
			return fmt.Errorf("checking %s: %w", nodeName(i), err)
		}
	}
	return nil
}

// sent is the bytes of UDP payload that all the nodes have sent.
func (e *embedded) sent() (total float64) {
	for _, node := range e.nodes {
		sent, _ := node.Traffic()
		total += float64(sent)
	}
	return total
}

// inParallel calls do with each number below count, from so many goroutines.
func inParallel(ctx context.Context, workers, count int, do func(ctx context.Context, n int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range workers {
		group.Go(func() error {
			for n := int(next.Add(1)) - 1; n < count; n = int(next.Add(1)) - 1 {
				if err := do(ctx, n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func libraryTrial(ctx context.Context, s settings, _ string) (figures, error) {
	return embed(ctx, s, trio, func(e *embedded) (figures, error) {
		var m meter
		var cpu time.Duration
		lap := func() { cpu = m.cpu(os.Getpid()) - cpu }
		load := bench.Load{Clients: e.clients(submitters), Warmup: s.warmup(), Duration: s.Duration, Opened: lap, Closed: lap}
		if s.CPUProfile != "" {
			profile, err := os.Create(s.CPUProfile)
			if err != nil {
				return nil, err
			}
			defer profile.Close()
			load.Opened = func() { m.note(os.Getpid(), pprof.StartCPUProfile(profile)); lap() }
			load.Closed = func() { lap(); pprof.StopCPUProfile() }
		}
		r, err := load.Run(ctx)
		if err != nil {
			return nil, err
		}
		if err := e.check(ctx, r.Acked); err != nil {
			return nil, err
		}
		got := loadFigures(r)
		got["process CPU µs/write"] = perWrite(cpu, r)
		got["process peak MiB"] = m.mebibytes(residentPeak, os.Getpid())
		return got, m.err
	})
}
