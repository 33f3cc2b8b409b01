//go:build torture

package e2e

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
)

func (n *node) folderMiB() float64 {
	var size int64
	_ = filepath.WalkDir(n.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += fileSize(path)
		}
		return nil // files come and go
	})
	return float64(size) / (1 << 20)
}

// count commits this many transactions that each add one to the counter.
func (all team) count(updates int64) {
	t := all[0].t
	var sent atomic.Int64
	var failure atomic.Pointer[error]
	var clients sync.WaitGroup
	for i := range 256 {
		api := all[i%len(all)].api.Load()
		clients.Go(func() {
			for sent.Add(1) <= updates {
				if _, err := api.Execute(t.Context(), canvass.SQL("UPDATE counter SET n = n + 1")); err != nil {
					failure.Store(&err)
					return
				}
			}
		})
	}
	if clients.Wait(); failure.Load() != nil {
		t.Fatal(*failure.Load())
	}
}

func TestMemberMissesAMillionUpdates(t *testing.T) {
	const updates, steps = 1_000_000, 10
	all := newTeam(t, 3)
	away, others := all[2], all[:2]
	away.commit("CREATE TABLE counter(n); INSERT INTO counter VALUES(0); CREATE TABLE gates(gate UNIQUE)")
	all.settle()
	away.kill()
	others[0].commit("INSERT INTO gates VALUES('taken')")
	others.kill()

	// Two of its writes get out by file and are decided before the million. A third stays with it.
	away.start()
	won, lost := away.queue("INSERT INTO gates VALUES('free') RETURNING gate"), away.queue("INSERT INTO gates VALUES('taken')")
	stick := filepath.Join(t.TempDir(), "stick")
	away.succeed("", "carry", "out", stick)
	kept := away.queue("INSERT INTO gates SELECT n FROM counter RETURNING gate")
	away.kill()
	others.start()
	others[0].succeed("", "carry", "in", stick)
	others[0].outcome(lost)
	others.await("a majority", func(s canvass.Status) bool { return s.Majority })

	began, sizes := time.Now(), map[*node][]float64{}
	for range steps {
		others.count(updates / steps)
		for _, n := range others {
			sizes[n] = append(sizes[n], n.folderMiB())
		}
	}
	t.Logf("%d updates took %v", updates, time.Since(began).Round(time.Second))
	for n, size := range sizes {
		t.Logf("%s's folder in MiB, every %d updates: %.0f", n.name, updates/steps, size)
		if middle, last := slices.Max(size[:6]), slices.Max(size[6:]); last > 1.1*middle {
			t.Errorf("it grew from at most %.0f MiB to %.0f MiB", middle, last)
		}
	}

	began = time.Now()
	away.start()
	if txn := away.outcome(kept); txn.State != canvass.Committed || txn.Results[0].Values[0][0] != int64(updates) {
		t.Errorf("the write that it kept: %+v", txn)
	}
	t.Logf("it caught up in %v", time.Since(began))
	if txn := away.outcome(won); txn.State != canvass.Committed || len(txn.Results) != 1 || txn.Results[0].Values[0][0] != "free" {
		t.Errorf("the claim that won: %+v", txn)
	}
	if txn := away.outcome(lost); txn.State != canvass.Rejected || !strings.Contains(txn.Error, "UNIQUE constraint failed: gates.gate") {
		t.Errorf("the claim that lost: %+v", txn)
	}
	all.agree()
}
