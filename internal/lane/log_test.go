package lane

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func placeOf(t *Txn) Place { return Place{t.ID, t.Hash} }

func TestAddTakesOnlyTheNextTransaction(t *testing.T) {
	m, clone := newTeam(2), newTeam(1)
	first, second := m.write(t, 0, 1, 0), m.write(t, 0, 2, 0)
	m.tell(t, 0, 1)
	dependent := m.write(t, 1, 3, 0)
	otherFirst, otherSecond := clone.write(t, 0, 8, 0), clone.write(t, 0, 9, 0)

	g := NewLog(nil, 0)
	for i, step := range []struct {
		txn  *Txn
		want error
	}{
		{second, ErrEarly}, {first, nil}, {first, ErrHeld}, {dependent, ErrEarly},
		{otherFirst, ErrFork}, {otherSecond, ErrFork},
		{second, nil}, {otherFirst, ErrFork}, {dependent, nil},
	} {
		if err := g.Add(step.txn); !errors.Is(err, step.want) {
			t.Fatalf("step %d: %v, want %v", i, err, step.want)
		}
	}
	if want := (Cut{placeOf(second), placeOf(dependent)}); !slices.Equal(g.Heads(), want) || !g.Holds(want) {
		t.Errorf("heads %v, want %v", g.Heads(), want)
	}
	if g.Holds(Cut{placeOf(otherSecond)}) || g.Holds(Cut{{ID: ID{3, 1}}}) {
		t.Error("holds a fork, or a lane that it has not seen")
	}
}

func TestStampsRiseWhateverTheClock(t *testing.T) {
	m, last := newTeam(2), uint64(0)
	for i, wall := range []int64{0, 1000, 1000, 5, -7, math.MaxInt64, math.MaxInt64, 0} {
		txn := m.write(t, i%2, wall, 0)
		if txn.Stamp <= last {
			t.Fatalf("at %d the stamp is %d, after %d", wall, txn.Stamp, last)
		}
		last = txn.Stamp
		m.tell(t, i%2, 1-i%2)
	}
	m.logs[0] = NewLog(m.logs[0].Heads(), last)
	if txn := m.write(t, 0, 0, 0); txn.Stamp <= last {
		t.Errorf("after a restart the stamp is %d, after %d", txn.Stamp, last)
	}
}

func TestAfterListsOnlyWhatMoved(t *testing.T) {
	m := newTeam(2)
	other := m.write(t, 1, 1, 0)
	m.tell(t, 1, 0)
	first, second := m.write(t, 0, 2, 0), m.write(t, 0, 3, 0)
	if !slices.Equal(first.After, []ID{other.ID}) || len(second.After) != 0 {
		t.Errorf("after %v, then %v", first.After, second.After)
	}
}

func TestCommitAndPrune(t *testing.T) {
	m := newTeam(1)
	g := m.logs[0]
	first, second, third := m.write(t, 0, 1, 9), m.write(t, 0, 2, 0), m.write(t, 0, 3, 4)
	if g.Ceiling() != 9 {
		t.Errorf("ceiling %d", g.Ceiling())
	}
	cut := Cut{placeOf(second)}
	g.Commit(cut)
	if again := g.Commit(cut); len(again) > 0 {
		t.Errorf("committed %v twice", ids(again))
	}
	if count, bytes := g.Pending(); count != 1 || bytes != int64(len(third.Raw)) || g.Ceiling() != 4 || g.Committed(1) != 2 {
		t.Errorf("%d pending in %d bytes, ceiling %d, committed to %d", count, bytes, g.Ceiling(), g.Committed(1))
	}
	g.Prune(Cut{placeOf(third)})
	g.Prune(cut)
	if g.Get(second.ID) != nil || g.Get(third.ID) != third {
		t.Error("pruning must drop the committed transactions and no others")
	}
	if err := g.Add(first); !errors.Is(err, ErrHeld) || !g.Holds(cut) || !g.Contradicts(Place{ID: second.ID}) {
		t.Errorf("the log has lost track of what it pruned: %v", err)
	}
	if g.Commit(g.PendingCut()); len(g.PendingLanes()) > 0 {
		t.Errorf("lanes %v are still pending", g.PendingLanes())
	}
}

func TestRefusedDraftLeavesNoTrace(t *testing.T) {
	m := newTeam(2)
	m.write(t, 1, 1, 0)
	m.tell(t, 1, 0)
	if _, err := m.logs[0].Append(1, 2, Draft{Priority: MaxPriority + 1}); err == nil {
		t.Fatal("took priority 10")
	}
	if txn := m.write(t, 0, 3, 0); txn.Seq != 1 || len(txn.After) != 1 {
		t.Errorf("the next is %v, after %v", txn.ID, txn.After)
	}
}

func TestCutEncoding(t *testing.T) {
	cut := Cut{{ID{1, 7}, Hash{1}}, {ID{MaxLane, math.MaxUint64}, Hash{15: 2}}}
	if got, err := DecodeCut(cut.Encode()); err != nil || !slices.Equal(got, cut) {
		t.Errorf("decoded %v, %v", got, err)
	}
	if got, err := DecodeCut(nil); err != nil || len(got) > 0 {
		t.Errorf("nil is %v, %v", got, err)
	}
	for name, spoil := range map[string]func(*pb.Positions){
		"short hashes":  func(p *pb.Positions) { p.Hashes = p.Hashes[1:] },
		"short seqs":    func(p *pb.Positions) { p.Seqs = p.Seqs[1:] },
		"lane zero":     func(p *pb.Positions) { p.Lanes[0] = 0 },
		"lane too high": func(p *pb.Positions) { p.Lanes[1]++ },
	} {
		p := cut.Encode()
		spoil(p)
		if _, err := DecodeCut(p); err == nil {
			t.Errorf("took a cut with %s", name)
		}
	}
}

// record encodes a sound transaction after spoil has had its way.
func record(t testing.TB, spoil func(*pb.Txn)) []byte {
	rec := &pb.Txn{Lane: 1, Seq: 1, Stamp: 9, Prev: make([]byte, len(Hash{})), AfterLanes: []uint32{2}, AfterSeqs: []uint64{1}}
	spoil(rec)
	raw, err := rec.MarshalVT()
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestParseRefusesFieldsOutOfRange(t *testing.T) {
	if _, err := Parse(record(t, func(*pb.Txn) {})); err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(*pb.Txn){
		"lane zero":          func(r *pb.Txn) { r.Lane = 0 },
		"lane too high":      func(r *pb.Txn) { r.Lane = MaxLane + 1 },
		"seq zero":           func(r *pb.Txn) { r.Seq = 0 },
		"priority 256":       func(r *pb.Txn) { r.Priority = 256 },
		"short prev":         func(r *pb.Txn) { r.Prev = r.Prev[1:] },
		"uneven after":       func(r *pb.Txn) { r.AfterSeqs = nil },
		"after its own lane": func(r *pb.Txn) { r.AfterLanes[0] = 1 },
		"after lane zero":    func(r *pb.Txn) { r.AfterLanes[0] = 0 },
	} {
		if _, err := Parse(record(t, spoil)); err == nil {
			t.Errorf("took a record with %s", name)
		}
	}
}

// FuzzParse requires that whatever parses and is added can be committed, once.
func FuzzParse(f *testing.F) {
	f.Add(record(f, func(*pb.Txn) {}))
	f.Add(record(f, func(r *pb.Txn) {
		r.Priority, r.Body, r.Roster = 9, []byte("body"), &pb.RosterChange{Member: &pb.Member{Name: "till"}}
	}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		txn, err := Parse(raw)
		if err != nil {
			return
		}
		m := newTeam(2)
		m.write(t, 1, 1, 0)
		g := m.logs[1]
		if g.Add(txn) != nil {
			return
		}
		if order := g.Commit(g.PendingCut()); len(order) != 2 || !slices.Contains(order, txn) {
			t.Fatalf("committed %v", ids(order))
		}
		if count, bytes := g.Pending(); count != 0 || bytes != 0 {
			t.Fatalf("%d pending in %d bytes", count, bytes)
		}
	})
}
