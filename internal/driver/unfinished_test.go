package driver

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

// decidedElsewhere returns a write that is pending here, and a snapshot that has decided it.
func (s stepped) decidedElsewhere() (ticket *Ticket, base *pb.Base, path string) {
	t := s.t
	t.Helper()
	ticket, path = s.offer("CREATE TABLE t (v)"), filepath.Join(t.TempDir(), "snapshot")
	other := newStepped(t)
	check(t, other.journal.Append(&pb.Batch{Txns: [][]byte{s.replica.Pending()[0].Raw}}))
	other.fail(errors.New("read the journal again"))
	other.resume()
	other.flush()
	other.applyNext(t.Context())
	at, err := other.state.Snapshot(t.Context(), path)
	check(t, err)
	base, err = other.replica.BaseAt(at.Round)
	check(t, err)
	return ticket, base, path
}

func TestSnapshotThatFailedYetWentInIsFinished(t *testing.T) {
	s := newStepped(t)
	ticket, base, path := s.decidedElsewhere()
	// A sidecar that cannot be removed fails the install after its point of no return.
	obstacle := s.cfg.Database + "-journal"
	check(t, os.MkdirAll(filepath.Join(obstacle, "full"), 0o700))
	if s.Install(base, path) == nil {
		t.Fatal("the install did not fail")
	}
	s.applyNext(t.Context())
	check(t, os.RemoveAll(obstacle))
	s.applyNext(t.Context())
	if round := s.state.Position().Round; round != base.Round {
		t.Fatalf("the database is at round %d", round)
	}
	if _, err := s.replica.BaseAt(base.Round); err != nil {
		t.Errorf("it can give no snapshot: %v", err)
	}
	if !ended(ticket) || ticket.Outcome.GetState() != pb.Outcome_COMMITTED {
		t.Errorf("the write has the outcome %v", ticket.Outcome)
	}
}

func TestDamagedBaseIsNotInstalled(t *testing.T) {
	s := newStepped(t)
	_, base, path := s.decidedElsewhere()
	check(t, s.installDatabase(base, path))
	saved := basePath(s.cfg.Database, base.Round)
	raw, err := os.ReadFile(saved)
	check(t, err)
	for i := range raw {
		raw[i] ^= 2
		check(t, os.WriteFile(saved, raw, 0o600))
		if err := FinishInstall(s.replica, s.cfg.Database, base.Round); err == nil || s.replica.Decided() != 0 {
			t.Fatalf("damage at byte %d of the base of round %d leads to round %d: %v", i, base.Round, s.replica.Decided(), err)
		}
		raw[i] ^= 2
	}
	check(t, os.WriteFile(saved, raw, 0o600))
	check(t, FinishInstall(s.replica, s.cfg.Database, base.Round))
}
