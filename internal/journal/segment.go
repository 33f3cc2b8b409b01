package journal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"slices"
)

const (
	minSegment = 64 << 10
	maxSegment = 8 << 20 // but a larger batch gets a segment of its own size
	maxSpares  = 4
	fillChunk  = 64 << 10
)

// segment is what the journal remembers of one file.
type segment struct {
	header
	end int // where the next frame goes
	contents
}

func newSegment(h header) *segment { return &segment{header: h, end: headerSize} }

func newSalt() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return binary.LittleEndian.Uint64(b[:]) | 1 // never what a blank file holds
}

// sizeFor is the size of a segment with this much room, and no less than least.
func sizeFor(room, least int) int { return max(least, roundUp(headerSize+room, minSegment)) }

// roll begins a new last segment with this much room.
func (j *Journal) roll(room int) error {
	prev := j.last()
	h := header{
		size:    sizeFor(room, min(2*prev.size, maxSegment)),
		index:   prev.index + 1,
		salt:    newSalt(),
		keep:    uint32(len(j.segments)),
		prevEnd: prev.end,
	}
	var err error
	if n := len(j.spares); n > 0 && h.size == maxSegment {
		spare := segmentName(j.spares[n-1].index)
		j.spares = j.spares[:n-1]
		err = j.install(spare, 0, h, func(file) error { return nil })
	} else {
		err = j.makeSegment(h, nil)
	}
	if err != nil {
		// The last of a disk's room may be enough for the base that frees more.
		j.dropSpares()
		h.size = sizeFor(room, minSegment)
		if err := j.makeSegment(h, nil); err != nil {
			return err
		}
	}
	_ = j.file.Close() // all of it is synced
	j.file = nil
	j.segments = append(j.segments, newSegment(h))
	return nil
}

// makeSegment writes a new file out in full. Blocks that were only reserved
// would make every later sync update the file system's own journal too.
func (j *Journal) makeSegment(h header, records []byte) error {
	return j.install(newName, os.O_CREATE|os.O_TRUNC, h, func(f file) error {
		zeros := make([]byte, fillChunk)
		for offset := 0; offset < h.size; offset += fillChunk {
			if _, err := f.WriteAt(zeros, int64(offset)); err != nil {
				return err
			}
		}
		_, err := f.WriteAt(records, headerSize)
		return err
	})
}

// install turns the named file into segment h, or else removes it. The file
// takes the segment's name only once it is whole.
func (j *Journal) install(name string, flag int, h header, fill func(file) error) error {
	path := j.path(name)
	f, err := j.disk.Open(path, flag)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = writeSynced(f, h.encode(), 0)
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = j.disk.Rename(path, j.path(segmentName(h.index)))
	}
	if err != nil {
		_ = j.disk.Remove(path)
	}
	return err
}

// settle opens the last segment for appends, once everything in it, its name,
// and a seal that vouches for it are durable.
func (j *Journal) settle() error {
	if j.file != nil {
		return nil
	}
	f, err := j.disk.Open(j.path(segmentName(j.last().index)), 0)
	if err != nil {
		return err
	}
	if err = errors.Join(f.Sync(), j.disk.SyncDir(j.dir)); err == nil {
		err = j.writeSeal()
	}
	if err != nil {
		_ = f.Close()
		return err
	}
	j.file = f
	return nil
}

func (j *Journal) writeSeal() error {
	f, err := j.disk.Open(j.path(sealName), 0)
	fresh := errors.Is(err, os.ErrNotExist)
	if fresh {
		f, err = j.disk.Open(j.path(sealName), os.O_CREATE)
	}
	if err != nil {
		return err
	}
	s := seal{j.last().index, j.last().end}
	if err := errors.Join(writeSynced(f, s.encode(), 0), f.Close()); err != nil || !fresh {
		return err
	}
	return j.disk.SyncDir(j.dir)
}

// release gives up the n oldest segments. The last frame already says that they
// are needless, so their removal need not be durable, nor even succeed.
func (j *Journal) release(n int) {
	for _, s := range j.segments[:n] {
		if s.size == maxSegment && len(j.spares) < maxSpares {
			j.spares = append(j.spares, s.header)
		} else {
			_ = j.disk.Remove(j.path(segmentName(s.index)))
		}
	}
	j.segments = slices.Delete(j.segments, 0, n)
}

func (j *Journal) dropSpares() {
	for _, h := range j.spares {
		_ = j.disk.Remove(j.path(segmentName(h.index)))
	}
	j.spares = nil
}
