// Package folder is a node's data folder: its lock, its manifest, and where
// each cluster keeps its files.
package folder

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Format is the version of the folder's layout and manifest.
const Format = 1

const (
	manifestFile = "canvass.json"
	lockFile     = "canvass.lock"
	addressFile  = "addresses.json"
)

// Manifest says who the node is and which clusters it is in. Replacing it is
// the one atomic step of entering, leaving or recovering a cluster.
type Manifest struct {
	Format int    `json:"canvass_format"`
	Name   string `json:"name"`
	// Seed makes the node's key. NextSeed makes the one that it is rejoining under.
	Seed     []byte `json:"seed"`
	NextSeed []byte `json:"next_seed,omitempty"`
	ResetKey []byte `json:"reset_key"`
	// Clusters is in the order entered.
	Clusters []Cluster `json:"clusters"`
	// Entered is set once it has been in any cluster, and Joining names the one
	// that it may have been admitted to. Either keeps it from founding one unasked.
	Entered bool   `json:"entered"`
	Joining string `json:"joining,omitempty"`
	// Spent is the IDs of the invitations that it has joined by.
	Spent []string `json:"spent,omitempty"`
}

// Cluster is one membership.
type Cluster struct {
	Name string `json:"name"`
	ID   []byte `json:"id"`
	// Former is the IDs of the clusters that it was recovered from, newest last.
	Former [][]byte `json:"former,omitempty"`
	Number uint32   `json:"number"`
	// Chain is the encoded admissions that prove the number.
	Chain [][]byte `json:"chain,omitempty"`
	// Dir is its folder under clusters/.
	Dir string `json:"dir"`
}

// Folder is an open, locked data folder.
type Folder struct {
	dir     string
	lock    *flock.Flock
	created bool
	// Manifest is as last saved, or new if there was none.
	Manifest Manifest
}

// NewSeed returns the seed of a new key.
func NewSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // never fails
	return seed
}

// Exists reports whether dir has a manifest.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, manifestFile))
	return err == nil
}

// Open locks a data folder, making it if need be. It changes nothing in a
// folder that holds something else.
func Open(dir string) (*Folder, error) {
	entries, err := os.ReadDir(dir)
	f := &Folder{dir: dir, created: errors.Is(err, fs.ErrNotExist)}
	if err != nil && !f.created {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	if i := slices.IndexFunc(entries, foreign); i >= 0 && !Exists(dir) {
		return nil, fmt.Errorf("%s is not a Canvass data folder: it holds %q and no %s; name an empty or new folder",
			dir, entries[i].Name(), manifestFile)
	}
	// Once before the lock file is made, so that a refused folder stays untouched.
	if err := f.load(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	f.lock = flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o600))
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking data folder %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("data folder %s is in use by another process; stop that one, or name another folder", dir)
	}
	if err := f.load(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	// Some file systems, such as FAT, have no modes to set.
	_ = os.Chmod(dir, 0o700)
	return f, nil
}

// foreign reports whether an entry is something that an empty folder would not have.
func foreign(e fs.DirEntry) bool {
	name := e.Name()
	return name != lockFile && name != "lost+found" && name != ".DS_Store" && !strings.HasPrefix(name, manifestFile)
}

func (f *Folder) load() error {
	path := filepath.Join(f.dir, manifestFile)
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		f.Manifest = Manifest{Format: Format, Seed: NewSeed(), ResetKey: NewSeed()}
		return nil
	} else if err != nil {
		return fmt.Errorf("data folder: %w", err)
	}
	var m Manifest
	err = json.Unmarshal(raw, &m)
	if m.Format > Format {
		return fmt.Errorf("data folder %s has format %d, and this release reads up to %d; upgrade Canvass", f.dir, m.Format, Format)
	}
	if err == nil && !m.whole() {
		err = errors.New("a field is missing or malformed")
	}
	if err != nil {
		return fmt.Errorf("%s is damaged or is not Canvass's: %w", path, err)
	}
	f.Manifest = m
	return nil
}

func (m Manifest) whole() bool {
	bad := func(c Cluster) bool { return len(c.ID) != 16 || c.Number == 0 || !filepath.IsLocal(c.Dir) }
	return m.Format >= 1 && len(m.Seed) == ed25519.SeedSize && len(m.ResetKey) == 32 &&
		(m.NextSeed == nil || len(m.NextSeed) == ed25519.SeedSize) && !slices.ContainsFunc(m.Clusters, bad)
}

// Update durably replaces the manifest with an edited copy.
func (f *Folder) Update(edit func(*Manifest)) error {
	m := f.Manifest
	m.Clusters, m.Spent = slices.Clone(m.Clusters), slices.Clone(m.Spent)
	edit(&m)
	if err := writeJSON(filepath.Join(f.dir, manifestFile), m); err != nil {
		return err
	}
	f.Manifest = m
	// The parent is not ours, and may be unreadable.
	_ = syncDir(filepath.Dir(f.dir))
	return nil
}

// Close unlocks the folder.
func (f *Folder) Close() error { return f.lock.Close() }

// Discard unlocks a folder that never came to hold anything, and leaves it as Open found it.
// One with the remains of a broken start keeps its manifest, or it would look foreign.
func (f *Folder) Discard() error {
	_ = os.Remove(filepath.Join(f.dir, addressFile))
	if entries, err := os.ReadDir(f.dir); err != nil || slices.ContainsFunc(entries, foreign) {
		return f.Close()
	}
	_ = os.Remove(filepath.Join(f.dir, manifestFile))
	err := f.Close()
	_ = os.Remove(filepath.Join(f.dir, lockFile))
	if f.created {
		_ = os.Remove(f.dir)
	}
	return err
}
