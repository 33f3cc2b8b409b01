package driver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
)

// A snapshot goes into the database before the journal. Left between the two, a
// member could give nobody a snapshot, and the member that needs one may be the
// rest of its majority. So the protocol's part is saved first, beside the database.

const baseMark = ".base-"

func basePath(database string, round uint64) string {
	return fmt.Sprintf("%s%s%d", database, baseMark, round)
}

// installDatabase makes a snapshot the database, and keeps only its base.
func (d *Driver) installDatabase(base *pb.Base, path string) error {
	raw, err := base.MarshalVT()
	if err != nil {
		return err
	}
	saved := basePath(d.cfg.Database, base.Round)
	if err := folder.WriteChecked(saved, raw); err != nil {
		return err
	}
	at, err := d.state.Install(path)
	if err != nil {
		d.installFailed = true
		return err
	}
	if at.Round != base.Round {
		err = fmt.Errorf("the snapshot holds round %d and claims round %d", at.Round, base.Round)
		d.Damaged(err)
		return err
	}
	dir := filepath.Dir(saved)
	entries, _ := os.ReadDir(dir) // one that stays does no harm
	for _, e := range entries {
		if name := e.Name(); strings.HasPrefix(name, filepath.Base(d.cfg.Database)+baseMark) && name != filepath.Base(saved) {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
	return nil
}

// loadBase checks what it reads, since a base with a wrong round or roster would go into the journal for good.
func loadBase(path string) (*pb.Base, error) {
	raw, err := folder.ReadChecked(path)
	if err != nil {
		return nil, err
	}
	base := &pb.Base{}
	return base, base.UnmarshalVT(raw)
}

// FinishInstall brings a restored replica up to the round of its database, if a
// snapshot reached that and not the journal.
func FinishInstall(r *replica.Replica, database string, round uint64) error {
	if round <= r.Decided() {
		return nil
	}
	base, err := loadBase(basePath(database, round))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = r.Install(base)
	}
	if err != nil {
		return fmt.Errorf("cannot finish installing the snapshot of round %d: %w", round, err)
	}
	return nil
}

// finishInstall only logs a failure: the other members can still bring this one up to date.
func (d *Driver) finishInstall() {
	if err := FinishInstall(d.replica, d.cfg.Database, d.state.Position().Round); err != nil {
		d.cfg.Logger.Warn("the database is ahead of the journal", "error", err)
	}
}

// finishFailedInstall is for when the database is open again after an install
// that failed, since it may have opened as the snapshot.
func (d *Driver) finishFailedInstall() {
	d.installFailed = false
	d.Update(func(*replica.Replica) { d.finishInstall() })
	d.databaseReplaced()
}
