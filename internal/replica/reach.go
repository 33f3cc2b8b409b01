package replica

import (
	"slices"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/pb"
)

const advertStepBits = 16

// reach is who can be reached now, directly or through others. Each member
// floods an advert of its links when they change, and everyone searches the result.
type reach struct {
	adverts table[*pb.Advert]
	addrs   []string
	// members is those in reach, nearest first, and hop the link that leads to each.
	members set
	hop     table[uint32]
	// depth is the hops to the farthest voter in reach, and at least 1.
	depth  int
	voters int
	// version rises whenever any of this may have changed.
	version uint64
	// stale means that the search must be run again; relinked, that this
	// member's own advert is out of date too.
	stale, relinked bool
}

// SetAddrs gives the addresses at which others can dial this member.
func (r *Replica) SetAddrs(addrs []string) {
	if !slices.Equal(addrs, r.reach.addrs) {
		r.reach.addrs = addrs
		r.reach.stale, r.reach.relinked = true, true
	}
}

// InReach reports whether a member is this one, or can be reached now.
func (r *Replica) InReach(member uint32) bool {
	return member == r.cfg.Self || r.reach.members.has(member)
}

// VotersInReach counts the voters for which InReach holds.
func (r *Replica) VotersInReach() int { return r.reach.voters }

// Majority reports whether a majority of voters is in reach.
func (r *Replica) Majority() bool {
	return r.halt == nil && r.reach.voters >= hvu.Majority(len(r.roster.Voters()))
}

func (r *Replica) takeAdverts(adverts []*pb.Advert) {
	for _, a := range adverts {
		held := r.reach.adverts.at(a.Member)
		if a.Version <= (*held).GetVersion() {
			continue
		}
		r.regossip(*held, a)
		// One of this member's own, from before a restart, is outbid at once.
		*held = a
		r.reach.stale = true
		r.reach.relinked = r.reach.relinked || a.Member == r.cfg.Self
	}
}

func (r *Replica) owesAdverts(p *peer) bool {
	return p.toldReach != r.reach.version && slices.ContainsFunc(r.reach.members.list, func(n uint32) bool {
		return r.reach.adverts.get(n).GetVersion() > p.adverts.get(n)
	})
}

func (r *Replica) advertsFor(p *peer) (adverts []*pb.Advert) {
	if p.toldReach == r.reach.version {
		return nil
	}
	p.toldReach = r.reach.version
	for _, n := range r.reach.members.list {
		if a := r.reach.adverts.get(n); a.GetVersion() > p.adverts.get(n) {
			adverts = append(adverts, a)
			*p.adverts.at(n) = a.Version
		}
	}
	return adverts
}

// hearsDirectly reports whether a peer gets a member's news without this node's help.
func (r *Replica) hearsDirectly(p *peer, member uint32) bool {
	return member == p.number || member != r.cfg.Self && r.awaited(member) &&
		slices.Contains(r.reach.adverts.get(p.number).GetLinks(), member)
}

func (r *Replica) updateReach() {
	h := &r.reach
	if !h.stale {
		return
	}
	if h.relinked {
		own := h.adverts.at(r.cfg.Self)
		// Starting from the clock usually outbids the adverts of an earlier run, and
		// the random step keeps it from tying with one, which nobody would notice.
		version := max((*own).GetVersion()+1, uint64(max(r.now.Wall, 0))<<advertStepBits) + r.cfg.Rand.Uint64N(1<<advertStepBits)
		a := &pb.Advert{Member: r.cfg.Self, Version: version, Addrs: h.addrs}
		for _, p := range r.peers {
			if p.live() {
				a.Links = append(a.Links, p.number)
			}
		}
		*own = a
	}
	h.stale, h.relinked = false, false
	h.version++

	for _, n := range h.members.list {
		r.sightings.of.at(n).time = r.now.Wall / 1000
	}
	r.search()
	r.pacing.suspects.keep(h.members.has)
	r.feeds.detours.clear()
	r.feeds.stale = true
	r.election.SetMembers(r.now.Mono, r.roster.Rank(h.members.list))
	// The election may have something to send, which the next Flush would be late for.
	r.elect()
}

// search goes breadth first from this member along the adverts.
func (r *Replica) search() {
	h := &r.reach
	for _, n := range h.members.list {
		*h.hop.at(n) = 0
	}
	h.members.clear()
	h.members.add(r.cfg.Self)
	h.depth, h.voters = 1, 0
	for i, depth, levelEnd := 0, 0, 1; i < len(h.members.list); i++ {
		if i == levelEnd {
			depth, levelEnd = depth+1, len(h.members.list)
		}
		from := h.members.list[i]
		if slices.Contains(r.roster.Voters(), from) {
			h.depth, h.voters = max(h.depth, depth), h.voters+1
		}
		for _, n := range h.adverts.get(from).GetLinks() {
			if h.members.has(n) || r.roster.Member(n).GetRemoved() {
				continue
			}
			h.members.add(n)
			hop := h.hop.get(from)
			if depth == 0 {
				hop = n
			}
			*h.hop.at(n) = hop
		}
	}
}
