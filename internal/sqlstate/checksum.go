package sqlstate

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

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

// signCopy gives checksums to the pages of a copy that came from the write-ahead
// log. SQLite adds none until it has written the first page, which in a copy
// larger than its cache comes last. The others were verified as they were read.
func signCopy(ctx context.Context, f *os.File) error {
	page := make([]byte, overlay.PageSize)
	for off := int64(0); ctx.Err() == nil; off += overlay.PageSize {
		if _, err := f.ReadAt(page, off); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if sum := checksum(page); sum != [8]byte(page[checksumAt:]) {
			if _, err := f.WriteAt(sum[:], off+checksumAt); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
