package carry

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash"
	"hash/crc32"
	"io"
)

// trailed reads all of a file but the checksum at its end.
type trailed struct {
	ctx context.Context
	r   *bufio.Reader
	crc hash.Hash32
}

func (t *trailed) Read(p []byte) (int, error) {
	if err := t.ctx.Err(); err != nil {
		return 0, err
	}
	if _, err := t.r.Peek(crc32.Size + 1); err != nil {
		return 0, err
	}
	n, err := t.r.Read(p[:min(len(p), t.r.Buffered()-crc32.Size)])
	t.crc.Write(p[:n])
	return n, err
}

// finish reads whatever is left, and compares the checksum.
func (t *trailed) finish() error {
	if _, err := io.Copy(io.Discard, t); err != nil {
		return err
	}
	if last, _ := t.r.Peek(t.r.Buffered()); !bytes.Equal(last, t.crc.Sum(nil)) {
		return errors.New("its checksum does not match")
	}
	return nil
}
