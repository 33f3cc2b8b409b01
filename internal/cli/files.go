package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// replaceFile makes path hold what fill writes, on disk and private to its user,
// or else leaves path as it was. It returns the file's size.
func replaceFile(path string, fill func(io.Writer) error) (int64, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A rename would put a plain file in the place of a device or a pipe.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a plain file; give the name of one", path)
	}
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, ".canvass-*.part")
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", path, withoutPath(err))
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := fill(f); err != nil {
		return 0, err
	}
	size, err := f.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", path, withoutPath(err))
	}
	// A USB stick may be pulled next. Windows and some file systems cannot sync a folder.
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
	return size, nil
}

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// standardStream, in place of a file's name, means standard input or output.
const standardStream = "-"

// stream has fill write to standard output, which then can hold nothing else.
func (a *app) stream(fill func(io.Writer) error) error {
	if a.json {
		return usage("--json needs a FILE other than -")
	}
	if isTerminal(a.out) {
		return usage("this is not for a terminal; give a FILE, or redirect the output")
	}
	return fill(a.out)
}

// openInput opens a file to send. The size is zero if it is not known.
func (a *app) openInput(path string) (r io.ReadCloser, size int64, err error) {
	if path == standardStream {
		return io.NopCloser(a.in), 0, nil
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return nil, 0, fmt.Errorf("%s is a folder; give a file", path)
	}
	if err == nil {
		r, err = os.Open(path)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("cannot read %s: %w", path, withoutPath(err))
	}
	return r, info.Size(), nil
}
