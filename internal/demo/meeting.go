package demo

import (
	"context"
	"reflect"
	"time"

	"github.com/canvassdb/canvass"
)

// lull is how long two devices must have had nothing new to say before they part.
const lull = 120 * time.Millisecond

// rota gives the nth pair to meet. The first two pairs have nobody in common, so
// two agents compete, and any five in a row form a ring through all the devices.
func rota(n int) []string {
	all := devices()
	return []string{all[2*n%len(all)], all[(2*n+1)%len(all)]}
}

// meet puts a pair in range of each other, with no other link anywhere, and
// returns once they have swapped all that they know. They are left in range.
func (w *world) meet(ctx context.Context, pair []string) error {
	if err := w.isolate(ctx); err != nil {
		return err
	}
	w.group(pair)
	var last knowledge
	var since time.Time
	return until(ctx, pair[0]+" and "+pair[1]+" to meet", func() bool {
		a, b := w.status(pair[0]), w.status(pair[1])
		now := knows(a)
		if a.VotersInReach < 2 || b.VotersInReach < 2 || !reflect.DeepEqual(now, knows(b)) || !reflect.DeepEqual(now, last) {
			last, since = now, time.Now()
			return false
		}
		return time.Since(since) >= lull
	})
}

// knowledge is what two devices have in common once they have met.
type knowledge struct {
	applied, open uint64
	pending       int
	ballots       []canvass.Ballot
}

func knows(s canvass.Status) knowledge {
	return knowledge{applied: s.Round, open: s.Open.Number, pending: s.Pending, ballots: s.Open.Ballots}
}
