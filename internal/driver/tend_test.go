package driver

import (
	"testing"
	"time"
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
