package sim

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sim/world"
)

// The setting of `sim hvu`: a Wi-Fi network, and flash storage.
const (
	wifiLatency   = 3 * time.Millisecond
	wifiJitter    = 2 * time.Millisecond
	wifiBandwidth = 50_000_000 / 8
	flashSync     = 2 * time.Millisecond
	updateBytes   = 100
	// spell is how long a node stays connected or not before chance decides again.
	spell = 100 * time.Millisecond
	// tourStop is how long two nodes stay linked on a tour.
	tourStop = 100 * time.Millisecond
	// giveUpAfter is when an update counts as failed.
	giveUpAfter = 6 * time.Hour
)

// contestOptions is one setting of the published HVU experiment.
type contestOptions struct {
	Nodes       int     `json:"nodes"`
	Agents      int     `json:"agents"`
	Items       int     `json:"items"`
	Disconnect  float64 `json:"disconnect"`
	Tour        bool    `json:"tour"`
	OnePerAgent bool    `json:"one_per_agent"`
}

// contest is one run of it.
type contest struct {
	contestOptions
	w       *world.World
	writes  []*world.Write
	waiting int
	// unapplied is, for each item, the updates made to it less those committed.
	unapplied []int
	// moves is, for each round, the nodes that its winner had reached.
	moves []int
	// rivals is the most agents seen to compete in one round.
	rivals int
}

func runContest(o contestOptions, seed uint64) (*contest, error) {
	w := world.New(world.Config{
		Seed: seed, Members: o.Nodes, Voters: o.Nodes, FixedVoters: true, OnePerAgent: o.OnePerAgent,
		Latency: wifiLatency, Jitter: wifiJitter, Bandwidth: wifiBandwidth, Sync: flashSync,
	})
	c := &contest{contestOptions: o, w: w, unapplied: make([]int, o.Items), waiting: o.Agents}
	w.OnRound = c.observe
	if o.Tour {
		c.tour()
	} else {
		// The links are open before the clock starts.
		w.Mesh(w.Nodes...)
		w.Run(time.Second)
		c.disconnect()
	}
	for range o.Agents {
		item, body := w.Rand.IntN(o.Items), make([]byte, updateBytes)
		binary.BigEndian.PutUint32(body, uint32(item))
		c.unapplied[item]++
		write := pick(w.Rand, w.Nodes...).Submit(lane.Draft{Body: body})
		write.Then = func() { c.waiting-- }
		c.writes = append(c.writes, write)
	}
	done := w.RunUntil(giveUpAfter, func() bool { return c.waiting == 0 })
	if done && slices.ContainsFunc(c.unapplied, func(n int) bool { return n != 0 }) {
		return nil, errors.New("an item did not get each of its updates once")
	}
	return c, w.Err()
}

func (c *contest) observe(round *replica.Round) {
	for _, e := range round.Entries {
		c.unapplied[binary.BigEndian.Uint32(e.Body)]--
	}
	c.moves = append(c.moves, len(round.Decision.Agent.Route))
	agents := []hvu.AgentID{hvu.AgentID(round.Decision.Agent.Id)}
	for _, n := range c.w.Nodes {
		if r := n.Replica(); r.Decided()+1 == round.Number {
			agents = append(agents, r.Open().Agents()...)
		}
	}
	for _, vote := range round.Decision.Votes {
		agents = append(agents, hvu.AgentID(vote.Agent))
	}
	slices.Sort(agents)
	c.rivals = max(c.rivals, len(slices.Compact(agents)))
}

// online draws the nodes that are connected for the next while.
func (c *contest) online() []*world.Node {
	return slices.DeleteFunc(slices.Clone(c.w.Nodes), func(*world.Node) bool { return c.w.Chance(c.Disconnect) })
}

// disconnect links all the nodes that are online, spell after spell.
func (c *contest) disconnect() {
	online := c.online()
	for _, n := range c.w.Nodes {
		if !slices.Contains(online, n) {
			n.Isolate(0)
		}
	}
	c.w.Mesh(online...)
	c.w.After(spell, c.disconnect)
}

// tour keeps one link open at a time, between two online nodes drawn at random.
func (c *contest) tour() {
	for _, n := range c.w.Nodes {
		n.Isolate(0)
	}
	if online := c.online(); len(online) > 1 {
		order := c.w.Rand.Perm(len(online))
		c.w.Connect(online[order[0]], online[order[1]])
	}
	c.w.After(tourStop, c.tour)
}
