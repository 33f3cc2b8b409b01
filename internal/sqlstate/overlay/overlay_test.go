package overlay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func TestFileBehavesLikeACopyOfItsBase(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	dice := rand.New(source)
	base := make([]byte, 10*PageSize)
	_, _ = source.Read(base)
	model, before, dir := slices.Clone(base), slices.Clone(base), t.TempDir()
	v := New(Options{Base: bytes.NewReader(base), Size: int64(len(base)), MemoryPages: 3, Spill: func() (*os.File, error) {
		return os.CreateTemp(dir, "")
	}})
	for range 2000 {
		off, p := dice.IntN(len(model)+1), make([]byte, dice.IntN(2*PageSize))
		switch dice.IntN(20) {
		case 0:
			model = model[:off*min(1, dice.IntN(10))]
			if err := v.database.Truncate(int64(len(model))); err != nil {
				t.Fatal(err)
			}
		case 1, 2, 3, 4, 5, 6:
			_, _ = source.Read(p)
			model = append(model, p[copy(model[off:], p):]...)
			if _, err := v.database.WriteAt(p, int64(off)); err != nil {
				t.Fatal(err)
			}
		default:
			n, err := v.database.ReadAt(p, int64(off))
			if want := model[off:min(len(model), off+len(p))]; !bytes.Equal(p[:n], want) || errors.Is(err, io.EOF) != (n < len(p)) {
				t.Fatalf("read %d of %d bytes at %d wrongly: %v", n, len(p), off, err)
			}
		}
	}
	if len(v.database.memory) != 3 || v.database.spill == nil || !bytes.Equal(base, before) {
		t.Error("the pages went to the wrong place")
	}
	v.Close()
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("%v are left", left)
	}
}

// memory is a file whose contents a test can replace.
type memory struct{ data []byte }

func (m *memory) ReadAt(p []byte, off int64) (int, error) {
	return bytes.NewReader(m.data).ReadAt(p, off)
}

// logOf returns a log whose frames all hold page 2, each filled with one of these bytes.
func logOf(salt byte, fills string) []byte {
	log := make([]byte, walHeaderSize)
	log[walSaltOffset] = salt
	for _, fill := range []byte(fills) {
		log = append(binary.BigEndian.AppendUint32(log, 2), make([]byte, frameHeaderSize-4)...)
		log = append(log, bytes.Repeat([]byte{fill}, PageSize)...)
	}
	return log
}

func TestImageFollowsItsPagesFromLogToDatabase(t *testing.T) {
	for name, later := range map[string][]byte{"restarted": logOf(2, "xyz"), "truncated": nil} {
		db, wal := &memory{bytes.Repeat([]byte{'0'}, 2*PageSize)}, &memory{logOf(1, "abc")}
		mark, err := MarkAt(wal, 2)
		if err != nil {
			t.Fatal(err)
		}
		var index Index
		freeze := func() io.ReaderAt {
			im, err := index.Freeze(db, wal, mark)
			if err != nil {
				t.Fatal(err)
			}
			return im
		}
		want := func(im io.ReaderAt, off int64, want string) {
			p := make([]byte, len(want))
			if _, err := im.ReadAt(p, off); err != nil || string(p) != want {
				t.Errorf("%s: got %q at %d, want %q: %v", name, p, off, want, err)
			}
		}
		im := freeze()
		want(im, 17, "0\x01\x010")
		want(im, PageSize, "b")
		db.data[PageSize], wal.data = 'b', later
		want(im, PageSize, "b")
		want(freeze(), PageSize, "b")
	}
}
