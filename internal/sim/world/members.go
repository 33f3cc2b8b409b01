package world

import (
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

// newKey returns a key that differs from the others. Nothing is signed here.
func (w *World) newKey() []byte {
	w.keys++
	key := make([]byte, ed25519.PublicKeySize)
	binary.BigEndian.PutUint64(key, w.keys)
	return key
}

func (w *World) newMember() *pb.Member {
	key := w.newKey()
	return &pb.Member{Key: key, Name: fmt.Sprintf("node-%d", w.keys)}
}

// found starts the first members on one roster, as if they had all just joined.
func (w *World) found() {
	rec := &pb.Roster{Version: 1, Engine: 1}
	for i := range w.Members {
		m := w.newMember()
		m.Number, m.Voter = uint32(i+1), i < w.Voters
		m.Pinned, m.NoVote = w.FixedVoters && m.Voter, w.FixedVoters && !m.Voter
		rec.Members = append(rec.Members, m)
	}
	first, err := roster.Decode(rec)
	if err != nil {
		panic(err) // The Config has no voter.
	}
	w.ledger = newLedger(first)
	for _, m := range first.Members() {
		w.addNode(m.Number, folder{journal: []*pb.Batch{replica.Genesis(first)}})
	}
}

func (w *World) addNode(number uint32, f folder) {
	n := &Node{Number: number, w: w, folder: f}
	w.Nodes = append(w.Nodes, n)
	n.Start()
}

// Admit invites and admits a new member, whose node starts once that commits.
func (n *Node) Admit() *Write {
	w := n.w
	invitation := &pb.Invitation{Key: w.newKey(), Uses: 1, Expires: math.MaxInt64}
	n.Submit(lane.Draft{Roster: &pb.RosterChange{Kind: pb.RosterChange_INVITE, Invitation: invitation}})
	return n.Submit(lane.Draft{Roster: &pb.RosterChange{Kind: pb.RosterChange_ADMIT, Invitation: invitation, Member: w.newMember()}})
}

// Change removes, promotes or demotes a member.
func (n *Node) Change(kind pb.RosterChange_Kind, member uint32) *Write {
	return n.Submit(lane.Draft{Roster: &pb.RosterChange{Kind: kind, Member: &pb.Member{Number: member}}})
}
