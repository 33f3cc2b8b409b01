package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/canvassdb/canvass/internal/pb"
)

// ErrDamaged means that a snapshot's bytes do not match its checksum. They have been dropped.
var ErrDamaged = errors.New("the snapshot is damaged: its checksum does not match")

// Fetched is a snapshot that has arrived whole.
type Fetched struct {
	Base *pb.Base
	// Path is the database, for the caller to install or delete.
	Path string
}

// Fetch asks for a snapshot on a stream, going on from whatever an earlier call left in dir.
func Fetch(ctx context.Context, stream io.ReadWriter, dir string, claim *pb.Claim, least uint64) (Fetched, error) {
	s := storedAs(dir, "incoming")
	req := &pb.SnapshotRequest{Claim: claim, Least: least}
	if info, err := os.Stat(s.data); err == nil {
		req.Sum, req.Offset = s.readHead().GetSum(), info.Size()
	}
	if err := pb.Write(stream, &pb.Request{Snapshot: req}); err != nil {
		return Fetched{}, err
	}
	var head pb.SnapshotHead
	if err := pb.Read(stream, &head, maxHead); err != nil {
		return Fetched{}, fmt.Errorf("asking for a snapshot: %w", err)
	}
	if head.Error != "" {
		return Fetched{}, fmt.Errorf("no snapshot: %s", head.Error)
	}
	if head.Base == nil || head.Offset != 0 && head.Offset != req.Offset {
		return Fetched{}, errors.New("the snapshot's head is malformed")
	}
	if err := s.receive(stream, &head); err != nil {
		return Fetched{}, fmt.Errorf("receiving a snapshot: %w", err)
	}
	if !s.whole(&head) {
		s.remove()
		return Fetched{}, ErrDamaged
	}
	if err := s.unpack(ctx); err != nil {
		_ = os.Remove(s.plain)
		return Fetched{}, fmt.Errorf("unpacking a snapshot: %w", err)
	}
	s.remove()
	return Fetched{head.Base, s.plain}, nil
}

func (s stored) receive(r io.Reader, head *pb.SnapshotHead) error {
	if head.Offset == 0 {
		s.remove()
		if err := s.writeHead(head); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(s.data, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, r, head.Size-head.Offset)
	return errors.Join(err, file.Close())
}

func (s stored) unpack(ctx context.Context) error {
	packed, err := os.Open(s.data)
	if err != nil {
		return err
	}
	defer packed.Close()
	unpacked, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8*maxWindow))
	if err != nil {
		return err
	}
	defer unpacked.Close()
	plain, err := os.OpenFile(s.plain, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(plain, cancellable{ctx, unpacked})
	return errors.Join(err, plain.Close())
}
