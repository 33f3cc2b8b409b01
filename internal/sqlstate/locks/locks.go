// Package locks is the table of named locks. It is pure: the same calls give
// the same grants on every replica.
//
// Waiting requests are served by priority, and equals in order of arrival. A
// request is granted all of its items at once, when none of them is held or
// wanted by a request ahead of it. So nothing passes an item's ceiling, and
// since a waiter holds nothing, nothing deadlocks.
package locks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Limits. They decide outcomes, so they belong to the engine version.
const (
	MaxItems      = 256     // in one request
	MaxName       = 256     // bytes in an item's or an owner's name
	MaxRequests   = 10_000  // granted or waiting
	MaxTotalItems = 100_000 // in all of those
	MaxTTLMs      = 30 * 24 * 3600 * 1000
)

// Request asks for some items, and is granted once it has a token.
type Request struct {
	// Arrival is unique, and rises from one request to the next.
	Arrival uint64
	// Lane and Seq name the transaction that asked.
	Lane uint32
	Seq  uint64
	// Owner may have one request at a time, unless it is empty.
	Owner    string
	Items    []string
	Priority uint8
	TTLMs    int64
	Token    uint64
	Renewal  uint64
}

// Change is what an operation did, for the caller to store.
type Change struct {
	Put []Request
	// Gone is the Arrival of the request that ended, or zero.
	Gone uint64
}

// Table holds the grants and the waiting requests. A failed operation changes nothing.
type Table struct {
	granted   []*Request // by token
	waiting   []*Request // in the order of service
	held      map[string]bool
	owners    map[string]bool
	items     int
	lastToken uint64
}

// New returns a table of stored requests, whose next grant follows lastToken.
func New(lastToken uint64, stored []Request) *Table {
	t := &Table{held: map[string]bool{}, owners: map[string]bool{}, lastToken: lastToken}
	for _, r := range stored {
		t.count(&r)
		if r.Token == 0 {
			t.waiting = append(t.waiting, &r)
		} else {
			t.hold(&r)
		}
	}
	slices.SortFunc(t.granted, func(a, b *Request) int { return cmp.Compare(a.Token, b.Token) })
	slices.SortFunc(t.waiting, serviceOrder)
	return t
}

func serviceOrder(a, b *Request) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Arrival, b.Arrival))
}

// LastToken is the highest token ever granted.
func (t *Table) LastToken() uint64 { return t.lastToken }

// List returns the grants by token, then the waiting requests in the order of service.
func (t *Table) List() []Request {
	list := make([]Request, 0, len(t.granted)+len(t.waiting))
	for _, r := range slices.Concat(t.granted, t.waiting) {
		list = append(list, *r)
	}
	return list
}

// Check returns an error unless token is held.
func (t *Table) Check(token uint64) error {
	_, err := t.holder(token)
	return err
}

// Acquire queues r, and grants it at once if it can.
func (t *Table) Acquire(r Request) (Change, error) {
	r.Items = slices.Compact(slices.Sorted(slices.Values(r.Items)))
	r.Token, r.Renewal = 0, 0
	if err := t.admit(&r); err != nil {
		return Change{}, err
	}
	t.count(&r)
	at, _ := slices.BinarySearchFunc(t.waiting, &r, serviceOrder)
	t.waiting = slices.Insert(t.waiting, at, &r)
	// One more waiter unblocks nobody else, so only r can be granted here.
	t.serve()
	return Change{Put: []Request{r}}, nil
}

// Release ends the grant with this token.
func (t *Table) Release(token uint64) (Change, error) {
	r, err := t.holder(token)
	if err != nil {
		return Change{}, err
	}
	return t.end(r), nil
}

// Renew counts a renewal of a grant. A ttlMs other than zero replaces its time to live.
func (t *Table) Renew(token uint64, ttlMs int64) (Change, error) {
	r, err := t.holder(token)
	if err != nil {
		return Change{}, err
	}
	ttlMs = cmp.Or(ttlMs, r.TTLMs)
	if err := checkTTL(ttlMs); err != nil {
		return Change{}, err
	}
	r.TTLMs = ttlMs
	r.Renewal++
	return Change{Put: []Request{*r}}, nil
}

// Expire ends a grant, unless it has been renewed since the caller looked.
func (t *Table) Expire(token, renewal uint64) (Change, error) {
	r, err := t.holder(token)
	if err != nil {
		return Change{}, err
	}
	if r.Renewal != renewal {
		return Change{}, fmt.Errorf("lock token %d was renewed in time, so it does not expire", token)
	}
	return t.end(r), nil
}

// Cancel withdraws the request that a transaction made, granted or not.
func (t *Table) Cancel(lane uint32, seq uint64) (Change, error) {
	for _, r := range slices.Concat(t.granted, t.waiting) {
		if r.Lane == lane && r.Seq == seq {
			return t.end(r), nil
		}
	}
	return Change{}, errors.New("that lock request is neither granted nor waiting")
}

func (t *Table) admit(r *Request) error {
	switch {
	case len(r.Items) == 0:
		return errors.New("a lock request must name at least one item")
	case len(r.Items) > MaxItems:
		return fmt.Errorf("a lock request may name %d items, not %d", MaxItems, len(r.Items))
	case slices.ContainsFunc(r.Items, func(item string) bool { return item == "" || len(item) > MaxName }):
		return fmt.Errorf("a lock item's name must have 1 to %d bytes", MaxName)
	case len(r.Owner) > MaxName:
		return fmt.Errorf("a lock owner's name may have at most %d bytes", MaxName)
	case t.owners[r.Owner]:
		return fmt.Errorf("%q already holds or awaits a lock: release it, then ask for all the items at once", r.Owner)
	case len(t.granted)+len(t.waiting) >= MaxRequests || t.items+len(r.Items) > MaxTotalItems:
		return fmt.Errorf("the lock table is full (%d requests or %d items): try again when some are released", MaxRequests, MaxTotalItems)
	}
	return checkTTL(r.TTLMs)
}

func checkTTL(ms int64) error {
	if ms <= 0 || ms > MaxTTLMs {
		return errors.New("a lock's time to live must be between 1 ms and 30 days")
	}
	return nil
}

func (t *Table) holder(token uint64) (*Request, error) {
	at, ok := slices.BinarySearchFunc(t.granted, token, func(r *Request, token uint64) int {
		return cmp.Compare(r.Token, token)
	})
	if !ok {
		return nil, fmt.Errorf("lock token %d is not held: it was released, expired or never granted", token)
	}
	return t.granted[at], nil
}

func (t *Table) count(r *Request) {
	t.items += len(r.Items)
	if r.Owner != "" {
		t.owners[r.Owner] = true
	}
}

func (t *Table) hold(r *Request) {
	t.granted = append(t.granted, r)
	for _, item := range r.Items {
		t.held[item] = true
	}
}

func (t *Table) end(r *Request) Change {
	same := func(other *Request) bool { return other == r }
	if r.Token == 0 {
		t.waiting = slices.DeleteFunc(t.waiting, same)
	} else {
		t.granted = slices.DeleteFunc(t.granted, same)
		for _, item := range r.Items {
			delete(t.held, item)
		}
	}
	t.items -= len(r.Items)
	delete(t.owners, r.Owner)
	return Change{Put: t.serve(), Gone: r.Arrival}
}

// serve grants every waiting request that can be, and returns those.
func (t *Table) serve() []Request {
	var granted []Request
	wanted := map[string]bool{}
	taken := func(item string) bool { return t.held[item] || wanted[item] }
	still := t.waiting[:0]
	for _, r := range t.waiting {
		if slices.ContainsFunc(r.Items, taken) {
			for _, item := range r.Items {
				wanted[item] = true
			}
			still = append(still, r)
			continue
		}
		t.lastToken++
		r.Token = t.lastToken
		t.hold(r)
		granted = append(granted, *r)
	}
	clear(t.waiting[len(still):])
	t.waiting = still
	return granted
}
