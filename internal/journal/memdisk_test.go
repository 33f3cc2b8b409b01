package journal

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const sector = 512

// memDisk is one directory that knows what has been synced.
type memDisk struct {
	names, durable map[string]*memFile
	capacity       int                   // zero is unlimited
	fault          func(op string) error // asked before each change
}

type memFile struct {
	disk          *memDisk
	data, durable []byte
	dirty         [][2]int
}

func newMemDisk() *memDisk {
	return &memDisk{names: map[string]*memFile{}, durable: map[string]*memFile{}, fault: func(string) error { return nil }}
}

func (d *memDisk) put(name string, data []byte) {
	f := &memFile{disk: d, data: bytes.Clone(data), durable: bytes.Clone(data)}
	d.names[name], d.durable[name] = f, f
}

// clone is the disk with everything written out.
func (d *memDisk) clone() *memDisk {
	c := newMemDisk()
	for name, f := range d.names {
		c.put(name, f.data)
	}
	return c
}

// crash is the disk after a power cut: each unsynced name and sector is old or new.
func (d *memDisk) crash(r *rand.Rand) *memDisk {
	c, all := newMemDisk(), maps.Clone(d.names)
	maps.Copy(all, d.durable)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		f := []*memFile{d.names[name], d.durable[name]}[r.IntN(2)]
		if f == nil {
			continue
		}
		data := make([]byte, []int{len(f.data), len(f.durable)}[r.IntN(2)])
		copy(data, f.durable)
		odds := r.Float64() * 2
		for at := 0; at < min(len(data), len(f.data)); at += sector {
			if r.Float64() < odds {
				copy(data[at:min(at+sector, len(data))], f.data[at:])
			}
		}
		c.put(name, data)
	}
	return c
}

func (d *memDisk) used() (n int) {
	for _, f := range d.names {
		n += len(f.data)
	}
	return n
}

func (d *memDisk) MakeDir(string) error          { return d.fault("mkdir") }
func (d *memDisk) List(string) ([]string, error) { return slices.Collect(maps.Keys(d.names)), nil }

func (d *memDisk) ReadFile(path string) ([]byte, error) {
	if f := d.names[filepath.Base(path)]; f != nil {
		return f.data, nil
	}
	return nil, fs.ErrNotExist
}

func (d *memDisk) Open(path string, flag int) (file, error) {
	if err := d.fault("open"); err != nil {
		return nil, err
	}
	name := filepath.Base(path)
	if d.names[name] == nil && flag&os.O_CREATE == 0 {
		return nil, fs.ErrNotExist
	}
	if d.names[name] == nil || flag&os.O_TRUNC != 0 {
		d.names[name] = &memFile{disk: d}
	}
	return d.names[name], nil
}

func (d *memDisk) Rename(from, to string) error {
	if err := d.fault("rename"); err != nil {
		return err
	}
	d.names[filepath.Base(to)] = d.names[filepath.Base(from)]
	delete(d.names, filepath.Base(from))
	return nil
}

func (d *memDisk) Remove(path string) error {
	err := d.fault("remove")
	if err == nil {
		delete(d.names, filepath.Base(path))
	}
	return err
}

func (d *memDisk) SyncDir(string) error {
	err := d.fault("syncdir")
	if err == nil {
		d.durable = maps.Clone(d.names)
	}
	return err
}

func (f *memFile) Close() error { return nil }

func (f *memFile) ReadAt(b []byte, offset int64) (int, error) {
	return bytes.NewReader(f.data).ReadAt(b, offset)
}

// WriteAt can fail before it has written anything, or, without saying so, after.
func (f *memFile) WriteAt(b []byte, offset int64) (int, error) {
	if err := f.disk.fault("write"); err != nil {
		return 0, err
	}
	if grow := int(offset) + len(b) - len(f.data); grow > 0 {
		if f.disk.capacity > 0 && f.disk.used()+grow > f.disk.capacity {
			return 0, syscall.ENOSPC
		}
		f.data = append(f.data, make([]byte, grow)...)
	}
	copy(f.data[offset:], b)
	f.dirty = append(f.dirty, [2]int{int(offset), int(offset) + len(b)})
	if err := f.disk.fault("written"); err != nil {
		return 0, err
	}
	return len(b), nil
}

func (f *memFile) Sync() error {
	if err := f.disk.fault("sync"); err != nil {
		return err
	}
	f.durable = append(f.durable, make([]byte, len(f.data)-len(f.durable))...)
	for _, d := range f.dirty {
		copy(f.durable[d[0]:d[1]], f.data[d[0]:])
	}
	f.dirty = nil
	return nil
}
