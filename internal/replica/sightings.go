package replica

import (
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/pb"
)

// sightings is how far every member is known to have got. It spreads by gossip,
// and says what history may be pruned, who has caught up, and who is lost.
type sightings struct{ of table[sighting] }

// sighting is a lower bound: the member had durably decided round, when its
// own lane ended no later than head, and was in someone's reach at time.
type sighting struct {
	round, head uint64
	time        int64 // Unix seconds
}

// admit starts a new member off. Its first snapshot is no older than its admission.
func (s *sightings) admit(m *pb.Member, wall int64) {
	seen := s.of.at(m.Number)
	if seen.round < m.Since {
		seen.round, seen.time = m.Since, max(seen.time, wall/1000)
	}
}

func validSightings(s *pb.Sightings) bool {
	n := len(s.GetMembers())
	return validNumbers(s.GetMembers()) && len(s.GetRounds()) == n && len(s.GetHeads()) == n && len(s.GetTimes()) == n
}

func (r *Replica) takeSightings(s *pb.Sightings, from *peer) {
	if !validSightings(s) {
		return
	}
	for i, n := range s.GetMembers() {
		r.sight(n, sighting{s.Rounds[i], s.Heads[i], min(s.Times[i], r.now.Wall/1000)}, from)
	}
}

func (r *Replica) sight(member uint32, s sighting, from *peer) {
	old := r.sightings.of.at(member)
	old.time = max(old.time, s.time)
	if member == r.cfg.Self || s.round <= old.round && s.head <= old.head {
		return
	}
	old.round, old.head = max(old.round, s.round), max(old.head, s.head)
	for _, p := range r.peers {
		if p != from && !r.hearsDirectly(p, member) {
			p.unseen.add(member)
		}
	}
	if r.duty.behind {
		r.duty.reviewAt = min(r.duty.reviewAt, r.now.Mono+reviewEvery)
	}
}

// regossip makes up for the sightings that a peer was left to get over links that it has since lost.
func (r *Replica) regossip(old, current *pb.Advert) {
	if p := r.peer(current.Member); p != nil {
		for _, n := range old.GetLinks() {
			if n != r.cfg.Self && !slices.Contains(current.Links, n) {
				p.unseen.add(n)
			}
		}
	}
}

func (r *Replica) sighting(member uint32) sighting {
	s := r.sightings.of.get(member)
	if member == r.cfg.Self {
		s.round, s.head = r.Decided(), r.log.Head(member).Seq
	}
	if r.InReach(member) {
		s.time = r.now.Wall / 1000
	}
	return s
}

func (r *Replica) encodeSightings(members []uint32) *pb.Sightings {
	n := len(members)
	out := &pb.Sightings{Members: members, Rounds: make([]uint64, n), Heads: make([]uint64, n), Times: make([]int64, n)}
	for i, member := range members {
		s := r.sighting(member)
		out.Rounds[i], out.Heads[i], out.Times[i] = s.round, s.head, s.time
	}
	return out
}

func (r *Replica) allSightings() *pb.Sightings {
	members := make([]uint32, len(r.roster.Members()))
	for i, m := range r.roster.Members() {
		members[i] = m.Number
	}
	return r.encodeSightings(members)
}

func (r *Replica) hasGossip(p *peer) bool {
	return len(p.unseen.list) > 0 || p.sentApplied != r.applied.Round
}

// fillGossip adds what can wait. The larger the cluster, the longer it does.
func (r *Replica) fillGossip(p *peer, m *pb.Sync) {
	if len(p.unseen.list) > 0 {
		m.Sightings = r.encodeSightings(append([]uint32(nil), p.unseen.list...))
		p.unseen.clear()
	}
	r.fillDigest(p, m)
	p.gossipAt = r.now.Mono + 250*time.Millisecond + time.Duration(len(r.roster.Members()))*10*time.Millisecond
}

func (r *Replica) fillDigest(p *peer, m *pb.Sync) {
	m.Applied, m.Digest, p.sentApplied = r.applied.Round, r.applied.Digest, r.applied.Round
}

// Seen returns the last round that a member is known to have decided, and a
// position that its own lane had not passed by then.
func (r *Replica) Seen(member uint32) (round, head uint64) {
	s := r.sighting(member)
	return s.round, s.head
}
