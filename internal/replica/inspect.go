package replica

import (
	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

// These show the replica's state. The caller changes nothing that they return.

// Self returns this member's number.
func (r *Replica) Self() uint32 { return r.cfg.Self }

// Roster returns the roster after the last decided round.
func (r *Replica) Roster() *roster.Roster { return r.roster }

// Log returns the lanes held.
func (r *Replica) Log() *lane.Log { return r.log }

// Halted returns why this member has stopped, or nil.
func (r *Replica) Halted() *pb.Halt { return r.halt }

// Pending returns the undecided transactions, in the order in which they would commit now.
func (r *Replica) Pending() []*lane.Txn { return r.log.Order(r.log.PendingCut()) }

// Open returns what is known of the first undecided round.
func (r *Replica) Open() *hvu.Round { return r.open.Round }

// Agent returns the route of an agent of the open round, and how many transactions it carries.
func (r *Replica) Agent(id hvu.AgentID) (route []uint32, txns int) {
	a := findAgent(r.open.agents, id)
	if a == nil {
		return nil, 0
	}
	for _, p := range a.cut {
		txns += int(p.Seq - min(p.Seq, r.log.Committed(p.Lane)))
	}
	return a.route, txns
}

// Forked returns the lanes in which a member has shown records that differ from those held.
func (r *Replica) Forked() []uint32 { return r.early.forked.list }

// ReachVersion rises whenever the roster, the links or the addresses may have changed.
func (r *Replica) ReachVersion() uint64 { return r.reach.version }

// Presence is what is known of a member's whereabouts.
type Presence struct {
	// Links is whom it is linked with, if it is in reach.
	Links []uint32
	// Addrs is where it last said that it could be dialled.
	Addrs []string
	// LastContact is in Unix seconds, or zero.
	LastContact int64
	// Skew is how far its clock is ahead, in milliseconds, if it is linked here.
	Skew int64
}

// Presence returns what is known of a member's whereabouts.
func (r *Replica) Presence(member uint32) Presence {
	advert := r.reach.adverts.get(member)
	seen := Presence{Addrs: advert.GetAddrs(), LastContact: r.sighting(member).time}
	if r.InReach(member) {
		seen.Links = advert.GetLinks()
	}
	if p := r.peer(member); p != nil {
		seen.Skew = p.skew
	}
	return seen
}

// Linked reports whether LinkUp is in force for a member.
func (r *Replica) Linked(member uint32) bool { return r.peer(member) != nil }
