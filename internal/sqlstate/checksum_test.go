package sqlstate

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"
)

func TestChangedValueIsNeverRead(t *testing.T) {
	for _, origin := range []string{"founded", "installed"} {
		r := newCounter(t, defaultLimits())
		if origin == "installed" {
			_, err := r.Install(r.snapshot())
			check(t, err)
		}
		r.commit(1, sql(`CREATE TABLE t(x)`, `INSERT INTO t VALUES(upper('needle'))`))
		check(t, r.Close())
		data, err := os.ReadFile(r.path)
		check(t, errors.Join(err, os.WriteFile(r.path, bytes.Replace(data, []byte("NEEDLE"), []byte("NOODLE"), 1), 0o600)))
		r.restart()

		view, err := r.View()
		check(t, err)
		errs := map[string]error{"backup": r.Backup(t.Context(), io.Discard)}
		_, errs["view"] = view.Query(t.Context(), statements(`SELECT x FROM t`))
		check(t, view.Close())
		_, errs["query"] = r.Query(t.Context(), statements(`SELECT x FROM t`))
		_, errs["snapshot"] = r.Snapshot(t.Context(), r.path+".snapshot")
		_, errs["apply"] = r.Apply(t.Context(), []Round{r.round(r.entry(1, sql(`INSERT INTO t SELECT x FROM t`)))})
		for reader, err := range errs {
			if !errors.Is(err, ErrDamaged) {
				t.Errorf("%s, %s: %v", origin, reader, err)
			}
		}
	}
}

func TestBackupHasNoPageChecksums(t *testing.T) {
	var backup bytes.Buffer
	check(t, newCounter(t, defaultLimits()).Backup(t.Context(), &backup))
	if reserved := backup.Bytes()[20]; reserved != 0 {
		t.Errorf("each page has %d bytes reserved", reserved)
	}
}

func TestLargeCopyOfPagesStillInTheLog(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(1, sql(`CREATE TABLE t(x)`, `INSERT INTO t VALUES(randomblob(6000000))`))
	check(t, r.Backup(t.Context(), io.Discard))
	_, err := r.Install(r.snapshot())
	check(t, err)
	r.want(`SELECT length(substr(x, 2)) FROM t`, "5999999")
}
