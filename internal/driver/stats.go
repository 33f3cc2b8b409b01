package driver

import (
	"math/bits"
	"time"

	"github.com/canvassdb/canvass/internal/pb"
)

// The commit delay's buckets double from firstBound, to about a day and a half.
const (
	firstBound = 250 * time.Microsecond
	buckets    = 30
)

// Stats counts what has happened since Open.
type Stats struct {
	Rounds, Ballots              uint64
	Committed, Rejected, Partial uint64
	Elections, Snapshots         uint64
	Links                        int
	JournalBytes                 int64
	// Delays counts this node's transactions by the time to their outcome; see
	// DelayBound. The last counts all that are slower.
	Delays   [buckets + 1]uint64
	DelaySum time.Duration

	// diskDelay is a running mean of the time that a journal write takes.
	diskDelay time.Duration
}

// DelayBound is the upper bound of Stats.Delays[i].
func DelayBound(i int) time.Duration { return firstBound << i }

func (s *Stats) observe(delay time.Duration) {
	s.Delays[min(bits.Len64(uint64(max(delay-1, 0)/firstBound)), buckets)]++
	s.DelaySum += delay
}

func (s *Stats) count(state pb.Outcome_State) {
	switch state {
	case pb.Outcome_COMMITTED:
		s.Committed++
	case pb.Outcome_PARTIAL:
		s.Partial++
	default:
		s.Rejected++
	}
}

// Stats returns the counters.
func (d *Driver) Stats() Stats {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.stats
	s.Links = len(d.links)
	return s
}
