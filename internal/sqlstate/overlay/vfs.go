// Package overlay is a copy-on-write SQLite VFS over one commit of a live
// database in WAL mode. Making one copies nothing and needs no checkpoint, and
// what is written through it never reaches the database.
package overlay

import (
	"crypto/rand"
	"io"
	"os"

	"github.com/ncruces/go-sqlite3/vfs"
)

// Options describes an overlay.
type Options struct {
	// Base is the database, from Index.Freeze, and Size its length in bytes.
	Base io.ReaderAt
	Size int64
	// MemoryPages is how many written pages of the database, and of its
	// journal, stay in memory. The rest go to a file made by Spill.
	MemoryPages int
	// Spill creates a temporary file, which the overlay will remove.
	Spill func() (*os.File, error)
}

// VFS is a registered overlay. It serves one connection at a time, whatever
// path that opens, and keeps its contents from one connection to the next.
type VFS struct {
	name     string
	opts     Options
	database *file
	journal  *file
	// hot is whether the journal exists. A connection that replaces a broken
	// one finds it, and rolls back what that one left half done.
	hot bool
	err error
}

// New registers an overlay under a name of its own.
func New(o Options) *VFS {
	v := &VFS{name: "canvass-overlay-" + rand.Text(), opts: o}
	v.database = &file{vfs: v, size: o.Size, baseSize: o.Size}
	v.journal = &file{vfs: v}
	vfs.Register(v.name, v)
	return v
}

// Name is the name to open it by.
func (v *VFS) Name() string { return v.name }

// Err returns the first failure of a real file. After one, nothing that came
// through the overlay can be trusted.
func (v *VFS) Err() error { return v.err }

// Close unregisters the overlay and drops its contents. Its connection must be closed.
func (v *VFS) Close() {
	vfs.Unregister(v.name)
	v.database.discard()
	v.journal.discard()
}

func (v *VFS) fail(err error) error {
	if v.err == nil {
		v.err = err
	}
	return err
}

// Open implements vfs.VFS.
func (v *VFS) Open(_ string, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	switch {
	case flags&vfs.OPEN_MAIN_DB != 0:
		return v.database, flags, nil
	case flags&vfs.OPEN_MAIN_JOURNAL != 0:
		v.hot = true
		return v.journal, flags, nil
	default:
		return &file{vfs: v, temporary: true}, flags, nil
	}
}

// Delete implements vfs.VFS.
func (v *VFS) Delete(name string, _ bool) error {
	if name == journalName {
		v.hot = false
		return v.journal.Truncate(0)
	}
	return nil
}

// Access implements vfs.VFS.
func (v *VFS) Access(name string, _ vfs.AccessFlag) (bool, error) {
	return name == databaseName || name == journalName && v.hot, nil
}

// FullPathname implements vfs.VFS.
func (v *VFS) FullPathname(string) (string, error) { return databaseName, nil }

const (
	databaseName = "/overlay"
	journalName  = databaseName + "-journal"
)
