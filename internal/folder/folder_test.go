package folder

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Folder {
	t.Helper()
	f, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func membership() Cluster {
	id := []byte("0123456789abcdef")
	return Cluster{Name: "main", ID: id, Number: 1, Dir: DirName(id, 1)}
}

func TestManifestLastsAndIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	f := open(t, dir)
	check(t, f.Update(func(m *Manifest) { m.Name, m.Entered, m.Clusters = "till", true, []Cluster{membership()} }))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("opened twice: %v", err)
	}
	check(t, f.Close())
	// A crash in the middle of an update leaves this.
	check(t, os.WriteFile(filepath.Join(dir, manifestFile+".new"), []byte("{"), 0o600))
	if again := open(t, dir); !reflect.DeepEqual(again.Manifest, f.Manifest) {
		t.Fatal("the manifest changed")
	}
	for _, path := range []string{dir, filepath.Join(dir, manifestFile)} {
		info, err := os.Stat(path)
		if check(t, err); runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestRefusedFolderIsUntouched(t *testing.T) {
	const seed = `"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="`
	escaping := `{"canvass_format": 1, "seed": ` + seed + `, "reset_key": ` + seed + `, "clusters": [{"id": "AAAAAAAAAAAAAAAAAAAAAA==", "number": 1, "dir": "../x"}]}`
	for _, c := range []struct{ name, text, reason string }{
		{"notes.txt", "milk", `holds "notes.txt"`},
		{manifestFile, "", "damaged"},
		{manifestFile, `{"canvass_format": 1}`, "missing or malformed"},
		{manifestFile, escaping, "missing or malformed"},
		{manifestFile, `{"canvass_format": 2, "seed": 5}`, "upgrade"},
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, c.name), []byte(c.text), 0o600))
		_, err := Open(dir)
		if entries, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), c.reason) || len(entries) != 1 {
			t.Errorf("%+v: %v, leaving %v", c, err, entries)
		}
	}
}

func TestDiscard(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	f := open(t, dir)
	check(t, f.Update(func(*Manifest) {}))
	check(t, f.SaveAddresses(nil))
	check(t, f.Discard())
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("the folder is still there")
	}

	// A start that broke while founding a cluster can be tried again.
	f = open(t, dir)
	check(t, f.Update(func(*Manifest) {}))
	check(t, f.Paths(membership()).Prepare())
	check(t, f.Discard())
	open(t, dir)
}

func TestPrepareAndRetire(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	paths := f.Paths(membership())
	check(t, paths.Prepare())
	check(t, os.WriteFile(filepath.Join(paths.Temp, "scratch"), nil, 0o600))
	check(t, os.WriteFile(filepath.Join(paths.Snapshots, "partial"), nil, 0o600))
	check(t, paths.Prepare())
	check(t, f.Retire(membership()))
	left, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*", "*"))
	if want := filepath.Join(dir, "retired", membership().Dir, "snapshots", "partial"); len(left) != 1 || left[0] != want {
		t.Fatalf("got %v, want %s", left, want)
	}
}

func TestAddressesAreOnlyHints(t *testing.T) {
	dir := t.TempDir()
	f, book := open(t, dir), map[string][]string{"ab": {"127.0.0.1:4002"}}
	if check(t, f.SaveAddresses(book)); !reflect.DeepEqual(f.Addresses(), book) {
		t.Fatal(f.Addresses())
	}
	if check(t, os.WriteFile(filepath.Join(dir, addressFile), []byte(`{"ab": 5}`), 0o600)); f.Addresses() != nil {
		t.Fatal(f.Addresses())
	}
}
