package e2e

import (
	"fmt"
	"testing"
	"time"
)

func TestKillingEachNodeUnderLoad(t *testing.T) {
	t.Parallel()
	all := newTeam(t, 3)
	l := startLoad(all, uint64(setting(t, "E2E_SEED", 1)))
	for range 3 {
		for _, n := range all {
			l.awaitCommits(all)
			n.kill()
			l.awaitCommits(all.without(n))
			n.start()
		}
	}
	l.awaitCommits(all)
	all.kill()
	all.start()
	l.awaitCommits(all)
	l.verify(all)
}

// takeover kills the top members of five under load, and returns how long the
// survivors took to follow the highest of them.
func takeover(t *testing.T, dead int) time.Duration {
	all := newTeam(t, 5)
	survivors := all[:len(all)-dead]
	all.awaitLightServer()
	l := startLoad(survivors, 1)
	l.awaitCommits(survivors)

	killed := time.Now()
	all[len(survivors):].kill()
	survivors.awaitLightServer()
	took := time.Since(killed)
	l.awaitCommits(survivors)

	joiner := newNode(t, "joiner")
	joiner.start("--join", survivors[0].invite())
	joiner.commit("CREATE TABLE greeting(text)")
	l.verify(append(survivors.without(), joiner))

	pause := l.longestPause(killed, killed.Add(took))
	t.Logf("took over after %v; the longest pause in commits meanwhile was %v", took, pause)
	if pause >= took {
		t.Error("nothing committed while there was no light server")
	}
	return took
}

// longestPause is the longest time in a span in which no write was answered as committed.
func (l *load) longestPause(from, to time.Time) (longest time.Duration) {
	for _, o := range l.history {
		if at := l.began.Add(time.Duration(o.end)); o.kind != read && o.answer == committed && at.After(from) && at.Before(to) {
			longest, from = max(longest, at.Sub(from)), at
		}
	}
	return max(longest, to.Sub(from))
}

func TestLightServerIsReplaced(t *testing.T) {
	t.Parallel()
	for dead := 1; dead <= 2; dead++ {
		t.Run(fmt.Sprintf("top %d killed", dead), func(t *testing.T) {
			t.Parallel()
			takeover(t, dead)
		})
	}
}
