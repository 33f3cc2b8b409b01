// Package overlay chooses which members a node keeps links with. It is pure.
//
// In a large cluster, the members in reach of each other stand on a few rings,
// each in its own scrambled order, and link with their neighbours. One ring
// makes them connected, several make paths short, and both ends of a link
// choose it, so either may dial and nobody collects links. A member that comes
// or goes disturbs only its own neighbours.
package overlay

import (
	"cmp"
	"slices"
)

const (
	// FullMesh is the largest cluster in which everyone links with everyone.
	FullMesh = 12
	// MaxLinks is how many links a node holds before it refuses unchosen ones.
	MaxLinks = 24

	rings    = 3
	standIns = 3 // links kept in place of neighbours that are not linked
	slots    = 8 // a node with fewer choices than this searches with the rest
	scouts   = 6 // about how many of a group search for its missing voters at once
)

// Member is what this node knows of a member.
type Member struct {
	Number    uint32
	Voter     bool
	Linked    bool // with this node, now
	Reachable bool // by some path of links
}

// Choose returns, in order, the members that self should keep links with. While
// everyone is in reach the answer does not depend on turn; otherwise a few
// slots move on through the missing members each time that turn rises by one.
//
// A node should close a link that it dialled once that is no longer chosen, and
// leave the others to their diallers.
func Choose(self uint32, members []Member, turn int) []uint32 {
	var voter bool
	var near, missing []Member
	for _, m := range members {
		switch {
		case m.Number == self:
			voter = m.Voter
		case m.Linked || m.Reachable:
			near = append(near, m)
		default:
			missing = append(missing, m)
		}
	}
	small := len(near)+len(missing) < FullMesh
	var chosen []uint32
	for _, m := range members {
		if m.Number != self && (small || voter && m.Voter) {
			chosen = append(chosen, m.Number)
		}
	}
	if !small {
		kept := neighbours(self, near)
		chosen = append(chosen, kept...)
		if voter {
			missing = slices.DeleteFunc(missing, func(m Member) bool { return m.Voter })
		}
		chosen = append(chosen, search(self, missing, len(near)+1, max(1, slots-1-len(kept)), turn)...)
	}
	slices.Sort(chosen)
	return slices.Compact(chosen)
}

// Accept reports whether a node with so many links in a cluster may take one
// more that it did not choose. A chosen link is always taken.
func Accept(links int) bool { return links < MaxLinks }

// neighbours returns those on either side of self on each ring. For each that
// is not linked, a present link is kept too: the new one may take a while, or,
// between two members behind NAT, never come.
func neighbours(self uint32, near []Member) []uint32 {
	if len(near) == 0 {
		return nil
	}
	var kept []uint32
	unlinked := 0
	for ring := range uint32(rings) {
		for _, m := range []Member{slices.MinFunc(near, clockwise(ring, self)), slices.MaxFunc(near, clockwise(ring, self))} {
			if !slices.Contains(kept, m.Number) {
				kept = append(kept, m.Number)
				if !m.Linked {
					unlinked++
				}
			}
		}
	}
	others := slices.DeleteFunc(slices.Clone(near), func(m Member) bool { return !m.Linked || slices.Contains(kept, m.Number) })
	slices.SortFunc(others, clockwise(rings, self))
	for _, m := range others[:min(len(others), unlinked, standIns)] {
		kept = append(kept, m.Number)
	}
	return kept
}

// search spends spare slots on missing members, each node starting elsewhere.
// Voters come first, but never take every slot, for they may all be gone; and a
// large group takes turns at them, or one that returned would be mobbed.
func search(self uint32, missing []Member, group, spare, turn int) []uint32 {
	slices.SortFunc(missing, clockwise(rings+1, self))
	var voters, others []uint32
	for _, m := range missing {
		if m.Voter {
			voters = append(voters, m.Number)
		} else {
			others = append(others, m.Number)
		}
	}
	chosen := window(others, spare, uint64(turn))
	shifts := uint64(group+scouts-1) / scouts
	if duty := uint64(turn) + place(rings+2, self)>>32; duty%shifts == 0 {
		chosen = append(chosen, window(voters, (spare+2)/3, duty/shifts)...)
	}
	return chosen
}

// window returns the turn'th run of n items, going round and round.
func window(items []uint32, n int, turn uint64) (run []uint32) {
	for i := range min(n, len(items)) {
		run = append(run, items[(turn*uint64(n)+uint64(i))%uint64(len(items))])
	}
	return run
}

// clockwise orders members by how far round a ring they stand from self.
func clockwise(ring, self uint32) func(a, b Member) int {
	from := place(ring, self)
	return func(a, b Member) int { return cmp.Compare(place(ring, a.Number)-from, place(ring, b.Number)-from) }
}

// place is the SplitMix64 finaliser, which gives no two inputs the same place.
// Every release must agree on it.
func place(ring, number uint32) uint64 {
	x := uint64(ring)<<32 | uint64(number)
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
