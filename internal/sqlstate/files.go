package sqlstate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// tempMark follows the database's name in the names of its temporary files.
const tempMark = ".tmp-"

// createTemp makes a private file beside the database, where there is room for
// one of its size, and where Open will clear it away after a crash.
func createTemp(path string) (*os.File, error) {
	return os.CreateTemp(filepath.Dir(path), filepath.Base(path)+tempMark)
}

// removeTemps does what it can: a file that stays only takes up room.
func removeTemps(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), filepath.Base(path)+tempMark) {
			os.Remove(filepath.Join(filepath.Dir(path), e.Name()))
		}
	}
}

// removeSidecars removes the files that SQLite keeps beside a database.
func removeSidecars(path string) error {
	for _, suffix := range [...]string{"-wal", "-shm", "-journal"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func removeDatabase(path string) {
	os.Remove(path)
	_ = removeSidecars(path)
}

// renameDurably returns once the new name would survive power loss.
func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	return withFile(dir, os.O_RDONLY, (*os.File).Sync)
}

func withFile(path string, flag int, do func(*os.File) error) error {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(do(f), f.Close())
}
