package sqlstate

import (
	"encoding/binary"
	"fmt"
)

// errEncoding is the error for stored bytes that do not decode.
func errEncoding(what string) error {
	return fmt.Errorf("%w: %s does not decode", ErrDamaged, what)
}

// encodeFixed appends a struct of fixed size. A row that keeps its size is
// overwritten in place, which dirties one page.
func encodeFixed(b []byte, v any) []byte {
	b, err := binary.Append(b, binary.LittleEndian, v)
	if err != nil {
		panic(err) // v's type has no fixed size
	}
	return b
}

func decodeFixed(b []byte, v any) error {
	if n, err := binary.Decode(b, binary.LittleEndian, v); err != nil || n != len(b) {
		return errEncoding("the applied position")
	}
	return nil
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// message is an encodable record of package pb.
type message interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

// appendMessage appends the encoding of m, without a length.
func appendMessage(b []byte, m message) []byte {
	start := len(b)
	b = append(b, make([]byte, m.SizeVT())...)
	if _, err := m.MarshalToSizedBufferVT(b[start:]); err != nil {
		panic(err) // these records have no field that can fail to encode
	}
	return b
}

// decoder reads what the append functions wrote, without copying. Past the
// end it gives zeros, and sets bad.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.rest, d.bad = nil, true
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) field() []byte {
	n := d.uint()
	if n > uint64(len(d.rest)) {
		d.rest, d.bad = nil, true
		return nil
	}
	field := d.rest[:n:n]
	d.rest = d.rest[n:]
	return field
}
