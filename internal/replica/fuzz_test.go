package replica_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sim/world"
)

// pair returns the journal of two of three voters, and all that the second
// tells the first in the course of a round.
func pair(t testing.TB) (genesis *pb.Batch, heard []*pb.Sync) {
	genesis = replica.Genesis(world.New(world.Config{Members: 3, Voters: 3}).Roster())
	ends := [2]*replica.Replica{linked(t, genesis, 1), linked(t, genesis, 2)}
	for turn := range 12 {
		for _, s := range ends[turn%2].Flush().Sends {
			m, err := replica.Check(s.Message)
			if err != nil {
				t.Fatal(err)
			}
			if ends[s.To-1].Receive(3-s.To, m); s.To == 1 {
				heard = append(heard, s.Message)
			}
		}
	}
	return genesis, append(heard, ends[1].Export(0)...)
}

// linked starts member 1 or 2 with one write, and a link to the other.
func linked(t testing.TB, genesis *pb.Batch, self uint32) *replica.Replica {
	r, err := replica.Restore(replica.Config{Self: self, Rand: rand.New(rand.NewPCG(uint64(self), 0))}, replica.Time{}, []*pb.Batch{genesis})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := r.Submit(lane.Draft{}); err != nil {
		t.Fatal(err)
	}
	r.LinkUp(3 - self)
	return r
}

// FuzzReceive puts one message of any content into a real exchange. The replica
// must neither panic nor write a journal that it cannot read.
func FuzzReceive(f *testing.F) {
	genesis, heard := pair(f)
	for i, m := range heard {
		raw, _ := m.MarshalVT()
		f.Add(uint8(i), false, raw)
		f.Add(uint8(i/2), true, raw)
	}
	f.Fuzz(func(t *testing.T, at uint8, byFile bool, raw []byte) {
		var odd pb.Sync
		if odd.UnmarshalVT(raw) != nil {
			return
		}
		r, journal, now := linked(t, genesis, 1), []*pb.Batch{genesis}, replica.Time{}
		flush := func() {
			now.Mono += 100 * time.Millisecond
			r.Advance(now)
			if w := r.Flush().Write; w != nil {
				journal = append(journal, w)
			}
		}
		for i, m := range heard {
			flush()
			here := i == int(at)%len(heard)
			if here {
				m = &odd
			}
			switch msg, err := replica.Check(m); {
			case err != nil:
			case here && byFile:
				r.Import(2, []*replica.Message{msg})
			default:
				r.Receive(2, msg)
			}
		}
		r.Prune(uint64(at % 2))
		flush()
		r.SnapshotSource()
		r.Export(r.Floor())
		if _, err := replica.Restore(replica.Config{Self: 1}, now, journal); err != nil {
			t.Error(err)
		}
	})
}
