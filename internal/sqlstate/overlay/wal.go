package overlay

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

// The layout of a write-ahead log: https://sqlite.org/fileformat2.html#walformat
const (
	walHeaderSize   = 32
	walSaltOffset   = 16
	frameHeaderSize = 24
)

// PageSize is the page size of every database that can be overlaid.
const PageSize = 4096

// Mark is the end of a commit in a write-ahead log.
type Mark struct {
	// salt changes whenever the log starts again from its first frame.
	salt   [8]byte
	frames int
}

// MarkAt returns the mark of the commit that just left this many frames in wal.
func MarkAt(wal io.ReaderAt, frames int) (Mark, error) {
	m := Mark{frames: frames}
	if frames == 0 {
		return m, nil
	}
	_, err := wal.ReadAt(m.salt[:], walSaltOffset)
	return m, err
}

// Follows reports whether the log has not started again since an earlier mark.
func (m Mark) Follows(earlier Mark) bool { return m.salt == earlier.salt }

// stands reports whether the marked frames are still in wal. SQLite rewrites
// the header before any frame, so whatever was read before a true answer is whole.
func (m Mark) stands(wal io.ReaderAt) (bool, error) {
	now, err := MarkAt(wal, m.frames)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return now == m, err
}

func frameOffset(frame int) int64 {
	return walHeaderSize + int64(frame)*(frameHeaderSize+PageSize)
}

// Index remembers which page each frame of a log holds, so that freezing the
// database again reads only the frames that are new. The zero value is ready.
type Index struct {
	mu    sync.Mutex
	salt  [8]byte
	pages []uint32
}

// Freeze returns the image of a database as it was at mark. For as long as the
// image is used, the caller must hold a read transaction that began at that
// mark: it stops checkpoints from writing anything newer to db.
func (x *Index) Freeze(db, wal io.ReaderAt, mark Mark) (io.ReaderAt, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.salt != mark.salt {
		x.salt, x.pages = mark.salt, nil
	}
	scanErr := x.scan(wal, mark.frames)
	im := &image{db: db, wal: wal, mark: mark}
	stands, err := mark.stands(wal)
	if err != nil || !stands {
		x.pages = nil
		return im, err
	}
	if scanErr != nil {
		return nil, scanErr
	}
	im.frames = map[uint32]int{}
	for frame, page := range x.pages[:mark.frames] {
		im.frames[page] = frame
	}
	return im, nil
}

func (x *Index) scan(wal io.ReaderAt, frames int) error {
	var page [4]byte
	for len(x.pages) < frames {
		if _, err := wal.ReadAt(page[:], frameOffset(len(x.pages))); err != nil {
			return err
		}
		x.pages = append(x.pages, binary.BigEndian.Uint32(page[:]))
	}
	return nil
}

// image reads a database at one commit, as a file with no write-ahead log.
// A read must lie within one page.
type image struct {
	db, wal io.ReaderAt
	mark    Mark
	frames  map[uint32]int // the last frame of each page, up to mark
}

func (im *image) ReadAt(p []byte, off int64) (int, error) {
	if err := im.read(p, off); err != nil {
		return 0, err
	}
	// These two bytes of the header would make SQLite look for a log.
	for _, at := range [...]int64{18, 19} {
		if off <= at && at < off+int64(len(p)) {
			p[at-off] = 1
		}
	}
	return len(p), nil
}

func (im *image) read(p []byte, off int64) error {
	if frame, ok := im.frames[uint32(off/PageSize)+1]; ok {
		_, readErr := im.wal.ReadAt(p, frameOffset(frame)+frameHeaderSize+off%PageSize)
		stands, err := im.mark.stands(im.wal)
		if err != nil || stands {
			return errors.Join(readErr, err)
		}
		// A log starts again only when all of it is in the database file.
		im.frames = nil
	}
	n, err := im.db.ReadAt(p, off)
	if errors.Is(err, io.EOF) {
		// A page that was freed before it was ever written may be missing.
		clear(p[n:])
		return nil
	}
	return err
}
