// Package snapshot sends a compressed copy of a database from one member to
// another. Both keep what they have on disk, so a transfer resumes after a
// broken contact or a restart of either.
package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/canvassdb/canvass/internal/pb"
)

const (
	maxHead   = 32 << 20
	maxWindow = 1 << 20
	// A snapshot is kept for a while after it was sent whole, since joiners come
	// in groups, and for longer after a transfer broke.
	keepSent   = time.Minute
	keepBroken = 7 * 24 * time.Hour
)

// Source is a cluster that snapshots can be taken of.
type Source interface {
	// Snapshot writes the database to path, at a round no earlier than least.
	Snapshot(ctx context.Context, least uint64, path string) (*pb.Base, error)
	// Floor is the round up to which its history is pruned.
	Floor() uint64
}

// Shelf holds the one snapshot that a member is offering.
type Shelf struct {
	stored
	source Source
	// turn is held while the snapshot is looked up or replaced.
	turn chan struct{}
}

// stored is a compressed snapshot, or the start of one, and its head.
type stored struct{ data, head, plain string }

func storedAs(dir, name string) stored {
	stem := filepath.Join(dir, name)
	return stored{stem + ".zst", stem + ".head", stem + ".sqlite"}
}

// readHead returns nil if there is no whole head, which only costs a fresh start.
func (s stored) readHead() *pb.SnapshotHead {
	raw, err := os.ReadFile(s.head)
	var head pb.SnapshotHead
	if err != nil || pb.Read(bytes.NewReader(raw), &head, maxHead) != nil {
		return nil
	}
	return &head
}

func (s stored) writeHead(head *pb.SnapshotHead) error {
	var raw bytes.Buffer
	if err := pb.Write(&raw, head); err != nil {
		return err
	}
	return os.WriteFile(s.head, raw.Bytes(), 0o600)
}

func (s stored) remove() {
	_, _ = os.Remove(s.head), os.Remove(s.data)
}

// NewShelf returns the shelf in dir.
func NewShelf(dir string, source Source) *Shelf {
	return &Shelf{storedAs(dir, "outgoing"), source, make(chan struct{}, 1)}
}

// Serve answers a request, from a member whose claim has been checked.
func (s *Shelf) Serve(ctx context.Context, w io.Writer, req *pb.SnapshotRequest) error {
	head, file, err := s.take(ctx, req)
	if err != nil {
		return errors.Join(err, Refuse(w, err))
	}
	defer file.Close()
	if bytes.Equal(req.Sum, head.Sum) && req.Offset > 0 && req.Offset <= head.Size {
		head.Offset = req.Offset
	}
	if err := pb.Write(w, head); err != nil {
		return err
	}
	if _, err := io.Copy(w, io.NewSectionReader(file, head.Offset, head.Size-head.Offset)); err != nil {
		return err
	}
	s.keepFor(keepSent)
	return nil
}

// Refuse answers a request with an error.
func Refuse(w io.Writer, why error) error { return pb.Write(w, &pb.SnapshotHead{Error: why.Error()}) }

// take opens a snapshot that suits the request, making one if need be.
func (s *Shelf) take(ctx context.Context, req *pb.SnapshotRequest) (*pb.SnapshotHead, *os.File, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	head := s.readHead()
	round := head.GetBase().GetRound()
	suits := head != nil && round >= req.Least && (round >= s.source.Floor() || bytes.Equal(req.Sum, head.Sum))
	if !suits || !s.whole(head) {
		var err error
		if head, err = s.make(ctx, req.Least); err != nil {
			s.remove()
			return nil, nil, err
		}
	}
	s.keepFor(keepBroken)
	file, err := os.Open(s.data)
	return head, file, err
}

// whole reports whether the stored bytes are those that the head describes.
func (s stored) whole(head *pb.SnapshotHead) bool {
	file, err := os.Open(s.data)
	if err != nil {
		return false
	}
	defer file.Close()
	sum, err := newSum(head.Base)
	if err != nil {
		return false
	}
	size, err := io.Copy(sum, file)
	return err == nil && size == head.Size && bytes.Equal(sum.Sum(nil), head.Sum)
}

// newSum starts a snapshot's checksum, which covers its base too.
func newSum(base *pb.Base) (hash.Hash, error) {
	sum := sha256.New()
	return sum, pb.Write(sum, base)
}

func (s *Shelf) make(ctx context.Context, least uint64) (*pb.SnapshotHead, error) {
	s.remove()
	_ = os.Remove(s.plain)
	defer os.Remove(s.plain)
	base, err := s.source.Snapshot(ctx, least, s.plain)
	if err != nil {
		return nil, err
	}
	plain, err := os.Open(s.plain)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	file, err := os.OpenFile(s.data, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum, err := newSum(base)
	if err != nil {
		return nil, err
	}
	packed, err := zstd.NewWriter(io.MultiWriter(file, sum), zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(maxWindow), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(packed, cancellable{ctx, plain})
	if err = errors.Join(err, packed.Close()); err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	head := &pb.SnapshotHead{Base: base, Sum: sum.Sum(nil), Size: size}
	return head, errors.Join(err, s.writeHead(head))
}

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

// keepFor notes the time to discard the snapshot as its head's modification time.
func (s *Shelf) keepFor(d time.Duration) {
	_ = os.Chtimes(s.head, time.Time{}, time.Now().Add(d))
}

// Tidy deletes a snapshot that is past its time, unless one is being made.
func (s *Shelf) Tidy() {
	select {
	case s.turn <- struct{}{}:
		if info, err := os.Stat(s.head); err != nil || time.Now().After(info.ModTime()) {
			s.remove()
			_ = os.Remove(s.plain)
		}
		<-s.turn
	default:
	}
}

// Clear deletes the snapshot, for when the database turns out to have been wrong.
func (s *Shelf) Clear() { s.remove() }
