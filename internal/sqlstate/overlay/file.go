package overlay

import (
	"io"
	"os"

	"github.com/ncruces/go-sqlite3/vfs"
)

// file is a sparse set of written pages over the start of the base, or over nothing.
type file struct {
	vfs       *VFS
	temporary bool
	size      int64
	baseSize  int64 // how much of the base shows through

	// A written page has a slot. The first slots are in memory, the rest in spill.
	slots  map[int64]int
	used   int
	memory []*[PageSize]byte
	spill  *os.File
}

// eachPage calls do for each part of p that lies within one page.
func eachPage(p []byte, off int64, do func(p []byte, off int64) error) error {
	for len(p) > 0 {
		n := min(len(p), PageSize-int(off%PageSize))
		if err := do(p[:n], off); err != nil {
			return err
		}
		p, off = p[n:], off+int64(n)
	}
	return nil
}

func (f *file) ReadAt(p []byte, off int64) (int, error) {
	n := int(max(0, min(int64(len(p)), f.size-off)))
	if err := eachPage(p[:n], off, f.readPage); err != nil {
		return 0, f.vfs.fail(err)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, off int64) (int, error) {
	if err := eachPage(p, off, f.writePage); err != nil {
		return 0, f.vfs.fail(err)
	}
	f.size = max(f.size, off+int64(len(p)))
	return len(p), nil
}

func (f *file) readPage(p []byte, off int64) (err error) {
	slot, written := f.slots[off/PageSize]
	switch {
	case written && slot < f.vfs.opts.MemoryPages:
		copy(p, f.memory[slot][off%PageSize:])
	case written:
		_, err = f.spill.ReadAt(p, f.spillOffset(slot, off))
	case off < f.baseSize:
		_, err = f.vfs.opts.Base.ReadAt(p, off)
	default:
		clear(p)
	}
	return err
}

func (f *file) writePage(p []byte, off int64) error {
	page := off / PageSize
	if slot, written := f.slots[page]; written {
		return f.writeSlot(slot, p, off)
	}
	if len(p) < PageSize {
		whole := make([]byte, PageSize)
		if err := f.readPage(whole, page*PageSize); err != nil {
			return err
		}
		copy(whole[off%PageSize:], p)
		p, off = whole, page*PageSize
	}
	if err := f.writeSlot(f.used, p, off); err != nil {
		return err
	}
	if f.slots == nil {
		f.slots = map[int64]int{}
	}
	f.slots[page] = f.used
	f.used++
	return nil
}

func (f *file) writeSlot(slot int, p []byte, off int64) (err error) {
	if slot < f.vfs.opts.MemoryPages {
		if slot == len(f.memory) {
			f.memory = append(f.memory, new([PageSize]byte))
		}
		copy(f.memory[slot][off%PageSize:], p)
		return nil
	}
	if f.spill == nil {
		if f.spill, err = f.vfs.opts.Spill(); err != nil {
			return err
		}
	}
	_, err = f.spill.WriteAt(p, f.spillOffset(slot, off))
	return err
}

func (f *file) spillOffset(slot int, off int64) int64 {
	return int64(slot-f.vfs.opts.MemoryPages)*PageSize + off%PageSize
}

// Truncate keeps the slots of the pages that it cuts off, for when the file
// grows again: SQLite never reads a part of a file that it has not written.
func (f *file) Truncate(size int64) error {
	if size == 0 {
		f.slots, f.used = nil, 0
	}
	f.size, f.baseSize = size, min(f.baseSize, size)
	return nil
}

func (f *file) Close() error {
	if f.temporary {
		f.discard()
	}
	return nil
}

func (f *file) discard() {
	if f.spill != nil {
		f.spill.Close()
		os.Remove(f.spill.Name())
	}
	*f = file{vfs: f.vfs}
}

func (f *file) Size() (int64, error)             { return f.size, nil }
func (f *file) Sync(vfs.SyncFlag) error          { return nil }
func (f *file) Lock(vfs.LockLevel) error         { return nil }
func (f *file) Unlock(vfs.LockLevel) error       { return nil }
func (f *file) CheckReservedLock() (bool, error) { return false, nil }
func (f *file) SectorSize() int                  { return 512 }

func (f *file) DeviceCharacteristics() vfs.DeviceCharacteristic {
	return vfs.IOCAP_SAFE_APPEND | vfs.IOCAP_SEQUENTIAL | vfs.IOCAP_POWERSAFE_OVERWRITE | vfs.IOCAP_SUBPAGE_READ
}
