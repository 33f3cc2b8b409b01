package e2e

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
)

// shop is five voters that are all switched off, with a stock of 10.
type shop struct {
	t     *testing.T
	sales map[*node][]string
	// known is the outcomes that their own sellers have reported.
	known map[string]canvass.State
}

func newShop(t *testing.T) (*shop, team) {
	all := newTeam(t, 5)
	all[0].commit("CREATE TABLE stock(qty CHECK(qty >= 0)); INSERT INTO stock VALUES(10); CREATE TABLE sales(seller)")
	all.settle()
	all.kill()
	s := &shop{t, map[*node][]string{}, map[string]canvass.State{}}
	for _, n := range all {
		n.start()
		for range 3 {
			s.sales[n] = append(s.sales[n], n.queue("INSERT INTO sales VALUES(?); UPDATE stock SET qty = qty - 1", n.name))
		}
		if status := n.status(); status.Majority || status.PendingOwn < 3 || n.number("SELECT qty FROM stock") != 10 {
			t.Fatalf("%s decided something alone: %+v", n.name, status)
		}
		n.kill()
	}
	return s, all
}

// meet runs two nodes until each knows what the other does.
func (s *shop) meet(pair team) {
	s.t.Helper()
	pair.start()
	defer pair.kill()
	pair.await("a link", func(status canvass.Status) bool { return status.VotersInReach == 2 })
	news := func(n *node) any {
		status := n.status()
		return []any{status.Round, status.Pending, status.Open.Number, status.Open.Ballots}
	}
	eventually(s.t, "the meeting to end", func() error {
		a, b := news(pair[0]), news(pair[1])
		return unless(reflect.DeepEqual(a, b), "%s knows %+v, and %s knows %+v", pair[0].name, a, pair[1].name, b)
	})
	for _, n := range pair {
		for _, id := range s.sales[n] {
			txn, err := n.api.Load().Txn(s.t.Context(), id)
			must(s.t, err)
			if was, ok := s.known[id]; ok && was != txn.State {
				s.t.Fatalf("%s was %s and is now %s", id, was, txn.State)
			}
			if txn.State == canvass.Rejected && !strings.Contains(txn.Error, "qty >= 0") {
				s.t.Fatalf("%s was rejected for: %s", id, txn.Error)
			}
			if txn.State != canvass.Pending {
				s.known[id] = txn.State
			}
		}
	}
}

// meetInPairs goes round the sellers until each knows the outcomes of its sales.
func (s *shop) meetInPairs(sellers team) (committed, rejected int) {
	s.t.Helper()
	meetings := 0
	for ; len(s.known) < 3*len(sellers); meetings++ {
		if meetings == 100 {
			s.t.Fatalf("after %d meetings only these are decided: %v", meetings, s.known)
		}
		s.meet(team{sellers[meetings%len(sellers)], sellers[(meetings+1)%len(sellers)]})
	}
	s.t.Logf("%d meetings", meetings)
	for _, state := range s.known {
		if state == canvass.Committed {
			committed++
		} else {
			rejected++
		}
	}
	return committed, rejected
}

// checkBooks compares each seller's rows with what it was told.
func (s *shop) checkBooks(sellers team, left int64) {
	s.t.Helper()
	sellers.start()
	sellers.agree()
	for _, n := range sellers {
		sold := slices.DeleteFunc(s.sales[n], func(id string) bool { return s.known[id] != canvass.Committed })
		if got := n.number(fmt.Sprintf("SELECT count(*) FROM sales WHERE seller = '%s'", n.name)); got != int64(len(sold)) {
			s.t.Errorf("%s was told of %d sales, and has rows for %d", n.name, len(sold), got)
		}
	}
	if got := sellers[0].number("SELECT qty FROM stock"); got != left {
		s.t.Errorf("%d left in stock, want %d", got, left)
	}
}

func TestFiveSellersMeetOnlyInPairs(t *testing.T) {
	t.Parallel()
	s, all := newShop(t)
	if committed, rejected := s.meetInPairs(all); committed != 10 || rejected != 5 {
		t.Errorf("%d sales committed and %d rejected, want 10 and 5", committed, rejected)
	}
	s.checkBooks(all, 0)
}

func TestThreeSellersDecideWithTwoGoneForGood(t *testing.T) {
	t.Parallel()
	s, all := newShop(t)
	// The two that go have voted, and nobody will ever learn how.
	s.meet(all[3:])
	if committed, rejected := s.meetInPairs(all[:3]); committed != 9 || rejected != 0 {
		t.Errorf("%d sales committed and %d rejected, want 9 and 0", committed, rejected)
	}
	s.checkBooks(all[:3], 1)
}
