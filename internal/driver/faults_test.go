package driver

import (
	"crypto/ed25519"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/journal"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stepped is a sole voter whose flushing and applying the test does by hand.
type stepped struct {
	*Driver
	t *testing.T
}

func newStepped(t *testing.T) stepped {
	dir := t.TempDir()
	cfg := Config{
		Self: 1, Journal: filepath.Join(dir, "journal"), Database: filepath.Join(dir, "database"), HistoryBytes: 1 << 20,
		MaxPendingTxns: 100, MaxPendingBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler), Changed: func() {},
	}
	founder := &pb.Member{Key: make([]byte, ed25519.PublicKeySize), Name: "a"}
	j, err := journal.Create(cfg.Journal, replica.Genesis(roster.Found(founder, sqlstate.Engine)))
	check(t, err)
	check(t, j.Close())
	d, err := Open(t.Context(), cfg)
	check(t, err)
	d.stop()
	d.running.Wait()
	d.ctx = t.Context()
	t.Cleanup(func() { check(t, d.Close()) })
	return stepped{d, t}
}

func (s stepped) offer(sql string) *Ticket {
	s.t.Helper()
	body, err := (&pb.Body{Statements: []*pb.Statement{{Sql: sql}}}).MarshalVT()
	check(s.t, err)
	ticket, err := s.Submit(lane.Draft{Body: body}, false)
	check(s.t, err)
	return ticket
}

func (s stepped) commit(sql string) *Ticket {
	s.t.Helper()
	ticket := s.offer(sql)
	s.flush()
	s.applyNext(s.t.Context())
	return ticket
}

func ended(t *Ticket) bool {
	select {
	case <-t.Done:
		return true
	default:
		return false
	}
}

func TestUnreportedOutcomeHoldsUpNoLaterOne(t *testing.T) {
	s := newStepped(t)
	first := s.offer("CREATE TABLE t (v)")
	s.flush()
	// As when a commit takes effect and yet returns an error.
	_, err := s.state.Apply(t.Context(), []sqlstate.Round{stateRound(s.replica.Rounds(0)[0])})
	check(t, err)
	for _, ticket := range []*Ticket{first, s.commit("INSERT INTO t VALUES (1)")} {
		if !ended(ticket) || ticket.Outcome.GetState() != pb.Outcome_COMMITTED {
			t.Errorf("%s has the outcome %v", ticket.ID, ticket.Outcome)
		}
	}
}

func TestStoppedMemberEndsItsWaits(t *testing.T) {
	s := newStepped(t)
	decided := s.offer("CREATE TABLE t (v)")
	s.flush()
	undecided := s.offer("INSERT INTO t VALUES (1)")
	s.Update(func(r *replica.Replica) { r.Dismiss("a was removed") })
	s.flush()
	if !ended(undecided) || undecided.Outcome != nil || s.Stored(undecided) != nil {
		t.Error("the undecided write is not answered as stored and pending")
	}
	if s.applyNext(t.Context()); !ended(decided) || decided.Outcome == nil {
		t.Error("the decided write lost its outcome")
	}
}

func TestRepairByAnOlderSnapshotTakesNoReadBack(t *testing.T) {
	s, path := newStepped(t), filepath.Join(t.TempDir(), "snapshot")
	s.commit("CREATE TABLE t (v)")
	at, err := s.state.Snapshot(t.Context(), path)
	check(t, err)
	base, err := s.replica.BaseAt(at.Round)
	check(t, err)
	s.commit("INSERT INTO t VALUES (1)")
	s.Damaged(errors.New("damaged"))
	check(t, s.Install(base, path))
	if s.Readable() == nil {
		t.Error("it serves the state from before a write that it has answered")
	}
	if _, needed := s.Need(); needed {
		t.Error("it wants another snapshot")
	}
	s.applyNext(t.Context())
	check(t, s.Readable())
}

type idleLink struct{}

func (idleLink) Send(*pb.Sync)      {}
func (idleLink) RTT() time.Duration { return 0 }

func TestDamagedDatabaseIsNotCopiedOnlyFromADissenter(t *testing.T) {
	s := newStepped(t)
	s.commit("CREATE TABLE t (v)")
	s.health.note([]replica.Digest{{Member: 2, Round: 1, Digest: []byte("another")}})
	s.compareDigests()
	s.LinkUp(3, idleLink{})
	s.Damaged(errors.New("damaged"))
	if need, _ := s.Need(); !slices.Equal(need.From, []uint32{3}) {
		t.Errorf("it would copy from %v", need.From)
	}
}

func TestFailedJournalWriteIsGoneForGood(t *testing.T) {
	s := newStepped(t)
	s.commit("CREATE TABLE t (v)")
	check(t, s.journal.Close())
	lost := s.commit("INSERT INTO t VALUES ('lost')")
	if err := s.Stored(lost); err == nil || !strings.Contains(err.Error(), "not stored") {
		t.Fatal(err)
	}
	s.journal = nil
	views := s.Signals.Applied.Next()
	s.flush()
	select {
	case <-views:
	default:
		t.Error("a tentative view would keep the lost write")
	}
	if kept := s.commit("INSERT INTO t VALUES ('kept')"); kept.ID != lost.ID || !ended(kept) || s.Stored(lost) == nil {
		t.Errorf("lost %s, then kept %s", lost.ID, kept.ID)
	}
}
