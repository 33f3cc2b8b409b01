package canvass

import (
	"context"
	"encoding/hex"
	"slices"
	"sync"
	"time"

	"github.com/canvassdb/canvass/internal/discovery"
	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/overlay"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

const (
	// maxAddrs bounds the addresses that a node advertises, and that are kept for one.
	maxAddrs = 8
	// maxFound bounds the nodes remembered from discovery, which anyone can forge.
	maxFound = 4096
	// turnEvery is how often the finder looks again unprompted, and rest how long
	// it lets changes gather.
	turnEvery = 2 * time.Second
	rest      = 20 * time.Millisecond
	// idleTurns is how many turns a link that no cluster uses is left open for.
	idleTurns = 15
)

// finder decides whom the node keeps links with, and where to dial them.
type finder struct {
	node   *Node
	wanted chan struct{}
	lan    *discovery.Service // nil without discovery

	mu sync.Mutex
	// found is what discovery heard; book is where members were last known to be.
	found map[mesh.Key][]string
	book  map[string][]string

	// These belong to the finder's goroutine.
	turn     int
	saved    map[string][]string
	lastUsed map[*mesh.Link]int
}

func newFinder(n *Node) *finder {
	book := n.folder.Addresses()
	return &finder{node: n, wanted: make(chan struct{}, 1), found: map[mesh.Key][]string{}, book: book, saved: book}
}

func (f *finder) wake() {
	select {
	case f.wanted <- struct{}{}:
	default:
	}
}

func (f *finder) start() error {
	n := f.node
	if !n.cfg.NoDiscovery && !n.mesh.Loopback() {
		cfg := discovery.Config{
			Key: mesh.Key(n.publicKey()), Name: n.Name(), Port: int(n.mesh.Addr().Port()), Found: f.hear, Logger: n.log,
		}
		if addr := n.mesh.Addr().Addr(); !addr.IsUnspecified() {
			cfg.Addr = addr
		}
		var err error
		if f.lan, err = discovery.Start(cfg); err != nil {
			return err
		}
	}
	n.running.Go(f.run)
	for name, addr := range n.cfg.Peers {
		n.running.Go(func() { f.seekPeer(name, addr) })
	}
	return nil
}

func (f *finder) close() error {
	if f.lan == nil {
		return nil
	}
	return f.lan.Close()
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

func (f *finder) run() {
	ticker := time.NewTicker(turnEvery)
	defer ticker.Stop()
	defer f.save()
	for sleep(f.node.ctx, rest) {
		select {
		case <-f.node.ctx.Done():
			return
		case <-f.wanted:
		case <-ticker.C:
			f.turn++
			f.save()
		}
		f.plan()
	}
}

// survey lists a cluster's other members, and whether this node is its light server.
func (c *Cluster) survey(addrs []string) (others []whereabouts, members []overlay.Member, light bool) {
	c.driver.Inspect(func(r *replica.Replica) {
		r.SetAddrs(addrs)
		if r.Halted().GetCause() == pb.Halt_FORKED {
			return
		}
		light = r.LightServer() == r.Self()
		for _, m := range r.Roster().Members() {
			reachable := r.InReach(m.Number)
			members = append(members, overlay.Member{Number: m.Number, Voter: m.Voter, Linked: r.Linked(m.Number), Reachable: reachable})
			if m.Number != r.Self() {
				others = append(others, whereabouts{m, reachable, r.Presence(m.Number).Addrs})
			}
		}
	})
	return others, members, light
}

// plan tells the mesh whom to keep, and discovery what to say.
func (f *finder) plan() {
	n := f.node
	addrs, open := n.addrs(), n.mesh.Links()
	keep, book := map[mesh.Key][]string{}, map[string][]string{}
	var announce []discovery.Cluster
	missing := false
	for _, c := range n.Clusters() {
		others, members, light := c.survey(addrs)
		chosen := overlay.Choose(c.entry.Number, members, f.turn)
		c.sessions.mu.Lock()
		chosen = slices.DeleteFunc(chosen, func(m uint32) bool { return c.sessions.dismissed[m] })
		c.sessions.chosen = chosen
		c.sessions.mu.Unlock()
		c.review(open)
		for _, w := range others {
			where := f.locate(w)
			book[hex.EncodeToString(w.Key)] = where
			missing = missing || !w.reachable
			if slices.Contains(chosen, w.Number) {
				keep[mesh.Key(w.Key)] = where
			}
		}
		if light {
			announce = append(announce, discovery.Cluster{ID: [16]byte(c.entry.ID), Name: c.Name(), Members: len(members)})
		}
	}
	f.mu.Lock()
	f.book = book
	f.mu.Unlock()
	n.mesh.Keep(keep)
	f.closeSpare(open, keep)
	if f.lan != nil {
		f.lan.Announce(announce)
		f.lan.Seek(missing)
	}
}

// closeSpare closes the links that this node dialled and no longer chooses, and
// any that no cluster has used for a while.
func (f *finder) closeSpare(open []*mesh.Link, keep map[mesh.Key][]string) {
	lastUsed := make(map[*mesh.Link]int, len(open))
	for _, link := range open {
		key := link.Key()
		_, kept := keep[key]
		used, spare, member := false, link.Dialled() && !kept, false
		for _, c := range f.node.Clusters() {
			if s := c.sessions.on(link); s != nil {
				now := c.roster()
				used = true
				spare = spare && now.Member(s.member) != nil && len(now.Members()) > overlay.FullMesh
			} else if m := c.roster().ByKey(key[:]); m != nil && !m.Removed && !kept {
				member = member || len(c.sessions.all()) >= overlay.MaxLinks
			}
		}
		last, seen := f.lastUsed[link]
		if used && !spare || !seen || f.node.busy(link) {
			last = f.turn
		}
		lastUsed[link] = last
		switch idle := f.turn - last; {
		case used && spare && idle >= 2, !used && member && idle >= 1:
			link.Close("this node has links enough")
		case !used && idle >= idleTurns:
			link.Close("the two nodes share no cluster")
		}
	}
	f.lastUsed = lastUsed
}
