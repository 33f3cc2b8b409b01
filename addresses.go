package canvass

import (
	"encoding/hex"
	"maps"
	"slices"

	"github.com/canvassdb/canvass/internal/discovery"
	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/pb"
)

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

func (f *finder) save() {
	f.mu.Lock()
	book := f.book
	f.mu.Unlock()
	if len(book) > 0 && !maps.EqualFunc(book, f.saved, slices.Equal) && f.node.folder.SaveAddresses(book) == nil {
		f.saved = book
	}
}
