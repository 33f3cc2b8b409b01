package replica

import (
	"errors"
	"fmt"

	"github.com/canvassdb/canvass/internal/bully"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

// Genesis returns the first journal batch of a cluster that starts with this roster.
func Genesis(first *roster.Roster) *pb.Batch {
	return &pb.Batch{Base: &pb.Base{Roster: first.Encode()}}
}

// Restore rebuilds a replica from its journal. A joiner's journal starts with
// the Base of a snapshot.
func Restore(cfg Config, now Time, batches []*pb.Batch) (*Replica, error) {
	r := &Replica{cfg: cfg, now: now, wake: never}
	var base *pb.Base
	var halt *pb.Halt
	from := 0
	for i, b := range batches {
		if b.Base != nil {
			base = b.Base
		}
		if b.Restart {
			from = i
		}
		if b.Halt != nil {
			halt = b.Halt
		}
	}
	if base == nil {
		return nil, errors.New("the journal has no starting point")
	}
	if err := r.startAt(base); err != nil {
		return nil, err
	}
	if r.roster.Member(cfg.Self) == nil {
		return nil, fmt.Errorf("member %d is not on the journal's roster", cfg.Self)
	}
	for i, b := range batches[from:] {
		if err := r.replay(b); err != nil {
			return nil, fmt.Errorf("journal batch %d: %w", from+i, err)
		}
	}
	r.halt, r.out = halt, Effects{}
	r.moved.clear()
	r.election = bully.New(bully.Config{Self: cfg.Self, Strategy: bully.Widening})
	// A sole voter has its majority before the first Flush.
	r.search()
	r.reach.stale, r.reach.relinked = true, true
	return r, nil
}

// startAt makes base the oldest state known, with nothing after it.
func (r *Replica) startAt(base *pb.Base) error {
	cut, err := lane.DecodeCut(base.Cut)
	if err != nil {
		return err
	}
	first, err := roster.Decode(base.Roster)
	if err != nil {
		return err
	}
	r.log = lane.NewLog(cut, base.Stamp)
	r.history = history{base: mark{round: base.Round, cut: cut, stamp: base.Stamp, roster: first}}
	r.takeSightings(base.Sightings, nil)
	r.setRoster(first, 0)
	r.openNext()
	return nil
}

// replay takes one batch in again. What the base covers is passed over.
func (r *Replica) replay(b *pb.Batch) error {
	for _, raw := range b.Txns {
		t, err := lane.Parse(raw)
		if err != nil {
			return err
		}
		if err := r.log.Add(t); err != nil && !errors.Is(err, lane.ErrHeld) {
			return fmt.Errorf("%s: %w", t.ID, err)
		}
	}
	for _, d := range b.Decisions {
		if d.Round <= r.Decided() {
			continue
		}
		a, err := decodeAgent(d.Agent)
		if err != nil || d.Round != r.Decided()+1 || !r.log.Holds(a.cut) {
			return fmt.Errorf("round %d does not follow from what came before", d.Round)
		}
		r.decide(d, a.cut)
	}
	if b.Ballots.GetRound() == r.open.number {
		for _, rec := range b.Ballots.Agents {
			a, err := decodeAgent(rec)
			if err != nil || !r.log.Holds(a.cut) {
				return fmt.Errorf("an agent of round %d lacks its transactions", r.open.number)
			}
			r.addAgent(a)
		}
		for _, m := range b.Ballots.Marks {
			if !r.addMark(decodeMark(m)) {
				return fmt.Errorf("a vote or ack of round %d does not fit", r.open.number)
			}
		}
	}
	if b.Wait.GetRound() == r.open.number {
		r.open.wait = b.Wait
	}
	return nil
}

// Recover makes this member the only one, after a majority is lost for good.
// It decides one round by itself, which commits all the pending work held. It
// returns the whole journal of the new cluster; the replica is then spent.
func (r *Replica) Recover() (*pb.Batch, error) {
	r.halt = nil
	if _, err := r.Submit(lane.Draft{Roster: &pb.RosterChange{Kind: pb.RosterChange_RECOVER}}); err != nil {
		return nil, err
	}
	a := r.newAgent(r.log.PendingCut(), r.log.Ceiling())
	r.decide(&pb.Decision{Round: r.open.number, Agent: a.encode(), Win: pb.Decision_MAJORITY}, a.cut)

	r.out = Effects{Write: &pb.Batch{Base: r.history.base.encode()}}
	for _, round := range r.history.rounds {
		for _, e := range round.Entries {
			r.took(e.Txn)
		}
		r.out.Write.Decisions = append(r.out.Write.Decisions, round.Decision)
	}
	r.sealWrite()
	return r.out.Write, nil
}
