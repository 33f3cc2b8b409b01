package canvass

import (
	"bytes"
	"context"
	"encoding/hex"
	"maps"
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

func (f *finder) hear(p discovery.Peer) {
	f.mu.Lock()
	changed := !slices.Equal(f.found[p.Key], p.Addrs)
	if len(f.found) >= maxFound {
		clear(f.found)
	}
	f.found[p.Key] = p.Addrs
	f.mu.Unlock()
	if changed {
		f.wake()
	}
	f.node.mesh.Redial(p.Key)
}

// seekPeer dials a configured peer for as long as no roster has its name. It
// may have been admitted while this node was away, and will then prove that.
func (f *finder) seekPeer(name, addr string) {
	n := f.node
	for {
		known := slices.ContainsFunc(n.Clusters(), func(c *Cluster) bool { return c.roster().ByName(name) != nil })
		dialled := slices.ContainsFunc(n.mesh.Links(), func(l *mesh.Link) bool { return l.Remote() == addr })
		if !known && !dialled && len(n.Clusters()) > 0 {
			_, _ = n.mesh.Connect(n.ctx, mesh.Key{}, []string{addr})
		}
		if !sleep(n.ctx, turnEvery) {
			return
		}
	}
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

// addrs is where other nodes can dial this one.
func (n *Node) addrs() []string { return mergeAddrs(n.cfg.Advertise, n.mesh.Addrs()) }

// mergeAddrs joins lists of addresses, the likeliest first, without repeats.
func mergeAddrs(lists ...[]string) (addrs []string) {
	for _, addr := range slices.Concat(lists...) {
		if addr != "" && len(addrs) < maxAddrs && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// whereabouts is a member, and what its cluster knows of where it is.
type whereabouts struct {
	*pb.Member
	reachable  bool
	advertised []string
}

// locate returns the addresses at which to dial a member.
func (f *finder) locate(w whereabouts) []string {
	var seen []string
	if link := f.node.mesh.Link(mesh.Key(w.Key)); link != nil {
		seen = []string{link.Remote()}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.book[hex.EncodeToString(w.Key)]
	if w.reachable {
		known = nil
	}
	return mergeAddrs([]string{f.node.cfg.Peers[w.Name]}, seen, f.found[mesh.Key(w.Key)], w.advertised, known, w.Addrs)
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

func (f *finder) save() {
	f.mu.Lock()
	book := f.book
	f.mu.Unlock()
	if len(book) > 0 && !maps.EqualFunc(book, f.saved, slices.Equal) && f.node.folder.SaveAddresses(book) == nil {
		f.saved = book
	}
}

// SetLinkFilter closes and refuses links with the members, by name, that allow
// denies, as if they were out of range. Call it again whenever allow would
// answer differently. Nil allows all.
func (n *Node) SetLinkFilter(allow func(member string) bool) {
	if allow == nil {
		n.mesh.SetFilter(nil)
		return
	}
	n.mesh.SetFilter(func(key mesh.Key) bool {
		for _, c := range n.Clusters() {
			if m := c.roster().ByKey(key[:]); m != nil {
				return allow(m.Name)
			}
		}
		return true
	})
}

// NearbyCluster is a cluster that a light server announces on the local network.
type NearbyCluster struct {
	Name        string   `json:"name"`
	ID          string   `json:"id"`
	Members     int      `json:"members"`
	LightServer string   `json:"light_server"`
	Addrs       []string `json:"addrs"`
	// Joined is whether this node is in it.
	Joined bool `json:"joined"`
}

// Nearby lists the clusters announced on the local network. It listens for about a second.
func (n *Node) Nearby(ctx context.Context) ([]NearbyCluster, error) {
	if n.finder.lan == nil {
		return nil, errorOf(ErrInvalid, "discovery is off, because this node was told so or listens on loopback")
	}
	peers, err := n.finder.lan.Browse(ctx)
	if err != nil {
		return nil, &kindError{ErrUnavailable, err}
	}
	nearby := []NearbyCluster{}
	for _, c := range n.Clusters() {
		if s := c.Status(); s.LightServer == s.Name {
			nearby = append(nearby, NearbyCluster{s.Cluster, s.ClusterID, len(s.Members), s.Name, n.addrs(), true})
		}
	}
	for _, p := range peers {
		for _, c := range p.Clusters {
			if !bytes.Equal(p.Key[:], n.publicKey()) {
				nearby = append(nearby, NearbyCluster{c.Name, hex.EncodeToString(c.ID[:]), c.Members, p.Name, p.Addrs, n.clusterByID(c.ID[:]) != nil})
			}
		}
	}
	return nearby, nil
}
