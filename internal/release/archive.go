package release

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"
)

// file is one entry of an archive. Its name has forward slashes.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// readFiles reads the files under root that keep accepts, looking only into the folders that it accepts.
func readFiles(root string, keep func(name string) bool) ([]file, error) {
	var files []file
	tree := os.DirFS(root)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && !keep(name):
			return fs.SkipDir
		case entry.IsDir() || !keep(name):
			return nil
		}
		data, err := fs.ReadFile(tree, name)
		files = append(files, file{name, 0o644, data})
		return err
	})
	return files, err
}

func under(folder string, files []file) []file {
	moved := make([]file, len(files))
	for i, f := range files {
		moved[i] = file{folder + "/" + f.name, f.mode, f.data}
	}
	return moved
}

// tarGz lists each folder before its files, as dpkg requires.
func tarGz(files []file, at time.Time) ([]byte, error) {
	var b bytes.Buffer
	compressed := gzip.NewWriter(&b)
	w := tar.NewWriter(compressed)
	add := func(kind byte, f file) error {
		header := &tar.Header{
			Typeflag: kind, Name: f.name, Mode: int64(f.mode), Size: int64(len(f.data)),
			ModTime: at, Uname: "root", Gname: "root", Format: tar.FormatGNU,
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		_, err := w.Write(f.data)
		return err
	}
	var errs []error
	listed := map[string]bool{}
	for _, f := range files {
		folder := ""
		for part := range strings.SplitAfterSeq(f.name, "/") {
			if folder += part; folder != f.name && !listed[folder] {
				listed[folder], errs = true, append(errs, add(tar.TypeDir, file{name: folder, mode: 0o755}))
			}
		}
		errs = append(errs, add(tar.TypeReg, f))
	}
	err := errors.Join(append(errs, w.Close(), compressed.Close())...)
	return b.Bytes(), err
}

func zipped(files []file, at time.Time) ([]byte, error) {
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: at}
		header.SetMode(f.mode)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(f.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return b.Bytes(), err
}
