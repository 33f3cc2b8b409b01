// Package release builds the files of a release from a checkout. One commit and
// one Go version always give the same bytes.
package release

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Options says what to build. The zero value builds everything into dist.
type Options struct {
	// Version is such as 1.2.0. The default comes from git.
	Version string
	// Targets lists platforms as OS/ARCH.
	Targets []string
	// Out is the folder to write to.
	Out string
	// Maintainer goes into the Debian packages.
	Maintainer string
	// Log gets progress and the compiler's messages. Nil discards them.
	Log io.Writer
}

// Targets lists the platforms that can be built.
func Targets() []string {
	return []string{"linux/amd64", "linux/arm64", "linux/arm", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
}

type builder struct {
	Options
	root string
	// time is that of every file in the archives.
	time time.Time
	// written holds the paths of the files so far, and sums their checksums.
	written []string
	sums    []byte
}

// Build builds a release of the checkout that holds the working directory, and
// returns the paths of its files.
func Build(ctx context.Context, o Options) ([]string, error) {
	b, err := newBuilder(ctx, o)
	if err != nil {
		return nil, err
	}
	for _, target := range b.Targets {
		fmt.Fprintf(b.Log, "building canvass %s for %s\n", b.Version, target)
		goos, goarch, _ := strings.Cut(target, "/")
		binary, err := b.compile(ctx, goos, goarch)
		if err == nil {
			err = b.pack(goos, goarch, binary)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", target, err)
		}
	}
	if err := b.write("SHA256SUMS", b.sums); err != nil {
		return nil, err
	}
	return b.written, nil
}

func newBuilder(ctx context.Context, o Options) (*builder, error) {
	for _, target := range o.Targets {
		if !slices.Contains(Targets(), target) {
			return nil, fmt.Errorf("unknown target %q; choose from %s", target, strings.Join(Targets(), ", "))
		}
	}
	if len(o.Targets) == 0 {
		o.Targets = Targets()
	}
	if strings.ContainsAny(o.Maintainer, "\r\n") {
		return nil, errors.New("the maintainer must be one line")
	}
	root := filepath.Dir(output(ctx, "", "go", "env", "GOMOD"))
	if _, err := os.Stat(filepath.Join(root, "cmd", "canvass")); err != nil {
		return nil, errors.New("run this inside a checkout of Canvass, with go on the PATH")
	}
	b := &builder{Options: o, root: root, time: commitTime(ctx, root)}
	if b.Version == "" {
		b.Version = gitVersion(ctx, root, b.time)
	}
	var err error
	if b.Version, err = cleanVersion(b.Version); err != nil {
		return nil, err
	}
	if b.Log == nil {
		b.Log = io.Discard
	}
	b.Out, b.Maintainer = cmp.Or(b.Out, filepath.Join(root, "dist")), cmp.Or(b.Maintainer, "The Canvass project")
	return b, os.MkdirAll(b.Out, 0o755)
}

func (b *builder) compile(ctx context.Context, goos, goarch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "canvass-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "canvass")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X main.version="+b.Version, "-o", path, "./cmd/canvass")
	// ARMv6 code also runs on the oldest Raspberry Pi, whose system calls itself armhf.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch, "GOARM=6", "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Dir, cmd.Stderr = b.root, b.Log
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	return os.ReadFile(path)
}

// pack writes one platform's archive and, for Linux, its Debian package.
func (b *builder) pack(goos, goarch string, binary []byte) error {
	manual, err := b.manual()
	if err != nil {
		return err
	}
	name := fmt.Sprintf("canvass_%s_%s_%s", b.Version, goos, goarch)
	program, format, extension := "canvass", tarGz, ".tar.gz"
	if goos == "windows" {
		program, format, extension = "canvass.exe", zipped, ".zip"
	}
	archive, err := format(under(name, append([]file{{program, 0o755, binary}}, manual...)), b.time)
	if err != nil {
		return err
	}
	if err := b.write(name+extension, archive); err != nil || goos != "linux" {
		return err
	}
	name, archive, err = b.deb(goarch, binary, manual)
	if err != nil {
		return err
	}
	return b.write(name, archive)
}

// manual reads the README and the docs.
func (b *builder) manual() ([]file, error) {
	return readFiles(b.root, func(name string) bool {
		return name == "README.md" || name == "docs" || strings.HasPrefix(name, "docs/")
	})
}

func (b *builder) write(name string, data []byte) error {
	path := filepath.Join(b.Out, name)
	b.written, b.sums = append(b.written, path), fmt.Appendf(b.sums, "%x  %s\n", sha256.Sum256(data), name)
	return os.WriteFile(path, data, 0o644)
}

// output is what a program prints, or "" if it fails or is not installed.
func output(ctx context.Context, dir, program string, args ...string) string {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}
