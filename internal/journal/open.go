package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/canvassdb/canvass/internal/pb"
)

// Open returns the journal in dir and its retained batches, oldest first, all
// durable. The first of them need not have a base, and some may lie before the
// latest base. If dir has no journal, the error wraps fs.ErrNotExist. A journal
// that is refused is left untouched.
func Open(dir string) (*Journal, []*pb.Batch, error) { return open(osDisk{}, dir) }

func open(d disk, dir string) (*Journal, []*pb.Batch, error) {
	j := &Journal{disk: d, dir: filepath.Clean(dir)}
	indexes, err := j.list()
	if err != nil {
		return nil, nil, err
	}
	scans, err := j.scanNeeded(indexes)
	if err != nil {
		return nil, nil, err
	}
	var batches []*pb.Batch
	for _, s := range scans {
		j.segments = append(j.segments, s.segment)
		for _, b := range s.batches {
			j.note(b)
		}
		batches = append(batches, s.batches...)
	}
	_ = d.Remove(j.path(newName))
	j.doubt = scans[len(scans)-1].torn
	if err := j.prepare(0); err != nil {
		if j.file != nil {
			_ = j.file.Close()
		}
		return nil, nil, err
	}
	// Only now is the frame that made these needless sure to be durable.
	for _, index := range indexes[:len(indexes)-len(scans)] {
		_ = d.Remove(j.path(segmentName(index)))
	}
	return j, batches, nil
}

// list returns the indexes of the segment files, in order: at least one.
func (j *Journal) list() ([]uint64, error) {
	names, err := j.disk.List(j.dir)
	if err != nil {
		return nil, err
	}
	var indexes []uint64
	for _, name := range names {
		if index, ok := parseSegmentName(name); ok {
			indexes = append(indexes, index)
		}
	}
	slices.Sort(indexes)
	switch {
	case len(indexes) > 0:
		return indexes, nil
	case slices.Contains(names, sealName):
		return nil, fmt.Errorf("%w: %s: every segment is missing", ErrDamaged, j.dir)
	}
	return nil, fmt.Errorf("no journal in %s: %w", j.dir, fs.ErrNotExist)
}

// scanNeeded reads the newest segment and the earlier ones that it says are
// needed, and returns them oldest first.
func (j *Journal) scanNeeded(indexes []uint64) ([]*scan, error) {
	last, err := j.scanLast(indexes[len(indexes)-1])
	if err != nil {
		return nil, err
	}
	scans := []*scan{last}
	for next := last; uint64(len(scans)) <= uint64(last.needs); {
		index := next.index - 1
		if _, found := slices.BinarySearch(indexes, index); !found {
			return nil, j.damaged(index, 0, "the segment is missing")
		}
		s, err := j.scan(index)
		if err != nil {
			return nil, err
		}
		if s.end != next.prevEnd {
			return nil, j.damaged(index, s.end, "the next segment does not follow on from here")
		}
		scans, next = append(scans, s), s
	}
	slices.Reverse(scans)
	return scans, nil
}

// scanLast reads the newest segment, and holds it to the seal.
func (j *Journal) scanLast(index uint64) (*scan, error) {
	last, err := j.scan(index)
	if err != nil {
		return nil, err
	}
	data, err := j.disk.ReadFile(j.path(sealName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	switch sealed := decodeSeal(data); {
	case sealed.index > index:
		return nil, j.damaged(sealed.index, 0, "the segment is missing")
	case sealed.index == index && sealed.end > last.end:
		return nil, j.damaged(index, last.end, "a sealed record is unreadable")
	}
	return last, nil
}

// scan is what was read from one segment.
type scan struct {
	*segment
	batches []*pb.Batch
	needs   uint32 // how many earlier segments, by its last word
	torn    bool   // a frame was begun at the end
}

func (j *Journal) scan(index uint64) (*scan, error) {
	path := j.path(segmentName(index))
	data, err := j.disk.ReadFile(path)
	if err != nil {
		return nil, err
	}
	h, err := decodeHeader(data)
	switch {
	case errors.Is(err, ErrNewer):
		return nil, fmt.Errorf("%s: %w", path, err)
	case err != nil:
		return nil, j.damaged(index, 0, err.Error())
	case h.index != index:
		return nil, j.damaged(index, 0, "the file holds "+segmentName(h.index))
	case h.size != len(data):
		return nil, j.damaged(index, len(data), fmt.Sprintf("the file should be %d bytes long", h.size))
	}
	s := &scan{segment: newSegment(h), needs: h.keep}
	if err := s.read(data); err != nil {
		return nil, j.damaged(index, s.end, err.Error())
	}
	return s, nil
}

func (s *scan) read(data []byte) error {
	for {
		f, ok := frameAt(data, s.salt, s.end)
		if !ok {
			break
		}
		payload := data[s.end+frameSize:][:f.length]
		if s.torn = checksum(payload) != f.sum; s.torn {
			break
		}
		b := new(pb.Batch)
		if err := b.UnmarshalVT(payload); err != nil {
			return fmt.Errorf("a record is not a batch: %w", err)
		}
		s.batches, s.needs = append(s.batches, b), f.keep
		s.end += span(f.length)
	}
	// A frame is begun only after the one before it is durable.
	for offset := s.end + frameSize; offset < len(data); offset += frameSize {
		if _, ok := frameAt(data, s.salt, offset); ok {
			return errors.New("a record is unreadable, and later ones follow it")
		}
	}
	return nil
}

func (j *Journal) damaged(index uint64, offset int, what string) error {
	return fmt.Errorf("%w: %s, offset %d: %s", ErrDamaged, j.path(segmentName(index)), offset, what)
}
