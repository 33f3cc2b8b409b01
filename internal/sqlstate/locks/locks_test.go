package locks

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// history drives a table, and keeps its own account of it from the changes alone.
type history struct {
	t         *testing.T
	table     *Table
	stored    map[uint64]Request
	lastToken uint64
}

func overlap(a, b Request) bool {
	return slices.ContainsFunc(a.Items, func(item string) bool { return slices.Contains(b.Items, item) })
}

// blocker returns a request that r must wait for: a holder of one of its items,
// or a waiter for one with a higher priority, or the same and an earlier arrival.
func (h *history) blocker(r Request) (Request, bool) {
	for _, other := range h.stored {
		ahead := other.Priority > r.Priority || other.Priority == r.Priority && other.Arrival < r.Arrival
		if other.Arrival != r.Arrival && overlap(r, other) && (other.Token != 0 || ahead) {
			return other, true
		}
	}
	return Request{}, false
}

func (h *history) note(c Change, err error) {
	h.t.Helper()
	if err == nil {
		delete(h.stored, c.Gone)
		for _, r := range c.Put {
			h.put(r)
		}
	}
	owners := map[string]bool{}
	for _, r := range h.stored {
		if _, blocked := h.blocker(r); r.Token == 0 && !blocked {
			h.t.Fatalf("%+v waits for nothing", r)
		}
		if owners[r.Owner] {
			h.t.Fatalf("%s has two requests", r.Owner)
		}
		owners[r.Owner] = r.Owner != ""
	}
	restored := New(h.lastToken, slices.Collect(maps.Values(h.stored)))
	if !reflect.DeepEqual(restored.List(), h.table.List()) || restored.items != h.table.items || h.table.LastToken() != h.lastToken {
		h.t.Fatalf("the changes give %+v, but the table has %+v", restored.List(), h.table.List())
	}
}

func (h *history) put(r Request) {
	if r.Token != 0 && h.stored[r.Arrival].Token == 0 {
		if other, blocked := h.blocker(r); blocked {
			h.t.Fatalf("%+v passed %+v", r, other)
		}
		if r.Token <= h.lastToken {
			h.t.Fatalf("token %d came after %d", r.Token, h.lastToken)
		}
		h.lastToken = r.Token
	}
	h.stored[r.Arrival] = r
}

func TestRandomHistoriesKeepTheRules(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 0))
			h := &history{t: t, table: New(0, nil), stored: map[uint64]Request{}}
			for n := uint64(1); n <= 250; n++ {
				token := h.lastToken - dice.Uint64N(4)
				switch dice.IntN(9) {
				case 0, 1:
					h.note(h.table.Release(token))
				case 2:
					h.note(h.table.Renew(token, dice.Int64N(3)))
				case 3:
					h.note(h.table.Expire(token, dice.Uint64N(2)))
				case 4:
					h.note(h.table.Cancel(1, n-dice.Uint64N(20)))
				default:
					r := Request{Arrival: n, Lane: 1, Seq: n, Priority: uint8(dice.IntN(3)), TTLMs: 1, Owner: strings.Repeat("o", dice.IntN(30))}
					for range 1 + dice.IntN(3) {
						r.Items = append(r.Items, fmt.Sprint(dice.IntN(12)))
					}
					h.note(h.table.Acquire(r))
				}
				if dice.IntN(20) == 0 {
					h.table = New(h.lastToken, h.table.List())
				}
			}
			// If holders release, everyone is served.
			for len(h.stored) > 0 {
				c, err := h.table.Release(h.table.List()[0].Token)
				if err != nil {
					t.Fatalf("deadlock: %v", err)
				}
				h.note(c, nil)
			}
		})
	}
}

func names(n int, prefix string) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprint(prefix, i))
	}
	return items
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("x", MaxName+1)
	for reason, r := range map[string]Request{
		"at least one": {TTLMs: 1},
		"may name":     {TTLMs: 1, Items: names(MaxItems+1, "")},
		"item's name":  {TTLMs: 1, Items: []string{"a", long}},
		"owner's name": {TTLMs: 1, Items: []string{"a"}, Owner: long},
		"time to live": {Items: []string{"a"}},
		"30 days":      {TTLMs: MaxTTLMs + 1, Items: []string{"a"}},
	} {
		if _, err := New(0, nil).Acquire(r); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
	for _, size := range []int{1, MaxItems} {
		table := New(0, nil)
		var err error
		for n := uint64(1); err == nil && n <= MaxRequests+1; n++ {
			_, err = table.Acquire(Request{Arrival: n, TTLMs: 1, Items: names(size, fmt.Sprint(n, "-"))})
		}
		if got := len(table.List()); got != min(MaxRequests, MaxTotalItems/size) || !strings.Contains(fmt.Sprint(err), "full") {
			t.Errorf("%d requests of %d items were taken: %v", got, size, err)
		}
	}
}
