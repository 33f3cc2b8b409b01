package driver

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/pb"
)

func TestCloseTakesItsLocksInTheOrderOfInstall(t *testing.T) {
	s := newStepped(t)
	// An Install has its first lock when Close begins.
	s.tending.pruning.Lock()
	go func() {
		defer s.tending.pruning.Unlock()
		for s.Readable() == nil {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
		if s.applying.TryLock() {
			s.applying.Unlock()
		} else {
			t.Error("Close and Install wait for each other")
		}
	}()
}

func woken(ch chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// A slow round outlasts the tending that its flush asked for, and its held commit may yet fail.
func TestTendingFollowsEachAppliedRound(t *testing.T) {
	s := newStepped(t)
	s.offer("CREATE TABLE t (v)")
	s.flush()
	woken(s.tending.wanted)
	if s.applyNext(t.Context()); !woken(s.tending.wanted) {
		t.Error("nothing would notice a failed commit")
	}
	if s.applyNext(t.Context()); woken(s.tending.wanted) {
		t.Error("an idle cluster would never sleep")
	}
}

// Only the applier opens the database again if an Install has left it closed.
func TestAFailedInstallWakesTheApplier(t *testing.T) {
	s := newStepped(t)
	woken(s.applyWanted)
	if s.Install(&pb.Base{Round: 9}, filepath.Join(t.TempDir(), "missing")) == nil || !woken(s.applyWanted) {
		t.Error("the applier sleeps on")
	}
}
