package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/canvassdb/canvass/internal/bench"
)

// trio is the number of nodes that the targets are compared on.
const trio = 3

// servers is the running processes of one target, holding one workload's data.
type servers struct {
	settings settings
	workload bench.Workload
	// roundTrip is the delay added between nodes.
	roundTrip time.Duration

	nodes []*process
	urls  []string
	// writer makes a client of one node.
	writer func(node int) bench.Writer
	// tally reads one node's own copy. It is nil for the empty handler.
	tally func(ctx context.Context, node int) (bench.Tally, error)
	// leader is nil for a target that has none.
	leader func(ctx context.Context) (int, error)
	// giveUp, if set, is how long etcd's clients wait for a write.
	giveUp time.Duration

	written bench.Count
	cleanup []func() error
}

// measure starts a target, calls do, checks that every node left alive holds
// exactly what was written, and stops them.
func (v *servers) measure(ctx context.Context, target string, do func() (figures, error)) (figures, error) {
	defer v.stop()
	start := map[string]func(context.Context) error{
		"canvass": v.startCanvass, "etcd": v.startEtcd, "rqlite": v.startRqlite, "empty": v.startEmpty,
	}[target]
	if err := start(ctx); err != nil {
		return nil, v.explain(err)
	}
	got, err := do()
	if err == nil && v.tally != nil {
		err = v.check(ctx)
	}
	return got, v.explain(err)
}

func (v *servers) check(ctx context.Context) error {
	for _, node := range v.living() {
		// A node outside the majority may apply a moment after the acknowledgement.
		err := eventually(ctx, patience, func() error {
			tally, err := v.tally(ctx, node)
			if err != nil {
				return err
			}
			return v.workload.Check(tally, v.written)
		})
		if err != nil {
			return fmt.Errorf("checking %s: %w", nodeName(node), err)
		}
	}
	return nil
}

// explain adds the servers' logs to an error, since their folder is about to go.
func (v *servers) explain(err error) error {
	for i, p := range v.nodes {
		if err != nil && p != nil {
			err = errors.Join(err, fmt.Errorf("log of %s:\n%s", nodeName(i), p.lastWords()))
		}
	}
	return err
}

func nodeName(node int) string { return fmt.Sprintf("n%d", node+1) }

func (v *servers) dir(node int) string { return filepath.Join(v.settings.Dir, nodeName(node)) }

// add starts the next node. An empty url is learned from what the node prints.
func (v *servers) add(ctx context.Context, cmd *exec.Cmd, url string) error {
	if err := os.MkdirAll(v.settings.Dir, 0o700); err != nil {
		return err
	}
	p, err := startProcess(cmd, v.dir(len(v.nodes))+".log")
	if err != nil {
		return err
	}
	if url == "" {
		url, err = p.awaitURL(ctx)
	}
	v.nodes, v.urls = append(v.nodes, p), append(v.urls, url)
	return err
}

// kill is kill -9. A node that dies any other way stays listed, and fails the check.
func (v *servers) kill(node int) {
	v.nodes[node].end(syscall.SIGKILL)
	v.nodes[node] = nil
}

func (v *servers) stop() {
	for _, f := range v.cleanup {
		_ = f() // They only close clients and listeners.
	}
	for _, node := range v.living() {
		v.kill(node)
	}
}

func (v *servers) living() (nodes []int) {
	for i, p := range v.nodes {
		if p != nil {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

func (v *servers) pids() (pids []int) {
	for _, node := range v.living() {
		pids = append(pids, v.nodes[node].pid())
	}
	return pids
}

// clients deals n clients to some nodes in turn.
func (v *servers) clients(n int, nodes ...int) (clients []bench.Writer) {
	for i := range n {
		clients = append(clients, v.writer(nodes[i%len(nodes)]))
	}
	return clients
}

// run runs a load, and notes its writes for the check.
func (v *servers) run(ctx context.Context, load bench.Load) (*bench.Result, error) {
	load.First = v.written.Tried()
	r, err := load.Run(ctx)
	if err == nil {
		v.written.Add(r.Count)
	}
	return r, err
}

// fullLoad runs fullClients over the living nodes.
func (v *servers) fullLoad(ctx context.Context) (figures, error) {
	var m meter
	var own, theirs time.Duration
	lap := func() { own, theirs = m.cpu(os.Getpid())-own, m.cpu(v.pids()...)-theirs }
	r, err := v.run(ctx, bench.Load{
		Clients: v.clients(fullClients, v.living()...),
		Warmup:  v.settings.warmup(), Duration: v.settings.Duration, Opened: lap, Closed: lap,
	})
	if err != nil {
		return nil, err
	}
	got := loadFigures(r)
	got["generator CPU µs/write"] = perWrite(own, r)
	got["server CPU µs/write"] = perWrite(theirs, r)
	got["peak MiB"] = m.mebibytes(residentPeak, v.pids()...)
	return got, m.err
}

func loadFigures(r *bench.Result) figures {
	return figures{"writes/s": r.Rate(), "p50 ms": r.Millis(0.5), "p99 ms": r.Millis(0.99), "max ms": r.Millis(1)}
}

func perWrite(cpu time.Duration, r *bench.Result) float64 {
	return float64(cpu.Microseconds()) / float64(r.InWindow)
}

func (v *servers) startEmpty(ctx context.Context) error {
	v.writer = func(int) bench.Writer { return newLeanClient(v.urls[0], v.workload).write }
	return v.add(ctx, job{}.command(ctx), "")
}
