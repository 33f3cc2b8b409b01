package release

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// run runs a program, and skips the test if it is not installed.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && !filepath.IsAbs(program) {
		t.Skip(program, "is not installed")
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
	return string(out)
}

func mustHold(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

const fakeBinary = "not a real binary"

// packed packs a stand-in for the binary, and returns the folder of the result.
func packed(t *testing.T, goos, goarch string) (string, *builder) {
	t.Helper()
	b, err := newBuilder(t.Context(), Options{Version: "v1.2.0-rc.1", Out: t.TempDir()})
	if err == nil {
		err = b.pack(goos, goarch, []byte(fakeBinary))
	}
	if err != nil {
		t.Fatal(err)
	}
	return b.Out, b
}

func TestDpkgReadsThePackage(t *testing.T) {
	dir, _ := packed(t, "linux", "arm")
	const deb = "canvass_1.2.0~rc.1_armhf.deb"
	mustHold(t, run(t, dir, nil, "dpkg-deb", "--field", deb), "Package: canvass", "Version: 1.2.0~rc.1", "Architecture: armhf")
	run(t, dir, nil, "dpkg-deb", "--raw-extract", deb, "root")
	root := filepath.Join(dir, "root")
	for name, want := range map[string]fs.FileMode{
		"usr/bin/canvass": 0o700, "etc/default/canvass": 0o600, "usr/lib/systemd/system/canvass.service": 0o600, "DEBIAN/postinst": 0o700,
	} {
		if info, err := os.Stat(filepath.Join(root, name)); err != nil || info.Mode()&0o700 != want {
			t.Errorf("%s: %v, %v; want mode %v for its owner", name, info, err, want)
		}
	}
	mustHold(t, run(t, root, nil, "md5sum", "--check", "DEBIAN/md5sums"), "usr/bin/canvass: OK", "completions/canvass: OK")
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		run(t, root, nil, "sh", "-n", "DEBIAN/"+script)
	}
}

func TestChecksumsMatchTheArchive(t *testing.T) {
	dir, b := packed(t, "darwin", "arm64")
	if err := b.write("SHA256SUMS", b.sums); err != nil {
		t.Fatal(err)
	}
	const name = "canvass_1.2.0-rc.1_darwin_arm64"
	mustHold(t, run(t, dir, nil, "tar", "tzf", name+".tar.gz"), name+"/canvass\n", name+"/docs/http.md\n")
	mustHold(t, run(t, dir, nil, "sha256sum", "--check", "SHA256SUMS"), name+".tar.gz: OK")
}

func TestWindowsGetsAZip(t *testing.T) {
	dir, _ := packed(t, "windows", "amd64")
	const name = "canvass_1.2.0-rc.1_windows_amd64"
	archive, err := zip.OpenReader(filepath.Join(dir, name+".zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if data, err := fs.ReadFile(archive, name+"/canvass.exe"); string(data) != fakeBinary {
		t.Fatalf("canvass.exe holds %q, %v", data, err)
	}
}

func TestPackingTwiceGivesTheSameBytes(t *testing.T) {
	_, b := packed(t, "linux", "amd64")
	first := b.sums
	b.sums = nil
	if err := b.pack("linux", "amd64", []byte(fakeBinary)); err != nil || !bytes.Equal(first, b.sums) {
		t.Fatalf("%s then %s, %v", first, b.sums, err)
	}
}

func TestBadOptionsWriteNothing(t *testing.T) {
	for want, o := range map[string]Options{
		"unknown target":   {Targets: []string{"linux/amd64", "plan9/386"}},
		"is not a version": {Version: "1.0 beta"},
		"one line":         {Maintainer: "a\nb"},
	} {
		o.Out = filepath.Join(t.TempDir(), "dist")
		if _, err := Build(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(o.Out); err == nil {
			t.Errorf("%s: the folder was made", want)
		}
	}
}
