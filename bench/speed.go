package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/bench"
)

const (
	fullClients = 128
	// farApart is the round trip between nodes in the delay case.
	farApart = 50 * time.Millisecond
	// etcdGiveUp is how soon a client of etcd moves on in the kill case. A put
	// passed to a dead leader would otherwise hang for seconds after the election.
	etcdGiveUp = 50 * time.Millisecond
)

func upsertTrial(ctx context.Context, s settings, target string) (figures, error) {
	v := &servers{settings: s, workload: s.upsert()}
	return v.measure(ctx, target, func() (figures, error) { return v.fullLoad(ctx) })
}

func counterTrial(ctx context.Context, s settings, target string) (figures, error) {
	v := &servers{settings: s, workload: bench.Counter()}
	return v.measure(ctx, target, func() (figures, error) { return v.fullLoad(ctx) })
}

// degradedTrial loads the two nodes left after a kill. etcd keeps its leader.
func degradedTrial(ctx context.Context, s settings, target string) (figures, error) {
	v := &servers{settings: s, workload: s.upsert()}
	return v.measure(ctx, target, func() (figures, error) {
		order, err := v.leaderFirst(ctx)
		if err != nil {
			return nil, err
		}
		v.kill(order[trio-1])
		return v.fullLoad(ctx)
	})
}

// leaderFirst lists the nodes, starting with the leader if there is one.
func (v *servers) leaderFirst(ctx context.Context) (_ []int, err error) {
	first := 0
	if v.leader != nil {
		first, err = v.leader(ctx)
	}
	return []int{first, (first + 1) % trio, (first + 2) % trio}, err
}

func memoryTrial(ctx context.Context, s settings, target string) (figures, error) {
	v := &servers{settings: s, workload: s.upsert()}
	return v.measure(ctx, target, func() (figures, error) {
		err := sleep(ctx, s.Duration/2)
		if err != nil {
			return nil, err
		}
		var m meter
		return figures{"idle MiB": m.mebibytes(residentNow, v.pids()...)}, m.err
	})
}

func latencyTrial(ctx context.Context, s settings, target string) (figures, error) {
	v := &servers{settings: s, workload: s.upsert()}
	return v.measure(ctx, target, func() (figures, error) { return v.eachAlone(ctx) })
}

// eachAlone puts one client on each node in turn.
func (v *servers) eachAlone(ctx context.Context) (figures, error) {
	var medians []float64
	for node := range trio {
		r, err := v.oneEach(ctx, v.settings.Duration/trio, node)
		if err != nil {
			return nil, err
		}
		medians = append(medians, r.Millis(0.5))
	}
	return figures{
		"fastest node p50 ms": slices.Min(medians),
		"middle node p50 ms":  bench.Median(medians),
		"slowest node p50 ms": slices.Max(medians),
	}, nil
}

// oneEach runs one client on each of some nodes at once.
func (v *servers) oneEach(ctx context.Context, d time.Duration, nodes ...int) (*bench.Result, error) {
	d = max(d, 8*v.roundTrip)
	r, err := v.run(ctx, bench.Load{Clients: v.clients(len(nodes), nodes...), Warmup: d / 4, Duration: d})
	if err != nil {
		return nil, err
	}
	return r, checkDelay(r, v.roundTrip)
}

// checkDelay proves the delay: no write reaches a majority in less than a round trip.
func checkDelay(r *bench.Result, roundTrip time.Duration) error {
	if least := r.Latencies[0]; least < roundTrip {
		return fmt.Errorf("a write took %v, under the round trip of %v: the delay is not in force, or no majority had the write", least, roundTrip)
	}
	return nil
}

func delayTrial(ctx context.Context, s settings, target string) (figures, error) {
	v := &servers{settings: s, workload: s.upsert(), roundTrip: farApart}
	return v.measure(ctx, target, func() (figures, error) {
		got, err := v.eachAlone(ctx)
		if err != nil {
			return nil, err
		}
		r, err := v.oneEach(ctx, s.Duration, v.living()...)
		if err != nil {
			return nil, err
		}
		got["all writing p50 ms"], got["all writing p99 ms"] = r.Millis(0.5), r.Millis(0.99)
		got["all writing longest wait ms"] = bench.Millis(slices.Max(r.Pauses))
		return got, nil
	})
}

// killTrial kills each node in turn, in a new cluster each time.
func killTrial(ctx context.Context, s settings, target string) (figures, error) {
	all := figures{}
	for turn := range trio {
		v := &servers{settings: s, workload: s.upsert(), giveUp: etcdGiveUp}
		v.settings.Dir = fmt.Sprintf("%s/%d", s.Dir, turn)
		got, err := v.measure(ctx, target, func() (figures, error) { return v.killDuringWrites(ctx, turn) })
		if err != nil {
			return nil, err
		}
		all[fmt.Sprintf("kill %d pause ms", turn+1)] = got["pause ms"]
		all["longest pause ms"] = max(all["longest pause ms"], got["pause ms"])
	}
	return all, nil
}

// killDuringWrites has a client on every node, so that the victim dies with work in hand.
func (v *servers) killDuringWrites(ctx context.Context, turn int) (figures, error) {
	order, err := v.leaderFirst(ctx)
	if err != nil {
		return nil, err
	}
	victim, window := order[turn], v.settings.Duration
	if v.leader != nil && turn == 0 {
		window = max(window, 4*time.Second) // Room for two elections.
	}
	r, err := v.run(ctx, bench.Load{
		Clients: v.clients(trio, v.living()...), Persist: true,
		Warmup: v.settings.warmup() / 2, Duration: window, Opened: func() { v.kill(victim) },
	})
	if err != nil {
		return nil, err
	}
	pause := slices.Max(slices.Delete(r.Pauses, victim, victim+1))
	if pause > window*9/10 {
		return nil, fmt.Errorf("writes had not resumed %v after killing %s; try a longer -duration", pause, nodeName(victim))
	}
	return figures{"pause ms": bench.Millis(pause)}, nil
}
