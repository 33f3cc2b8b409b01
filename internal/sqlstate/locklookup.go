package sqlstate

import (
	"slices"

	"github.com/canvassdb/canvass/internal/sqlstate/locks"
)

// Lock returns the grant or waiting request that a transaction made. Every
// waiter asks after every change, so it copies no other.
func (s *Store) Lock(request ID) (Lock, bool) {
	s.mu.Lock()
	requests := s.shown.locks
	s.mu.Unlock()
	for i := range requests {
		if r := &requests[i]; r.Seq == request.Seq && r.Lane == request.Lane {
			return showLock(*r), true
		}
	}
	return Lock{}, false
}

func showLock(r locks.Request) Lock {
	return Lock{
		Request: ID{r.Lane, r.Seq}, Owner: r.Owner, Items: slices.Clone(r.Items),
		Priority: r.Priority, TTLMs: r.TTLMs, Token: r.Token, Renewal: r.Renewal,
	}
}
