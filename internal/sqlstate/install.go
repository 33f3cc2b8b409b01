package sqlstate

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/sqlstate/overlay"
)

// installMark follows the database's name in the name of a checked snapshot
// that is to replace it. A database is several files, which cannot be swapped
// in one step, so taking that name is the moment of installation: whoever
// finds such a file finishes the job.
const installMark = ".install"

// Install checks the snapshot at path and atomically and durably makes it the
// database, consuming the file, which must be on the same file system. A crash
// leaves the old or the new one, whole. The snapshot may be of an earlier round
// than the current one.
func (s *Store) Install(path string) (Position, error) {
	if errors.Is(s.down, ErrClosed) {
		return Position{}, ErrClosed
	}
	if _, err := checkSnapshot(path); err != nil {
		return Position{}, err
	}
	// Failing to close the old database cleanly is no reason to keep it.
	_ = s.detach()
	defer s.swap.Unlock()
	s.owed = nil
	if err := errors.Join(renameDurably(path, s.path+installMark), s.attach()); err != nil {
		return Position{}, fmt.Errorf("cannot install a snapshot: %w", err)
	}
	return s.db.machine.position(), nil
}

// InstallFile is Install for a database that is not open: missing, or too damaged to open.
func InstallFile(snapshot, path string) (Position, error) {
	h, err := checkSnapshot(snapshot)
	if err != nil {
		return Position{}, err
	}
	if err = renameDurably(snapshot, path+installMark); err == nil {
		err = finishInstall(path)
	}
	if err != nil {
		return Position{}, fmt.Errorf("cannot install a snapshot: %w", err)
	}
	return h.position(), nil
}

// finishInstall moves a checked snapshot into place, if one is waiting. It is
// safe to repeat from any point.
func finishInstall(path string) error {
	err := withFile(path+installMark, os.O_RDWR, func(f *os.File) error {
		info, err := f.Stat()
		if err != nil {
			return err
		}
		// Some file systems have no modes to set.
		_ = f.Chmod(0o600)
		if err := f.Truncate(info.Size() - info.Size()%overlay.PageSize); err != nil {
			return err
		}
		return f.Sync()
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// The old write-ahead log must be gone for good before the new file appears.
	if err := errors.Join(removeSidecars(path), syncDir(filepath.Dir(path))); err != nil {
		return err
	}
	return renameDurably(path+installMark, path)
}

// checkSnapshot reads all of a snapshot, and syncs it.
func checkSnapshot(path string) (h header, err error) {
	if path, err = filepath.Abs(path); err == nil {
		err = withFile(path, os.O_RDWR, checkSeal)
	}
	if err == nil {
		h, err = checkContents(path)
	}
	if err != nil {
		return h, fmt.Errorf("cannot use the snapshot %s: %w", path, err)
	}
	return h, nil
}

func checkSeal(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size()%overlay.PageSize != sha256.Size {
		return fmt.Errorf("%w: it is cut short, or is not a snapshot", ErrDamaged)
	}
	sum := sha256.New()
	if _, err := io.CopyN(sum, f, info.Size()-sha256.Size); err != nil {
		return err
	}
	want, err := io.ReadAll(f)
	if err != nil {
		return err
	}
	if !bytes.Equal(sum.Sum(nil), want) {
		return fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	return f.Sync()
}

// checkContents finds damage that the sender's own database already had.
func checkContents(path string) (h header, err error) {
	if err := removeSidecars(path); err != nil {
		return h, err
	}
	defer func() { err = errors.Join(err, removeSidecars(path)) }()
	r, err := guard.OpenReader(guard.Options{Path: path})
	if err != nil {
		return h, err
	}
	defer r.Close()
	if empty, err := checkFormat(r); err != nil {
		return h, err
	} else if empty {
		return h, fmt.Errorf("%w: it is empty", ErrDamaged)
	}
	err = r.Own(`PRAGMA integrity_check(1)`, func(s *sqlite3.Stmt) error {
		if verdict := s.ColumnText(0); verdict != "ok" {
			return fmt.Errorf("%w: %s", ErrDamaged, verdict)
		}
		return nil
	})
	if err != nil {
		return h, err
	}
	if h, err = loadHeader(r); err == nil && h.Done > 0 {
		err = fmt.Errorf("%w: %w", ErrDamaged, errMidRound)
	}
	return h, err
}
