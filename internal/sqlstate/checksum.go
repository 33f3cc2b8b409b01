package sqlstate

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/canvassdb/canvass/internal/sqlstate/overlay"
)

// Each page of the database file ends in a checksum, which SQLite adds as it
// writes the file and verifies as it reads it. Pages in the write-ahead log have
// none yet. A view shows both kinds to SQLite as one file, so it verifies the
// first kind itself, and then signs them all.
const checksumAt = overlay.PageSize - 8

// checksum is the write-ahead log's, which SQLite uses for pages too.
func checksum(page []byte) (sum [8]byte) {
	var a, b uint32
	le := binary.LittleEndian
	for p := page[:checksumAt]; len(p) > 0; p = p[8:] {
		a += le.Uint32(p) + b
		b += le.Uint32(p[4:]) + a
	}
	le.PutUint32(sum[:], a)
	le.PutUint32(sum[4:], b)
	return sum
}

// verified refuses a page whose checksum is wrong.
type verified struct{ io.ReaderAt }

func (f verified) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.ReaderAt.ReadAt(p, off)
	if n == overlay.PageSize && checksum(p) != [8]byte(p[checksumAt:]) {
		return 0, fmt.Errorf("%w: the checksum of page %d is wrong", ErrDamaged, off/overlay.PageSize+1)
	}
	return n, err
}

// signed gives each page its checksum.
type signed struct{ io.ReaderAt }

func (f signed) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.ReaderAt.ReadAt(p, off)
	if n == overlay.PageSize {
		*(*[8]byte)(p[checksumAt:]) = checksum(p)
	}
	return n, err
}
