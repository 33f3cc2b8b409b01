package world

import (
	"errors"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

func TestLedgerRefusesBadRounds(t *testing.T) {
	txn := func(l uint32, seq uint64, after ...lane.ID) *lane.Txn {
		return &lane.Txn{ID: lane.ID{Lane: l, Seq: seq}, After: after}
	}
	for _, c := range []struct {
		name  string
		round uint64
		txn   *lane.Txn
		want  error
	}{
		{"a sound round", 2, txn(1, 2), nil},
		{"another first round", 1, txn(1, 1), ErrAgreement},
		{"a repeat", 2, txn(1, 1), ErrOnce},
		{"a gap in a lane", 2, txn(1, 3), ErrOrder},
		{"before what it comes after", 2, txn(1, 2, lane.ID{Lane: 2, Seq: 1}), ErrOrder},
		{"from a removed member", 2, txn(3, 1), ErrRemoved},
		{"in the place of an acknowledged write", 2, txn(2, 1), ErrLost},
	} {
		w := New(Config{Members: 3, Voters: 1, FixedVoters: true})
		w.Node(1).Change(pb.RosterChange_REMOVE, 3)
		w.Node(2).Submit(lane.Draft{})
		w.Run(time.Second)

		n, round := w.Node(1), &replica.Round{Number: c.round, Entries: []replica.Entry{{Txn: c.txn}}}
		n.state = w.ledger.states[c.round-1].after(round)
		if w.witness(n, round); !errors.Is(w.Err(), c.want) {
			t.Errorf("%s: got %v, want %v", c.name, w.Err(), c.want)
		}
	}
}
