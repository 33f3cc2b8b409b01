package sqlstate

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

func TestInstallAnEarlierSnapshot(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(1, acquire("a", "tug"))
	want, snapshot := r.Position(), r.snapshot()
	r.commit(2, sql(increment))
	r.commit(1, lockOp(pb.LockOp_RELEASE, 1))
	later, v := r.Position(), r.view()

	got, err := r.Install(snapshot)
	check(t, err)
	if got.Round != 2 || !bytes.Equal(got.Digest, want.Digest) || r.Head(2) != 0 || len(r.Locks()) != 1 {
		t.Fatalf("at %v, with locks %v", got, r.Locks())
	}
	r.want(`SELECT n FROM c`, "0")
	if _, err := v.Query(t.Context(), nil); !errors.Is(err, ErrStale) {
		t.Error(err)
	}
	if left, _ := os.ReadDir(filepath.Dir(snapshot)); len(left) != 0 {
		t.Errorf("%v are left", left)
	}
	if _, _, err := r.Changes(1); !errors.Is(err, ErrForgotten) {
		t.Error(err)
	}
	if !bytes.Equal(r.apply(r.rounds[2:]...).Digest, later.Digest) {
		t.Error("the same rounds gave another digest")
	}
}

func TestSnapshotWaitsForTheEndOfARound(t *testing.T) {
	r, round := stopMidRound(t)
	path := filepath.Join(t.TempDir(), "snapshot")
	err := r.use(t.Context(), func(ctx context.Context, db *database) error {
		_, err := db.copyTo(ctx, path, true)
		return err
	})
	if !errors.Is(err, errMidRound) {
		t.Fatal(err)
	}
	done := make(chan Position)
	go func() {
		at, err := r.Snapshot(t.Context(), path)
		if err != nil {
			t.Error(err)
		}
		done <- at
	}()
	want := r.apply(round)
	if got := <-done; got.Round != 2 || !bytes.Equal(got.Digest, want.Digest) {
		t.Fatalf("%+v", got)
	}
}

func TestDamagedSnapshotIsRefused(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(1, sql(`CREATE TABLE t(x)`, `CREATE INDEX i ON t(x)`, `INSERT INTO t VALUES(upper('needle'))`))
	path := r.snapshot()
	good, err := os.ReadFile(path)
	check(t, err)
	changed := bytes.Replace(good, []byte("NEEDLE"), []byte("NOODLE"), 1)
	r.commit(1, sql(increment))
	for name, data := range map[string][]byte{
		"empty": nil, "cut short": good[:len(good)/2], "changed": changed, "damaged at the sender": changed[:len(good)-32],
	} {
		check(t, os.WriteFile(path, data, 0o600))
		if name == "damaged at the sender" {
			check(t, withFile(path, os.O_RDWR, seal))
		}
		if _, err := r.Install(path); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
		r.want(`SELECT n FROM c`, "1")
	}
}

func TestDamageIsNamedAndMended(t *testing.T) {
	r := newCounter(t, defaultLimits())
	snapshot, page := r.snapshot(), r.count(`SELECT rootpage FROM sqlite_schema WHERE name = 'c'`)
	check(t, r.Close())
	check(t, withFile(r.path, os.O_RDWR, func(f *os.File) error {
		_, err := f.WriteAt(bytes.Repeat([]byte{0xff}, 100), (page-1)*4096)
		return err
	}))
	r.restart()
	round := r.round(r.entry(1, sql(increment)))
	_, queryErr := r.Query(t.Context(), statements(`SELECT n FROM c`))
	if _, err := r.Apply(t.Context(), []Round{round}); !errors.Is(err, ErrDamaged) || !errors.Is(queryErr, ErrDamaged) {
		t.Fatal(err, queryErr)
	}
	check(t, r.Close())
	if at, err := InstallFile(snapshot, r.path); err != nil || at.Round != 1 {
		t.Fatal(at, err)
	}
	r.restart()
	wantCommitted(t, r.apply(round).Outcomes[0])
}

func TestOpenFinishesAnInterruptedInstall(t *testing.T) {
	r := newCounter(t, defaultLimits())
	snapshot := r.snapshot()
	r.commit(1, sql(increment))
	oldLog, err := os.ReadFile(r.path + "-wal")
	check(t, errors.Join(err, r.Close()))
	check(t, errors.Join(os.WriteFile(r.path+"-wal", oldLog, 0o600), os.Rename(snapshot, r.path+installMark)))
	r.restart()
	if r.want(`SELECT n FROM c`, "0"); r.Position().Round != 1 {
		t.Fatal(r.Position())
	}
}

func TestBackupIsAPlainFile(t *testing.T) {
	r := newCounter(t, smallLimits())
	r.commit(1, sql(
		`CREATE TABLE a(id INTEGER PRIMARY KEY AUTOINCREMENT, key DEFAULT (uuid()), day)`,
		`CREATE INDEX by_day ON a(date(day))`,
		`CREATE TABLE b(x)`,
		`CREATE TRIGGER copy AFTER INSERT ON a BEGIN INSERT INTO b VALUES(new.id); END`,
		`CREATE VIRTUAL TABLE words USING fts5(text)`,
		`INSERT INTO a(day) VALUES('2020-01-01'), ('2020-01-02'), ('2020-01-03')`,
		`DELETE FROM a WHERE id = 3`, `DELETE FROM b WHERE x = 1`, `INSERT INTO words VALUES('hello')`, `PRAGMA user_version = 12`))
	r.churn(1, 1000, increment+` -- a secret`)
	_, err := r.Install(r.snapshot())
	check(t, err)
	var file bytes.Buffer
	check(t, r.Backup(t.Context(), &file))
	if bytes.Contains(file.Bytes(), []byte("secret")) || bytes.Contains(file.Bytes(), []byte("_canvass")) || file.Bytes()[18] != 1 {
		t.Error("the backup has traces of our own tables, or needs a write-ahead log")
	}
	if left, _ := os.ReadDir(filepath.Dir(r.path)); len(left) != 3 {
		t.Errorf("%v are left", left)
	}
	path := filepath.Join(t.TempDir(), "backup")
	check(t, os.WriteFile(path, file.Bytes(), 0o600))
	for query, want := range map[string]string{
		`PRAGMA integrity_check`: "ok", `PRAGMA user_version`: "12", `PRAGMA application_id`: "0",
		`SELECT rowid FROM b`: "2 3", `SELECT seq FROM sqlite_sequence`: "3", `SELECT c0 FROM words_content`: "hello",
		`SELECT name FROM sqlite_schema WHERE type != 'table' ORDER BY 1`: "by_day copy",
	} {
		var rows []string
		check(t, withPlain(path, func(c plain) error {
			return c.Own(query, func(s *sqlite3.Stmt) error {
				rows = append(rows, s.ColumnText(0))
				return nil
			})
		}))
		if got := strings.Join(rows, " "); got != want {
			t.Errorf("%s gave %q, want %q", query, got, want)
		}
	}
}
