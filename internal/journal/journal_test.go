package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func at(seq uint64) *pb.Positions { return &pb.Positions{Lanes: []uint32{1}, Seqs: []uint64{seq}} }

// txn is the n'th batch of a history, with n as its position and round.
func txn(n uint64, size int) *pb.Batch {
	return &pb.Batch{Txns: [][]byte{bytes.Repeat([]byte{byte(n) | 1}, size)}, Reach: at(n), ReachRound: n}
}

func withBase(b *pb.Batch, upTo uint64) *pb.Batch {
	b.Base = &pb.Base{Round: upTo, Cut: at(upTo)}
	return b
}

func first() *pb.Batch { return withBase(txn(0, 0), 0) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(a, b []*pb.Batch) bool { return slices.EqualFunc(a, b, (*pb.Batch).EqualVT) }

// build writes a history to a new disk, and leaves the journal open.
func build(t testing.TB, history ...*pb.Batch) (*memDisk, *Journal) {
	t.Helper()
	d := newMemDisk()
	j, err := create(d, "j", history[0])
	check(t, err)
	for _, b := range history[1:] {
		check(t, j.Append(b))
	}
	return d, j
}

func expect(t testing.TB, d disk, want []*pb.Batch) *Journal {
	t.Helper()
	j, got, err := open(d, "j")
	check(t, err)
	if !equal(got, want) {
		t.Fatalf("read %d batches, not the %d expected", len(got), len(want))
	}
	return j
}

func TestOnARealDisk(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cluster", "journal")
	if _, _, err := Open(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("open before create: %v", err)
	}
	if _, err := Create(dir, txn(0, 1)); err == nil {
		t.Fatal("created without a base")
	}
	history := []*pb.Batch{first(), {}, txn(1, 100), txn(2, maxSegment+1), txn(3, 5)}
	j, err := Create(dir, history[0])
	check(t, err)
	if j.Size() != minSegment {
		t.Errorf("a new journal takes %d bytes", j.Size())
	}
	for i, b := range history[1:] {
		check(t, errors.Join(j.Append(b), j.Probe(), j.Close(), j.Close()))
		if err := j.Append(b); !errors.Is(err, fs.ErrClosed) {
			t.Fatalf("append after close: %v", err)
		}
		var got []*pb.Batch
		j, got, err = Open(dir)
		if check(t, err); !equal(got, history[:i+2]) {
			t.Fatalf("wrong batches after append %d", i)
		}
	}
	check(t, j.Close())
	if _, err := Create(dir, first()); !errors.Is(err, fs.ErrExist) {
		t.Fatalf("create over a journal: %v", err)
	}
	check(t, fs.WalkDir(os.DirFS(filepath.Dir(dir)), ".", func(path string, e fs.DirEntry, _ error) error {
		info, err := e.Info()
		if err == nil && runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestRetention(t *testing.T) {
	otherLane, halt, restart := txn(1, 10), txn(1, 10), withBase(txn(3, 200<<10), 0)
	otherLane.Reach.Lanes[0], halt.Halt, restart.Restart = 2, &pb.Halt{}, true
	laterRound, laterSeq := txn(1, 10), txn(1, 10)
	laterRound.ReachRound, laterSeq.Reach = 9, at(9)
	// Each history fills three segments: {first, early}, {2} and {last}.
	for name, c := range map[string]struct {
		early, last *pb.Batch
		dropped     int
	}{
		"no new base":        {txn(1, 10), txn(3, 200<<10), 0},
		"covers one":         {txn(1, 10), withBase(txn(3, 200<<10), 1), 2},
		"covers all":         {txn(1, 10), withBase(txn(3, 200<<10), 3), 3},
		"lane not in cut":    {otherLane, withBase(txn(3, 200<<10), 3), 0},
		"position beyond":    {laterSeq, withBase(txn(3, 200<<10), 3), 0},
		"round beyond":       {laterRound, withBase(txn(3, 200<<10), 3), 0},
		"halt":               {halt, withBase(txn(3, 200<<10), 3), 0},
		"restart":            {otherLane, restart, 3},
		"restart after halt": {halt, restart, 0},
	} {
		t.Run(name, func(t *testing.T) {
			history := []*pb.Batch{first(), c.early, txn(2, 100<<10), c.last}
			d, j := build(t, history...)
			if int(j.Size()) != d.used()-sealSize {
				t.Errorf("Size is %d, with %d on disk", j.Size(), d.used())
			}
			expect(t, d, history[c.dropped:])

			d, _ = build(t, history[:3]...)
			check(t, expect(t, d, history[:3]).Append(c.last))
			expect(t, d, history[c.dropped:])
		})
	}
}

func TestVoidTransactionsDoNotPinTheirSegment(t *testing.T) {
	restart, last := withBase(txn(1, 10), 1), withBase(txn(2, minSegment), 2)
	restart.Restart = true
	d, _ := build(t, first(), txn(99, 10), restart, last)
	expect(t, d, []*pb.Batch{last})
}

func TestBadBatchIsRefused(t *testing.T) {
	d, j := build(t, first())
	huge := &pb.Batch{Txns: slices.Repeat([][]byte{make([]byte, 1<<20)}, MaxBatch>>20)}
	for _, b := range []*pb.Batch{huge, {Reach: &pb.Positions{Lanes: []uint32{1}}}} {
		if j.Append(b) == nil {
			t.Error("a bad batch was taken")
		}
	}
	expect(t, d, []*pb.Batch{first()})
}

func TestNewerFormat(t *testing.T) {
	d, _ := build(t, first())
	data := d.names[segmentName(1)].data
	binary.LittleEndian.PutUint32(data[8:], version+1)
	sign(data[:headerSize])
	if _, _, err := open(d, "j"); !errors.Is(err, ErrNewer) || errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func TestAppendIsOneWriteAndOneSync(t *testing.T) {
	d, j := build(t, first())
	var ops []string
	d.fault = func(op string) error { ops = append(ops, op); return nil }
	check(t, j.Append(txn(1, 300)))
	if !slices.Equal(ops, []string{"write", "written", "sync"}) {
		t.Fatal(ops)
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{300, 32 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			j, err := Create(b.TempDir(), first())
			check(b, err)
			defer j.Close()
			batch, base := txn(1, size), withBase(txn(1, size), 1)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i%256 == 0 {
					check(b, j.Append(base))
				} else {
					check(b, j.Append(batch))
				}
			}
		})
	}
}
