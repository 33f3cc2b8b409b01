package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

// history is the decided rounds that are still kept, after a base.
type history struct {
	base   mark
	rounds []*Round
	bytes  int64
}

// mark is the state after a round, without what led to it.
type mark struct {
	round  uint64
	cut    lane.Cut
	stamp  uint64
	roster *roster.Roster
}

func (m mark) encode() *pb.Base {
	return &pb.Base{Round: m.round, Cut: m.cut.Encode(), Stamp: m.stamp, Roster: m.roster.Encode()}
}

func (h *history) add(round *Round) {
	h.rounds = append(h.rounds, round)
	h.bytes += round.bytes
}

// markAt works out the state after a round that is kept.
func (h *history) markAt(number uint64) mark {
	m := h.base
	places := map[uint32]lane.Place{}
	for _, p := range m.cut {
		places[p.Lane] = p
	}
	for _, round := range h.rounds[:number-m.round] {
		for _, p := range round.cut {
			if p.Seq > places[p.Lane].Seq {
				places[p.Lane] = p
			}
		}
		for _, e := range round.Entries {
			m.stamp = max(m.stamp, e.Stamp)
		}
		m.roster = round.roster
	}
	m.round, m.cut = number, make(lane.Cut, 0, len(places))
	for _, p := range places {
		m.cut = append(m.cut, p)
	}
	slices.SortFunc(m.cut, func(a, b lane.Place) int { return cmp.Compare(a.Lane, b.Lane) })
	return m
}

// Decided returns the last decided round.
func (r *Replica) Decided() uint64 { return r.Floor() + uint64(len(r.history.rounds)) }

// Floor returns the round up to which history is pruned.
func (r *Replica) Floor() uint64 { return r.history.base.round }

// HistoryBytes estimates the memory that the decided rounds take.
func (r *Replica) HistoryBytes() int64 { return r.history.bytes }

// Rounds returns the decided rounds after one, or nil if that is below Floor.
// They may be applied up to the Decided of the last Effects carried out.
func (r *Replica) Rounds(after uint64) []*Round {
	if after < r.Floor() || after > r.Decided() {
		return nil
	}
	return slices.Clip(r.history.rounds[after-r.Floor():])
}

// Prunable returns the round up to which Prune would forget: what every member
// has, and as much more as the size bound demands, but nothing that is not applied.
func (r *Replica) Prunable(applied uint64) uint64 {
	floor := r.Decided()
	for _, m := range r.roster.Members() {
		floor = min(floor, r.sighting(m.Number).round)
	}
	bytes := r.history.bytes
	for _, round := range r.history.rounds {
		if bytes <= r.cfg.HistoryBytes {
			break
		}
		floor, bytes = max(floor, round.Number), bytes-round.bytes
	}
	return max(min(floor, applied), r.Floor())
}

// Prune forgets what Prunable allows, given the last round that the database
// has durably applied. It also saves the sightings.
func (r *Replica) Prune(durable uint64) {
	h := &r.history
	base := h.markAt(r.Prunable(durable))
	count := base.round - h.base.round
	for _, round := range h.rounds[:count] {
		h.bytes -= round.bytes
	}
	h.base, h.rounds = base, slices.Clone(h.rounds[count:])
	r.log.Prune(base.cut)
	r.writeBase()
}

func (r *Replica) writeBase() {
	w := r.write()
	w.Base = r.history.base.encode()
	w.Base.Sightings = r.allSightings()
}

// BaseAt returns the protocol's part of a snapshot of the database at a round.
func (r *Replica) BaseAt(round uint64) (*pb.Base, error) {
	if round < r.Floor() || round > r.Decided() {
		return nil, fmt.Errorf("round %d is outside the history kept, %d to %d", round, r.Floor(), r.Decided())
	}
	base := r.history.markAt(round).encode()
	base.Sightings = r.allSightings()
	// This member's later rounds may not be on its disk yet.
	if i := slices.Index(base.Sightings.Members, r.cfg.Self); i >= 0 {
		base.Sightings.Rounds[i] = round
	}
	return base, nil
}

// SnapshotSource returns a linked member from which this one needs a snapshot
// of a round after Decided, or 0. That is so when the rounds that it lacks are
// pruned everywhere, or when it holds the losing side of a fork.
func (r *Replica) SnapshotSource() uint32 {
	if r.halt != nil {
		return 0
	}
	forked := false
	if d, ok := r.early.decisions[r.open.number]; ok {
		forked = slices.ContainsFunc(d.agent.cut, func(p lane.Place) bool {
			return r.log.Contradicts(p) || r.early.forked.has(p.Lane) && p.Seq > r.log.Head(p.Lane).Seq
		})
	}
	var source *peer
	for _, p := range r.peers {
		if !p.live() || p.decided <= r.Decided() {
			continue
		}
		if p.floor <= r.Decided() && !forked {
			return 0
		}
		if source == nil || p.decided > source.decided {
			source = p
		}
	}
	if source == nil {
		return 0
	}
	return source.number
}

// Install moves this member forward to a snapshot, which its database must
// durably have already. It keeps the pending work. A snapshot of a round that
// is decided here changes nothing, and so leaves the open votes as they are.
func (r *Replica) Install(base *pb.Base) error {
	if base.GetRound() <= r.Decided() || r.halt != nil {
		return nil
	}
	cut, err := lane.DecodeCut(base.Cut)
	if err != nil {
		return err
	}
	if next, err := roster.Decode(base.Roster); err != nil || next.Member(r.cfg.Self) == nil {
		return errors.Join(errors.New("the snapshot's roster lacks this member"), err)
	}
	for _, p := range cut {
		if p.Lane == r.cfg.Self {
			r.checkOwn(p)
		}
	}
	// Every lane that a pending transaction builds on must agree with the snapshot.
	pending := r.Pending()
	trial := lane.NewLog(cut, base.Stamp)
	pending = slices.DeleteFunc(pending, func(t *lane.Txn) bool { return trial.Add(t) != nil })
	if trial.Head(r.cfg.Self) != r.log.Head(r.cfg.Self) {
		r.stop(pb.Halt_FORKED, "its pending work comes after transactions from a copied folder, which the cluster did not keep")
	}
	if r.halt != nil {
		return nil
	}

	r.out.Write = &pb.Batch{Restart: true}
	if err := r.startAt(base); err != nil {
		return err
	}
	r.log = trial
	r.writeBase()
	for _, t := range pending {
		r.took(t)
	}
	r.forgetEarly()
	r.early.forked.clear()
	// Its peers must learn its new heads even if a hello on its way makes the ask needless.
	for _, p := range r.peers {
		p.oweHello = true
	}
	return nil
}
