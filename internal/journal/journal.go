// Package journal is one cluster's durable log of batches.
//
// The log is a run of segment files that are filled out to their full size
// before use, so an append is one write and one data sync, and meets a full
// disk before it has changed anything. Only one write is ever in flight: a bad
// frame is a torn write if nothing is known to follow it, and damage otherwise.
package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/canvassdb/canvass/internal/pb"
)

// MaxBatch is the most that one batch may take when encoded.
const MaxBatch = 320 << 20

const (
	maxBuffer = 1 << 20  // a larger encoding buffer is not kept between appends
	probeRoom = 16 << 10 // the least that Probe calls room
)

var (
	// ErrDamaged means that acknowledged batches are unreadable or missing.
	ErrDamaged = errors.New("the journal is damaged")
	// ErrNewer means that the journal is in a format that this release lacks.
	ErrNewer = errors.New("the journal was written by a newer release")
	// ErrUncertain means that a failed Append could not be undone: after a
	// restart its batch may be there, whole. The doubt ends when a later Probe
	// or Append succeeds, and the batch is then gone for good.
	ErrUncertain = errors.New("the failed write may still be in the journal")
)

// Journal is an open log. It is for one goroutine at a time.
type Journal struct {
	disk     disk
	dir      string
	segments []*segment // oldest first; the last takes the appends
	spares   []header   // needless segments whose files await reuse
	file     file       // the last segment; nil until its name and the seal are durable
	doubt    bool       // a failed write may lie at the end
	closed   bool
	refused  int // the room that the last Append needed, if it failed
	buf      []byte
}

// Create starts a journal in dir with a batch that has a base. A crash leaves
// either no journal or a whole one. If dir has one, the error wraps fs.ErrExist.
func Create(dir string, first *pb.Batch) (*Journal, error) { return create(osDisk{}, dir, first) }

func create(d disk, dir string, first *pb.Batch) (*Journal, error) {
	if first.GetBase() == nil {
		return nil, errors.New("a journal's first batch must have a base")
	}
	j := &Journal{disk: d, dir: filepath.Clean(dir)}
	record, f, err := j.encode(first)
	if err != nil {
		return nil, err
	}
	if err := d.MakeDir(j.dir); err != nil {
		return nil, err
	}
	switch _, err := j.list(); {
	case err == nil || errors.Is(err, ErrDamaged):
		return nil, fmt.Errorf("create a journal in %s: %w", dir, fs.ErrExist)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	h := header{index: 1, salt: newSalt(), size: sizeFor(len(record), minSegment)}
	f.put(record, h.salt, headerSize)
	if err := j.makeSegment(h, record); err != nil {
		return nil, err
	}
	j.segments = []*segment{newSegment(h)}
	j.last().end += len(record)
	j.note(first)
	if err := j.settle(); err != nil {
		// The seal goes first: alone, it would speak of a lost segment.
		_ = d.Remove(j.path(sealName))
		_ = d.SyncDir(j.dir)
		_ = d.Remove(j.path(segmentName(h.index)))
		return nil, err
	}
	return j, nil
}

// Append adds a batch, atomically and durably. After an error the journal
// holds what it held before, unless the error wraps ErrUncertain.
func (j *Journal) Append(b *pb.Batch) error {
	record, f, err := j.encode(b)
	if err != nil {
		return err
	}
	j.refused = len(record)
	if err := j.prepare(len(record)); err != nil {
		return err
	}
	s, needless := j.last(), j.needlessAfter(b)
	f.keep = uint32(len(j.segments) - 1 - needless)
	f.put(record, s.salt, s.end)
	if err := j.write(record); err != nil {
		return err
	}
	j.refused = 0
	s.end += len(record)
	j.note(b)
	j.release(needless)
	return nil
}

// Probe reports whether the journal can take writes: it makes room for a batch
// like the last that failed (up to a segment's worth), and tries a write.
func (j *Journal) Probe() error {
	if err := j.prepare(min(max(j.refused, probeRoom), maxSegment-headerSize)); err != nil {
		return err
	}
	return j.erase()
}

// Size is the disk space of the retained segments. A few spare ones may lie
// beside them while the journal is open.
func (j *Journal) Size() int64 {
	var size int64
	for _, s := range j.segments {
		size += int64(s.size)
	}
	return size
}

// Close seals the journal, so that damage to its last batch will not be taken
// for a torn write.
func (j *Journal) Close() error {
	if j.closed {
		return nil
	}
	j.closed = true
	j.dropSpares()
	if j.file == nil {
		return nil
	}
	return errors.Join(j.undo(), j.writeSeal(), j.file.Close())
}

func (j *Journal) last() *segment          { return j.segments[len(j.segments)-1] }
func (j *Journal) path(name string) string { return filepath.Join(j.dir, name) }

// encode lays b out as a record whose frame is still to be put in.
func (j *Journal) encode(b *pb.Batch) ([]byte, frame, error) {
	length := b.SizeVT()
	if length > MaxBatch {
		return nil, frame{}, fmt.Errorf("a batch of %d bytes is over the journal's limit of %d MiB", length, MaxBatch>>20)
	}
	if r := b.GetReach(); len(r.GetLanes()) != len(r.GetSeqs()) {
		return nil, frame{}, errors.New("the batch's reach does not give one position for each lane")
	}
	record, size := j.buf, span(length)
	if size > maxBuffer {
		record = make([]byte, size)
	} else if size > cap(record) {
		record = make([]byte, min(2*size, maxBuffer))
		j.buf = record
	}
	record = record[:size]
	payload := record[frameSize : frameSize+length]
	if _, err := b.MarshalToSizedBufferVT(payload); err != nil {
		return nil, frame{}, err
	}
	clear(record[frameSize+length:])
	return record, frame{length: length, sum: checksum(payload)}, nil
}

// prepare finishes whatever an earlier failure left undone, and sees that the
// last segment has this much room.
func (j *Journal) prepare(room int) error {
	if j.closed {
		return fmt.Errorf("journal %s: %w", j.dir, fs.ErrClosed)
	}
	if err := j.settle(); err != nil {
		return err
	}
	if err := j.undo(); err != nil {
		return err
	}
	if s := j.last(); room <= s.size-s.end {
		return nil
	}
	if err := j.roll(room); err != nil {
		return fmt.Errorf("make room in the journal: %w", err)
	}
	return j.settle()
}

func (j *Journal) write(record []byte) error {
	offset := int64(j.last().end)
	if _, err := j.file.WriteAt(record, offset); err != nil {
		// A full copy-on-write disk would refuse the undoing too, so look whether
		// any is needed. The count from a failed WriteAt cannot be trusted.
		found := make([]byte, frameSize)
		_, unread := j.file.ReadAt(found, offset)
		j.doubt = unread != nil || bytes.Equal(found, record[:frameSize])
		return errors.Join(err, j.undo())
	}
	if err := j.file.Sync(); err != nil {
		j.doubt = true
		return errors.Join(err, j.undo())
	}
	return nil
}

// undo makes sure that a failed write will never be read back.
func (j *Journal) undo() error {
	if !j.doubt {
		return nil
	}
	if err := j.erase(); err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	j.doubt = false
	return nil
}

// erase wipes the place of the next frame.
func (j *Journal) erase() error {
	return writeSynced(j.file, make([]byte, frameSize), j.last().end)
}
