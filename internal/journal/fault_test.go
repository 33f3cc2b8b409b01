package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

// survives checks that d holds the history from its latest base's cut onward,
// with or without the batch in flight, and that the journal then goes on.
func survives(t *testing.T, d *memDisk, acked []*pb.Batch, inFlight *pb.Batch) {
	t.Helper()
	j, got, err := open(d, "j")
	if len(acked) == 0 && errors.Is(err, fs.ErrNotExist) {
		_, err = create(d, "j", first())
		check(t, err)
		return
	}
	check(t, err)
	if inFlight != nil && got[len(got)-1].EqualVT(inFlight) {
		acked = append(slices.Clone(acked), inFlight)
	}
	var latest *pb.Base
	for _, b := range got {
		if b.Base != nil {
			latest = b.Base
		}
	}
	if len(got) > len(acked) || !equal(got, acked[len(acked)-len(got):]) || latest == nil || got[0].ReachRound > latest.Round+1 {
		t.Fatalf("%d batches from round %d are not the needed end of the %d acknowledged", len(got), got[0].ReachRound, len(acked))
	}
	check(t, j.Append(txn(1000, 40)))
	expect(t, d, append(got, txn(1000, 40)))
}

func randomHistory(r *rand.Rand, length, largest int) []*pb.Batch {
	history := []*pb.Batch{first()}
	for n := uint64(1); len(history) < length; n++ {
		b := txn(n, r.IntN(largest>>r.IntN(2)))
		if n%4 == 0 {
			withBase(b, n-uint64(r.IntN(3)))
		}
		history = append(history, b)
	}
	return history
}

func TestPowerCutAtEveryStep(t *testing.T) {
	for seed := range uint64(4) {
		r, d := rand.New(rand.NewPCG(seed, 0)), newMemDisk()
		history, n := randomHistory(r, 14, 40<<10), 0
		d.fault = func(string) error {
			survives(t, d.crash(r), history[:n], history[n])
			return nil
		}
		j, err := create(d, "j", history[0])
		check(t, err)
		for n = 1; n < len(history); n++ {
			check(t, j.Append(history[n]))
			if n%5 == 0 {
				check(t, j.Close())
				j, _, err = open(d, "j")
				check(t, err)
			}
		}
		survives(t, d.crash(r), history, nil)
	}
}

func TestPowerCutWhileReusingASegment(t *testing.T) {
	const size = maxSegment - 4096
	r := rand.New(rand.NewPCG(1, 0))
	history := []*pb.Batch{first(), txn(1, size), txn(2, 10), txn(3, 10), withBase(txn(4, size), 3)}
	d, j := build(t, history...)
	old, next := d.names[segmentName(2)], txn(5, 5000)
	d.fault = func(string) error {
		survives(t, d.crash(r), history, next)
		return nil
	}
	check(t, j.Append(next))
	if old == nil || d.names[segmentName(4)] != old {
		t.Fatal("the needless segment was not reused")
	}
	survives(t, d.crash(r), append(history, next), nil)
}

func TestWriteTornAtEveryByte(t *testing.T) {
	history := []*pb.Batch{first(), txn(1, 100)}
	d, j := build(t, history...)
	before, start, last := d.clone(), j.last().end, txn(2, 700)
	check(t, j.Append(last))
	record := d.names[segmentName(1)].data[start:j.last().end]
	for n := range record {
		head, tail := before.clone(), before.clone()
		copy(head.names[segmentName(1)].data[start:], record[:n])
		copy(tail.names[segmentName(1)].data[start+n:], record[n:])
		survives(t, head, history, last)
		survives(t, tail, history, last)
	}
}

func TestOpenSyncsWhatItRecovers(t *testing.T) {
	history := []*pb.Batch{first(), txn(1, 3000)}
	d, j := build(t, history[0])
	record, f, _ := j.encode(history[1])
	f.put(record, j.last().salt, j.last().end)
	_, err := j.file.WriteAt(record, int64(j.last().end)) // and then killed
	check(t, err)
	expect(t, d, history)
	for seed := range uint64(20) {
		expect(t, d.crash(rand.New(rand.NewPCG(seed, 0))), history)
	}
}

// Every step of an append fails in turn, once or until the disk is mended.
func TestFailedAppendIsUndone(t *testing.T) {
	r, uncertain := rand.New(rand.NewPCG(1, 0)), 0
	history := []*pb.Batch{first(), txn(1, 100)}
	for _, b := range []*pb.Batch{txn(2, 900), withBase(txn(2, minSegment), 1)} {
		for _, lasting := range []bool{false, true} {
			for step := range 40 {
				d, j := build(t, history...)
				calls := -1
				d.fault = func(string) error {
					if calls++; calls == step || lasting && calls > step {
						return syscall.EIO
					}
					return nil
				}
				switch err := j.Append(b); {
				case err == nil:
					survives(t, d.crash(r), append(history, b), nil)
					continue
				case errors.Is(err, ErrUncertain):
					uncertain++
					survives(t, d.crash(r), history, b)
				default:
					survives(t, d.crash(r), history, nil)
					expect(t, d.clone(), history)
				}
				if lasting && j.Probe() == nil {
					t.Fatal("Probe passed a broken disk")
				}
				lasts := lasting
				lasting = false
				check(t, j.Probe())
				expect(t, d.crash(r), history)
				check(t, j.Append(txn(3, 10)))
				expect(t, d.crash(r), append(history, txn(3, 10)))
				lasting = lasts
			}
		}
	}
	if uncertain == 0 {
		t.Fatal("no failure was ever uncertain")
	}
}

func TestFullDisk(t *testing.T) {
	history := []*pb.Batch{first()}
	d, j := build(t, history...)
	d.capacity = 5*minSegment + 100
	var err error
	for err == nil {
		b := txn(uint64(len(history)), 20<<10)
		if err = j.Append(b); err == nil {
			history = append(history, b)
		}
	}
	if !errors.Is(err, syscall.ENOSPC) || errors.Is(err, ErrUncertain) || !errors.Is(j.Probe(), syscall.ENOSPC) {
		t.Fatalf("append: %v; probe: %v", err, j.Probe())
	}
	if j.Size() != 5*minSegment || d.used() != 5*minSegment+sealSize {
		t.Fatalf("gave up at %d bytes, with %d on disk", j.Size(), d.used())
	}
	check(t, j.Close())
	j = expect(t, d, history)
	d.capacity = 0
	check(t, errors.Join(j.Probe(), j.Append(txn(99, 20<<10))))
	expect(t, d, append(history, txn(99, 20<<10)))
}

func expectDamage(t *testing.T, d *memDisk, file string) {
	t.Helper()
	d.fault = func(op string) error { t.Errorf("%s on a damaged journal", op); return nil }
	if _, _, err := open(d, "j"); !errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), file) {
		t.Fatalf("want damage to %s, got: %v", file, err)
	}
}

func TestEveryChangedByteIsNoticed(t *testing.T) {
	history := []*pb.Batch{first(), txn(1, 50), txn(2, 70), txn(3, 20)}
	for _, closed := range []bool{false, true} {
		d, j := build(t, history...)
		sure := history[:3] // after a crash, the last batch may be a torn write
		if closed {
			check(t, j.Close())
			sure = history
		}
		spans, start := [][2]int{{0, headerSize}}, headerSize
		for _, b := range sure {
			spans = append(spans, [2]int{start, start + frameSize + b.SizeVT()})
			start += span(b.SizeVT())
		}
		for _, s := range spans {
			for offset := s[0]; offset < s[1]; offset++ {
				c := d.clone()
				c.names[segmentName(1)].data[offset] ^= 1 << (offset % 8)
				expectDamage(t, c, segmentName(1)+", offset")
			}
		}
	}
}

func TestLostAndShortSegments(t *testing.T) {
	d, j := build(t, first(), txn(1, 10), txn(2, 100<<10), txn(3, 200<<10))
	for _, s := range j.segments {
		name := segmentName(s.index)
		c := d.clone()
		delete(c.names, name)
		expectDamage(t, c, name)
		for _, size := range []int{0, headerSize, s.end, s.size - 1} {
			c = d.clone()
			c.names[name].data = c.names[name].data[:size]
			expectDamage(t, c, name)
		}
	}
	c := d.clone()
	clear(c.names[segmentName(1)].data[headerSize:])
	expectDamage(t, c, segmentName(1))

	c = newMemDisk()
	c.put(sealName, d.names[sealName].data)
	expectDamage(t, c, "every segment")
}

// FuzzOpen overwrites part of a closed journal, which must then be refused or
// read in full. With resign, the header's checksum is made to fit.
func FuzzOpen(f *testing.F) {
	history := []*pb.Batch{first(), txn(1, 50), txn(2, minSegment), txn(3, 20)}
	d, j := build(f, history...)
	check(f, j.Close())
	for offset := uint32(8); offset < 200; offset += 4 {
		f.Add(byte(offset/4), offset, bytes.Repeat([]byte{0xff}, 4), offset < headerSize)
	}
	f.Fuzz(func(t *testing.T, which byte, offset uint32, junk []byte, resign bool) {
		c := d.clone()
		data := c.names[[]string{segmentName(1), segmentName(2), sealName}[which%3]].data
		copy(data[offset%uint32(len(data)):], junk)
		if resign {
			sign(data[:min(len(data), headerSize)])
		}
		_, got, err := open(c, "j")
		if err == nil && !equal(got, history) || err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
			t.Fatalf("%d batches, error %v", len(got), err)
		}
	})
}
