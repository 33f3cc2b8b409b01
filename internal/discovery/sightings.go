package discovery

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	maxPeers = 2048
	memory   = 3 * time.Second
	// A peer heard again within echo is the same packet by another way.
	echo = 250 * time.Millisecond
)

// sightings is who was heard in the last few seconds. It merges what a peer
// says on different LANs.
type sightings map[[32]byte]*sighting

type sighting struct {
	peer     Peer
	addrs    map[int]heardAddrs // by interface
	heard    time.Time
	reported time.Time
}

type heardAddrs struct {
	addrs []string
	at    time.Time
}

// add returns the peer as now known, and whether that is worth reporting.
func (s sightings) add(a *announcement, l lan, now time.Time) (Peer, bool) {
	addrs, seen := l.dialable(a), s[a.key]
	if len(addrs) == 0 || seen == nil && len(s) >= maxPeers {
		return Peer{}, false
	}
	if seen == nil {
		seen = &sighting{addrs: map[int]heardAddrs{}}
		s[a.key] = seen
	}
	seen.addrs[l.Index] = heardAddrs{addrs, now}
	peer := Peer{Key: a.key, Name: a.name, Clusters: a.clusters}
	for _, index := range slices.Sorted(maps.Keys(seen.addrs)) {
		if h := seen.addrs[index]; now.Sub(h.at) < memory {
			peer.Addrs = append(peer.Addrs, h.addrs...)
		} else {
			delete(seen.addrs, index)
		}
	}
	same := slices.Equal(peer.Addrs, seen.peer.Addrs) && slices.Equal(peer.Clusters, seen.peer.Clusters)
	seen.peer, seen.heard = peer, now
	if same && now.Sub(seen.reported) < echo {
		return Peer{}, false
	}
	seen.reported = now
	return peer.clone(), true
}

func (p Peer) clone() Peer {
	p.Addrs, p.Clusters = slices.Clone(p.Addrs), slices.Clone(p.Clusters)
	return p
}

func (s sightings) expire(now time.Time) {
	maps.DeleteFunc(s, func(_ [32]byte, seen *sighting) bool { return now.Sub(seen.heard) > memory })
}

func (s sightings) since(t time.Time) (peers []Peer) {
	for _, seen := range s {
		if !seen.heard.Before(t) {
			peers = append(peers, seen.peer.clone())
		}
	}
	slices.SortFunc(peers, func(a, b Peer) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.Key[:], b.Key[:]))
	})
	return peers
}
