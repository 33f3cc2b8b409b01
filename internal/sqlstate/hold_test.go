package sqlstate

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/pb"
)

// applyHeld applies a round, and keeps its batch from being committed by the idle timer.
func (r *replica) applyHeld(e Entry) *pass {
	r.t.Helper()
	if freeSpace(r.path) < r.lim.holdRoom {
		r.t.Skip("no batch is held on this disk")
	}
	r.db.log.writing.Lock()
	if h := &r.db.holding; h.idle != nil {
		h.idle.Stop()
	}
	r.db.holding.idle, r.db.holding.since = time.AfterFunc(time.Hour, func() {}), time.Time{}
	r.db.log.writing.Unlock()
	r.mu.Lock()
	r.readAt = time.Time{}
	r.mu.Unlock()
	r.decide(e)
	if r.db.holding.pass == nil {
		r.t.Fatal("the batch was not held")
	}
	return r.db.holding.pass
}

func TestAReadSeesAHeldBatch(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.applyHeld(r.entry(1, sql(increment)))
	r.applyHeld(r.entry(1, sql(increment)))
	if r.shown.Round >= r.Position().Round || r.Head(1) != 2 {
		t.Fatalf("committed %d, answered %d, head %d", r.shown.Round, r.Position().Round, r.Head(1))
	}
	r.want(`SELECT n FROM c`, "2")
}

func TestAnsweredRoundsOutliveAFailedCommit(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.applyHeld(r.entry(1, sql(increment)))
	r.applyHeld(r.entry(1, sql(increment))).finish = func() error { return errors.New("disk full") }
	answered := r.Position()

	// A read may fail, but may not go back.
	if _, err := r.Query(t.Context(), []*pb.Statement{{Sql: `SELECT n FROM c`}}); err == nil || !strings.Contains(err.Error(), "disk full") {
		t.Fatalf("the read gave %v", err)
	}
	if a := r.apply(); len(a.Outcomes) != 0 || a.Round != answered.Round || !bytes.Equal(r.shown.Digest[:], answered.Digest) {
		t.Fatalf("after mending: %+v, want %+v", a, answered)
	}
	r.want(`SELECT n FROM c`, "2")
	rounds, _, err := r.Changes(1)
	if check(t, err); len(rounds) != 2 {
		t.Fatalf("%d rounds of changes", len(rounds))
	}
}

func TestALostBatchRunsItsAnsweredRoundsAgain(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.applyHeld(r.entry(1, sql(increment)))
	a := r.apply(r.round(r.entry(1, sql(`UPDATE OR ROLLBACK c SET n = -1`)), r.entry(1, sql(increment))))
	if len(a.Outcomes) != 2 || a.FirstIndex != 3 {
		t.Fatalf("%+v", a)
	}
	wantRejected(t, a.Outcomes[0], "CHECK")
	r.want(`SELECT n FROM c`, "2")
}

// The checkpoint's connection then finds the log changed since it first read it.
func TestACheckpointCommitsTheHeldBatchAndTheLogStartsAgain(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(1, sql(`CREATE TABLE big AS SELECT zeroblob(1000000)`))
	r.want(`SELECT n FROM c`, "0")
	r.applyHeld(r.entry(1, sql(increment)))
	check(t, r.db.log.checkpoint())
	r.commit(1, sql(increment))
	r.want(`SELECT n FROM c`, "2")
	if frames := r.db.log.length(); frames > 20 {
		t.Fatalf("the log has %d frames", frames)
	}
}

func TestAnApplyThatWaitedOnADoubtfulCommitRepeatsNothing(t *testing.T) {
	r := newCounter(t, defaultLimits())
	held, db := r.applyHeld(r.entry(1, sql(increment))), r.db
	next, applied := r.round(r.entry(1, sql(increment))), make(chan error, 1)
	held.finish = func() error {
		go func() {
			_, err := r.Apply(t.Context(), []Round{next})
			applied <- err
		}()
		time.Sleep(100 * time.Millisecond)
		return errors.Join(db.log.commit(db.machine.w), errors.New("failed after it took effect"))
	}
	db.log.writing.Lock()
	db.log.release()
	db.log.writing.Unlock()
	if err := <-applied; err != nil {
		t.Log(err)
		r.apply(next)
	}
	r.want(`SELECT n FROM c`, "2")
}

// Linux reports a failed write-back once, and then takes the pages for written.
func TestALogThatFailedToSyncIsNotTrustedAgain(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(1, sql(increment))
	r.Release()
	failing, err := os.Open(r.path + "-wal")
	check(t, err)
	check(t, failing.Close())
	working := r.db.log.file
	r.db.log.file = failing
	if _, err := r.Sync(); err == nil {
		t.Fatal("the sync did not fail")
	}
	r.db.log.file = working
	round, err := r.Sync()
	check(t, err)

	data, err := os.ReadFile(r.path)
	check(t, err)
	path := filepath.Join(t.TempDir(), "without-log")
	check(t, os.WriteFile(path, data, 0o600))
	left, err := Open(path)
	check(t, err)
	defer left.Close()
	if got := left.Position().Round; got < round {
		t.Fatalf("round %d was called durable, and a power loss leaves round %d", round, got)
	}
}
