// Package election measures the light server's election: what each strategy of
// package bully costs in messages and in simulated time.
package election

import (
	"errors"
	"fmt"
	"time"

	"github.com/canvassdb/canvass/internal/bully"
)

const (
	// MaxNodes bounds a run, since classic sends about MaxNodes² messages.
	MaxNodes = 2000
	// Latency is the time that every message takes.
	Latency = 5 * time.Millisecond
)

// ErrOptions is wrapped by the error for options that describe no election.
var ErrOptions = errors.New("bad options")

// Options describes one election. Nodes are numbered from 1, and higher wins.
type Options struct {
	// Nodes is the number of members. The highest was the holder, and is dead.
	Nodes int `json:"nodes"`
	// Starter is the one node that finds the holder silent.
	Starter int `json:"starter"`
	// Dead is how many just below the holder are dead too. Nobody knows that yet.
	Dead     int            `json:"dead"`
	Strategy bully.Strategy `json:"strategy"`
	// Trace keeps every message in the result.
	Trace bool `json:"-"`
}

// Result is the cost of an election, from the silence until all the living know the winner.
type Result struct {
	Options
	Winner uint32 `json:"winner"`
	// Messages counts all but the announcements, those to dead nodes included.
	Messages      int `json:"messages"`
	Announcements int `json:"announcements"`
	// Timeouts counts the waits for an answer that never came, the first silence apart.
	Timeouts int     `json:"timeouts"`
	TimeMS   float64 `json:"time_ms"`
	Sent     []Sent  `json:"trace,omitempty"`
}

// Sent is one message of a trace.
type Sent struct {
	TimeMS float64 `json:"time_ms"`
	From   uint32  `json:"from"`
	To     uint32  `json:"to"`
	Kind   string  `json:"kind"`
	// Lost means that the receiver is dead.
	Lost bool `json:"lost,omitempty"`
}

// living is the number of live nodes, and so also the highest of them.
func (o Options) living() int { return o.Nodes - 1 - o.Dead }

func (o Options) check() error {
	switch {
	case o.Nodes < 2 || o.Nodes > MaxNodes:
		return fmt.Errorf("%w: --nodes is %d, and must be from 2 to %d", ErrOptions, o.Nodes, MaxNodes)
	case o.Dead < 0 || o.living() < 1:
		return fmt.Errorf("%w: --dead is %d, and must be from 0 to %d to leave one of %d nodes alive", ErrOptions, o.Dead, o.Nodes-2, o.Nodes)
	case o.Starter < 1 || o.Starter > o.living():
		return fmt.Errorf("%w: --starter is %d, and must be a live node, from 1 to %d", ErrOptions, o.Starter, o.living())
	}
	if _, err := bully.ParseStrategy(o.Strategy.String()); err != nil {
		return fmt.Errorf("%w: %w", ErrOptions, err)
	}
	return nil
}

// Run plays one election.
func Run(o Options) (Result, error) {
	if err := o.check(); err != nil {
		return Result{}, err
	}
	ranked := make([]uint32, o.Nodes)
	for i := range ranked {
		ranked[i] = uint32(o.Nodes - i)
	}
	r := Result{Options: o}
	net := &network{nodes: map[uint32]*node{}}
	for _, id := range ranked[1+o.Dead:] {
		e := bully.New(bully.Config{Self: id, Strategy: o.Strategy})
		e.SetMembers(0, ranked)
		e.Receive(0, ranked[0], bully.Message{Kind: bully.Announce})
		e.Drain()
		net.nodes[id] = &node{Election: e}
	}
	once := []time.Duration{Latency}
	net.route = func(from uint32, s bully.Send) []time.Duration {
		r.count(net.now, from, s)
		return once
	}

	starter := net.nodes[uint32(o.Starter)]
	starter.SetMembers(0, ranked[1:])
	net.flush(uint32(o.Starter))
	for len(net.queue) > 0 && (net.inFlight > 0 || starter.Holder() == 0) {
		net.step()
	}

	r.Winner, r.TimeMS = starter.Holder(), milliseconds(net.now)
	for _, id := range ranked[1+o.Dead:] {
		r.Timeouts += net.nodes[id].Timeouts()
		if holder := net.nodes[id].Holder(); holder != r.Winner || holder == 0 {
			return r, fmt.Errorf("the election ended with node %d following %d, and the starter %d", id, holder, r.Winner)
		}
	}
	return r, nil
}

func (r *Result) count(now time.Duration, from uint32, s bully.Send) {
	if s.Message.Kind == bully.Announce {
		r.Announcements++
	} else {
		r.Messages++
	}
	if r.Trace {
		r.Sent = append(r.Sent, Sent{milliseconds(now), from, s.To, s.Message.Kind.String(), int(s.To) > r.living()})
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
