package folder

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Paths is where one cluster keeps its files.
type Paths struct {
	Dir      string
	Journal  string
	Database string
	// Moves is the file that says what became of an earlier membership's IDs.
	Moves string
	// Snapshots holds transfers that can be resumed, and Temp what a restart may delete.
	Snapshots string
	Temp      string
}

// DirName names the folder of a new membership.
func DirName(id []byte, number uint32) string { return fmt.Sprintf("%x-%d", id[:6], number) }

// Paths returns a cluster's paths. The journal is named by the cluster's ID,
// so that a recovery can write the new one beside the old.
func (f *Folder) Paths(c Cluster) Paths {
	dir := filepath.Join(f.dir, "clusters", c.Dir)
	return Paths{
		Dir:       dir,
		Journal:   filepath.Join(dir, "journal-"+hex.EncodeToString(c.ID[:6])),
		Database:  filepath.Join(dir, "database.sqlite"),
		Moves:     filepath.Join(dir, "moves"),
		Snapshots: filepath.Join(dir, "snapshots"),
		Temp:      filepath.Join(dir, "temp"),
	}
}

// Prepare makes the folders of these paths, and empties Temp.
func (p Paths) Prepare() error {
	_, missing := os.Stat(p.Dir)
	err := errors.Join(os.RemoveAll(p.Temp), os.MkdirAll(p.Temp, 0o700), os.MkdirAll(p.Snapshots, 0o700))
	if err != nil || missing == nil {
		return err
	}
	clusters := filepath.Dir(p.Dir)
	return errors.Join(syncDir(clusters), syncDir(filepath.Dir(clusters)))
}

// Retired is where Retire puts a membership's files.
func (f *Folder) Retired(c Cluster) string { return filepath.Join(f.dir, "retired", c.Dir) }

// Retire moves the files of a membership that has ended to retired/, where
// they stay until someone deletes them.
func (f *Folder) Retire(c Cluster) error {
	if err := os.MkdirAll(filepath.Dir(f.Retired(c)), 0o700); err != nil {
		return err
	}
	return os.Rename(f.Paths(c).Dir, f.Retired(c))
}

// Addresses returns where members were last reached, by key in hexadecimal.
// They are only hints, so a missing or damaged file gives none.
func (f *Folder) Addresses() map[string][]string {
	var book map[string][]string
	if raw, err := os.ReadFile(filepath.Join(f.dir, addressFile)); err != nil || json.Unmarshal(raw, &book) != nil {
		return nil
	}
	return book
}

// SaveAddresses replaces them.
func (f *Folder) SaveAddresses(book map[string][]string) error {
	return writeJSON(filepath.Join(f.dir, addressFile), book)
}

func writeJSON(path string, v any) error {
	raw, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, append(raw, '\n'))
}

// writeFile replaces a file atomically and durably.
func writeFile(path string, raw []byte) error {
	temp := path + ".new"
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(raw)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(temp)
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// syncDir makes a folder's entries durable.
func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot be asked to, and logs renames by itself
	}
	d, err := os.Open(dir)
	if err == nil {
		err = errors.Join(d.Sync(), d.Close())
	}
	return err
}
