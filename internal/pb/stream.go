package pb

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Write sends a record after its length, as four bytes.
func Write(w io.Writer, m interface{ MarshalVT() ([]byte, error) }) error {
	raw, err := m.MarshalVT()
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(raw))), raw...))
	return err
}

// Read takes one record that Write sent, of at most limit bytes, and nothing after it.
func Read(r io.Reader, m interface{ UnmarshalVT([]byte) error }, limit uint32) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > limit {
		return fmt.Errorf("a record of %d bytes is over the limit of %d", size, limit)
	}
	raw := make([]byte, size)
	if _, err := io.ReadFull(r, raw); err != nil {
		return err
	}
	return m.UnmarshalVT(raw)
}
