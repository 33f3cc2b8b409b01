package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/bench"
	"github.com/canvassdb/canvass/internal/client"
)

func backlogTrial(ctx context.Context, s settings, _ string) (figures, error) {
	all, parent, small := figures{}, s.Dir, s.scaled(10_000, 1)
	for i, name := range []string{"small", "large"} {
		s.Dir = filepath.Join(parent, name)
		got, err := embed(ctx, s, trio, func(e *embedded) (figures, error) { return e.backlog(ctx, small*(1+9*i)) })
		if err != nil {
			return nil, err
		}
		maps.Copy(all, got.under(name+" "))
	}
	return all, nil
}

// backlog queues writes on a node that is cut off, and times them from its
// first link until every node has applied them.
func (e *embedded) backlog(ctx context.Context, count int) (figures, error) {
	away := e.clusters[0]
	await := func(what string, ok func() bool) error {
		waiting := errors.New("gave up waiting for " + what)
		return eventually(ctx, trialTime/2, func() error {
			if ok() {
				return nil
			}
			return waiting
		})
	}
	e.nodes[0].SetLinkFilter(func(string) bool { return false })
	if err := await("the cut", func() bool { return away.Stats().Links == 0 }); err != nil {
		return nil, err
	}
	began, cursor := time.Now(), away.Cursor()
	err := inParallel(ctx, submitters, count, func(ctx context.Context, n int) error {
		_, err := away.Queue(ctx, e.workload.Write(int64(n)))
		return err
	})
	if err != nil {
		return nil, err
	}
	got := figures{"queue ms": bench.Millis(time.Since(began))}
	if pending := away.Status().PendingOwn; pending < count {
		return nil, fmt.Errorf("only %d of %d writes are pending while cut off", pending, count)
	}

	sent := e.sent()
	e.nodes[0].SetLinkFilter(nil)
	// The other end is asked too, since the busy one may be slow to answer.
	if err := await("a link", func() bool { return e.clusters[1].Stats().Links+e.clusters[2].Stats().Links > 2 }); err != nil {
		return nil, err
	}
	began = time.Now()
	for _, c := range e.clusters {
		if err := await("the backlog", func() bool { return c.Cursor() >= cursor+uint64(count) }); err != nil {
			return nil, err
		}
	}
	if err := e.check(ctx, int64(count)); err != nil {
		return nil, err
	}
	got["commit ms"] = bench.Millis(time.Since(began))
	got["bytes/write/member"] = (e.sent() - sent) / float64(count*(trio-1))
	return got, nil
}

func membersTrial(ctx context.Context, s settings, _ string) (figures, error) {
	members, began := s.scaled(200, maxVoters+1), time.Now()
	return embed(ctx, s, members, func(e *embedded) (figures, error) {
		got := figures{"joining s": time.Since(began).Seconds()}
		began = time.Now()
		err := inParallel(ctx, members, members, func(ctx context.Context, n int) error { return e.execute(ctx, n, int64(n)) })
		if err == nil {
			err = e.check(ctx, int64(members))
		}
		if err != nil {
			return nil, err
		}
		got["a write from each ms"] = bench.Millis(time.Since(began))
		var m meter
		got["idle % of a core"] = m.idle(ctx, s, os.Getpid()) / float64(members)
		got["idle MiB"] = m.mebibytes(residentNow, os.Getpid()) / float64(members)
		return got, m.err
	})
}

// clustersTrial puts the same three nodes in every cluster, so that each has links to keep.
func clustersTrial(ctx context.Context, s settings, target string) (figures, error) {
	v := &servers{settings: s, workload: s.upsert()}
	return v.measure(ctx, target, func() (figures, error) {
		var nodes []*client.Client
		for i := range trio {
			node, err := v.canvassClient(i)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, node)
		}
		began := time.Now()
		// The nodes' first cluster makes the hundred.
		err := inParallel(ctx, 16, s.scaled(100, 2)-1, func(ctx context.Context, n int) error {
			return addCluster(ctx, nodes, fmt.Sprintf("c%d", n), v.workload)
		})
		if err != nil {
			return nil, err
		}
		got := figures{"joining and writing s": time.Since(began).Seconds()}
		if _, err := v.oneEach(ctx, s.warmup(), 0); err != nil {
			return nil, err
		}
		var m meter
		got["idle % of a core"] = m.idle(ctx, s, v.pids()...)
		got["idle MiB"] = m.mebibytes(residentNow, v.pids()...)
		return got, m.err
	})
}

// addCluster makes a cluster of all the nodes, and checks a write from each.
func addCluster(ctx context.Context, nodes []*client.Client, name string, w bench.Workload) error {
	if _, err := nodes[0].Create(ctx, name); err != nil {
		return err
	}
	members := []*client.Client{nodes[0].Cluster(name)}
	invitation, err := members[0].Invite(ctx, canvass.InviteOptions{Uses: len(nodes) - 1})
	if err != nil {
		return err
	}
	for _, node := range nodes[1:] {
		if _, err := node.Join(ctx, invitation.Token); err != nil {
			return err
		}
		members = append(members, node.Cluster(name))
	}
	if err := prepareCluster(ctx, members, w); err != nil {
		return err
	}
	for n, m := range members {
		if _, err := m.Execute(ctx, w.Write(int64(n))); err != nil {
			return err
		}
	}
	for _, m := range members {
		tally, err := bench.TallyOf(m.Query(ctx, canvass.Linearizable, w.Tally))
		if err == nil {
			err = w.Check(tally, bench.Count{Acked: int64(len(members))})
		}
		if err != nil {
			return fmt.Errorf("checking %s: %w", name, err)
		}
	}
	return nil
}

// wireTrial counts every byte sent, votes and QUIC's own included.
func wireTrial(ctx context.Context, s settings, _ string) (figures, error) {
	return embed(ctx, s, trio, func(e *embedded) (figures, error) {
		sent := e.sent()
		r, err := bench.Load{Clients: e.clients(submitters), Duration: s.Duration}.Run(ctx)
		if err == nil {
			err = errors.Join(e.check(ctx, r.Acked), sleep(ctx, s.warmup()))
		}
		if err != nil {
			return nil, err
		}
		const keyBytes, links = 8, trio * (trio - 1) / 2
		got := figures{
			"bytes/write/member": (e.sent() - sent) / float64(r.Acked*(trio-1)),
			"transaction bytes":  float64(len(e.workload.SQL) + keyBytes + e.workload.Size),
			"argument bytes":     float64(keyBytes + e.workload.Size),
		}
		sent, began := e.sent(), time.Now()
		err = sleep(ctx, 3*s.Duration)
		got["idle link bytes/s"] = (e.sent() - sent) / links / time.Since(began).Seconds()
		return got, err
	})
}
