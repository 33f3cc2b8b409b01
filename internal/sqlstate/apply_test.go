package sqlstate

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func TestApplyReportsWhatItDid(t *testing.T) {
	r := newCounter(t, defaultLimits())
	note := r.entry(2, nil)
	note.Note = "admit till-2"
	a := r.apply(r.round(r.entry(1, sql(violation)), note), r.round(), r.round(r.entry(1, nil)))
	if a.Round != 4 || a.FirstIndex != 2 || len(a.Outcomes) != 3 || a.Wrote || a.LocksChanged {
		t.Fatalf("%+v", a)
	}
	wantRejected(t, a.Outcomes[0], "CHECK")
	wantCommitted(t, a.Outcomes[1])
	if !r.apply(r.round(r.entry(1, sql(increment)))).Wrote || !r.apply(r.round(r.entry(1, sql(`PRAGMA user_version = 7`)))).Wrote {
		t.Error("a write was not reported")
	}
	if digest, ok := r.Digest(4); !ok || !bytes.Equal(digest, a.Digest) {
		t.Error("round 4 has another digest")
	}
	if _, ok := r.Digest(7); ok {
		t.Error("a future round has a digest")
	}
	r.Release()
	round, err := r.Sync()
	check(t, err)
	r.restart()
	if round != 6 || r.Position().Round != 6 || r.Head(1) != 4 || r.Head(3) != 0 {
		t.Errorf("synced %d, at %v, head %d", round, r.Position(), r.Head(1))
	}
	r.want(`PRAGMA user_version`, "7")
}

func TestApplyStopsAtARoundThatItCannotRun(t *testing.T) {
	r := newCounter(t, defaultLimits())
	first, next := r.round(r.entry(1, sql(increment))), r.round(r.entry(1, sql(increment)))
	newer := next
	newer.Engine++
	if a, err := r.Apply(t.Context(), []Round{first, newer}); !errors.Is(err, ErrEngine) || a.Round != 2 || len(a.Outcomes) != 1 {
		t.Fatalf("%+v, %v", a, err)
	}
	if _, err := r.Apply(t.Context(), []Round{first}); err == nil {
		t.Fatal("a round was applied twice")
	}
	first.Number = 3
	if _, err := r.Apply(t.Context(), []Round{first}); err == nil {
		t.Fatal("a transaction was applied twice")
	}
	r.apply(next)
	r.want(`SELECT n FROM c`, "2")
}

// midRound is a context that ends once a store has committed part of a round.
type midRound struct {
	context.Context
	s    *Store
	done uint64
}

func (c midRound) Err() error {
	if c.s.shown.Done >= c.done {
		return context.Canceled
	}
	return nil
}

// stopMidRound leaves a counter with the first two of a round's three entries applied.
func stopMidRound(t *testing.T) (*replica, Round) {
	r := newCounter(t, defaultLimits())
	const returning = increment + ` RETURNING n`
	round := r.round(r.entry(1, sql(returning)), r.entry(2, migrate(returning)), r.entry(1, sql(returning)))
	a, err := r.Apply(midRound{t.Context(), r.Store, 2}, []Round{round})
	if !errors.Is(err, context.Canceled) || a.Round != 1 || len(a.Outcomes) != 0 {
		t.Fatalf("%+v, %v", a, err)
	}
	r.want(`SELECT n FROM c`, "2")
	return r, round
}

func TestResumeInMidRound(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r, round := stopMidRound(t)
		if restart {
			r.restart()
		}
		got := r.apply(round)
		other := newReplica(t, defaultLimits())
		other.apply(r.rounds[0])
		want := other.apply(round)
		if !bytes.Equal(got.Digest, want.Digest) || got.FirstIndex != 2 || !slices.EqualFunc(got.Outcomes, want.Outcomes, (*pb.Outcome).EqualVT) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		r.want(`SELECT n FROM c`, "3")
		rounds, _, err := r.Changes(1)
		if restart && !errors.Is(err, ErrForgotten) || !restart && (len(rounds) != 1 || len(rounds[0].Changes) != 3) {
			t.Fatalf("restart %v: changes %+v, %v", restart, rounds, err)
		}
	}
}

func TestAFaultAfterACommitDoesNotRepeatIt(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.want(`SELECT n FROM c`, "0")
	round, m := r.round(r.entry(1, sql(increment))), r.db.machine
	p := newPass(m, []Round{round}, func() error { return errors.Join(m.w.Commit(), errors.New("lost answer")) })
	if p.advance(t.Context()) == nil {
		t.Fatal("no fault")
	}
	r.db.doubted.Store(true)
	if _, err := r.Apply(t.Context(), []Round{round}); err == nil || r.Position().Round != 2 {
		t.Fatalf("at round %d: %v", r.Position().Round, err)
	}
	r.commit(1, sql(increment))
	r.want(`SELECT n FROM c`, "2")
}

func TestTableRebuildKeepsChildRows(t *testing.T) {
	r := newReplica(t, defaultLimits())
	r.commit(1, sql(`CREATE TABLE p(id INTEGER PRIMARY KEY)`, `CREATE TABLE kid(p REFERENCES p ON DELETE CASCADE)`,
		`INSERT INTO p VALUES(1), (2)`, `INSERT INTO kid VALUES(1), (2)`))
	a := r.apply(r.round(
		r.entry(1, sql(`INSERT INTO kid VALUES(1)`)),
		r.entry(1, migrate(`CREATE TABLE q(id INTEGER PRIMARY KEY, name)`, `INSERT INTO q(id) SELECT id FROM p`, `DROP TABLE p`, `ALTER TABLE q RENAME TO p`)),
		r.entry(1, migrate(`DELETE FROM p`)),
		r.entry(1, sql(`DELETE FROM p WHERE id = 2`))))
	wantCommitted(t, a.Outcomes[1])
	wantRejected(t, a.Outcomes[2], "FOREIGN KEY")
	r.want(`SELECT p FROM kid`, "1 1")
}

func TestOpenRefusesOtherFiles(t *testing.T) {
	ours := func(path string) {
		s, err := Open(path)
		check(t, err)
		check(t, s.Close())
	}
	edit := func(path, sql string) { check(t, withPlain(path, func(c plain) error { return c.exec(sql) })) }
	for name, c := range map[string]struct {
		make func(path string)
		want error
		says string
	}{
		"text": {func(path string) { check(t, os.WriteFile(path, bytes.Repeat([]byte("text"), 999), 0o600)) }, ErrDamaged, "not a database"},
		"foreign": {func(path string) {
			check(t, os.WriteFile(path, nil, 0o600))
			edit(path, `CREATE TABLE t(x)`)
		}, ErrFormat, "did not make"},
		"newer": {func(path string) {
			ours(path)
			edit(path, `UPDATE _canvass_state SET data = 2 WHERE id = -2`)
		}, ErrFormat, "upgrade"},
		"cut short": {func(path string) {
			ours(path)
			check(t, os.Truncate(path, 8192))
		}, ErrDamaged, "malformed"},
	} {
		path := filepath.Join(t.TempDir(), "db")
		c.make(path)
		before, _ := os.ReadFile(path)
		if _, err := Open(path); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: %v", name, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

func TestFilesArePrivateAndTidy(t *testing.T) {
	r := newCounter(t, defaultLimits())
	left, err := createTemp(r.path)
	check(t, errors.Join(err, left.Close()))
	r.restart()
	r.commit(1, sql(increment))
	entries, err := os.ReadDir(filepath.Dir(r.path))
	check(t, err)
	for _, e := range entries {
		info, err := e.Info()
		check(t, err)
		if strings.Contains(e.Name(), tempMark) || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", e.Name(), info.Mode())
		}
	}
	check(t, r.Close())
	if entries, _ = os.ReadDir(filepath.Dir(r.path)); len(entries) != 1 {
		t.Errorf("%v are left after Close", entries)
	}
	if _, err := r.Query(t.Context(), nil); !errors.Is(err, ErrClosed) {
		t.Error(err)
	}
}

func TestIdleReadersAreClosed(t *testing.T) {
	r := newCounter(t, defaultLimits())
	p := r.db.readers
	for sql, want := range map[string]bool{`SELECT n FROM c`: true, increment: false, `SELECT nonsense`: false} {
		if got, err := r.ReadOnly(t.Context(), sql); got != want || err != nil {
			t.Errorf("%s: %v, %v", sql, got, err)
		}
	}
	for range 2 {
		p.timer.Stop()
		if p.sweep(); p.timer == nil {
			break
		}
	}
	if len(p.idle) != 0 || p.timer != nil {
		t.Fatalf("%d readers are open", len(p.idle))
	}
	r.want(`SELECT n FROM c`, "0")
}

func TestWriteAheadLogStaysShort(t *testing.T) {
	for _, views := range []bool{false, true} {
		r := newCounter(t, smallLimits())
		longest := 0
		var v *View
		for range 600 {
			r.commit(1, sql(increment))
			// Wait for the checkpoint, which a loaded machine may be slow to run.
			r.db.log.checkpointing.Lock()
			longest = max(longest, r.db.log.length())
			r.db.log.checkpointing.Unlock()
			if v != nil {
				v.Close()
			}
			if views {
				v = r.view().View
			}
		}
		if longest > 3*r.lim.walFrames {
			t.Errorf("views %v: the log reached %d frames", views, longest)
		}
	}
}

func TestFingerprint(t *testing.T) {
	of := func(r *pb.Result) string { return string(Fingerprint([]*pb.Result{r})) }
	base := of(&pb.Result{RowsAffected: 1, LastInsertId: 4})
	if len(base) != 8 || base != of(&pb.Result{RowsAffected: 1, LastInsertId: 5}) {
		t.Error("last_insert_id counts")
	}
	for _, r := range []*pb.Result{{}, {RowsAffected: 1, Error: "x"}, {RowsAffected: 1, Rows: []*pb.Row{{}}}} {
		if of(r) == base {
			t.Errorf("%+v does not count", r)
		}
	}
}
