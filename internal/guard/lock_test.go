package guard

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncruces/go-sqlite3"
)

func TestOpenOutlastsALongCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "db")
		holder, err := sqlite3.Open(path)
		if err == nil {
			err = holder.Exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; CREATE TABLE t(x)`)
		}
		if err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		time.AfterFunc(6*time.Second, func() { _ = holder.Close() })
		r, err := OpenReader(Options{Path: path})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		if waited := time.Since(began); waited < 6*time.Second {
			t.Errorf("the lock was free after %v", waited)
		}
	})
}
