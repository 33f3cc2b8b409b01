package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// A segment is a file of fixed size: a header, then frames, then whatever the
// file held before (zeros, or the frames of a segment that it used to be).
// Numbers are little-endian, and each fixed record ends in a CRC-32C of itself.
//
//	header  magic[8] version:4 size:4 index:8 salt:8 keep:4 prevEnd:4 zero[20] crc:4
//	frame   salt:8 offset:4 keep:4 length:4 sum:4 zero[4] crc:4, payload, padding
//	seal    index:8 end:4 crc:4
//
// Later versions must leave the header's magic, version and crc where they are.
const (
	magic      = "canvassJ"
	version    = 1
	headerSize = 64
	frameSize  = 32 // also the alignment of frames, so that none starts across two sectors
	sealSize   = 16

	segmentExt = ".seg"
	newName    = "new.tmp"
	sealName   = "seal"
)

// header describes a segment.
type header struct {
	size    int    // of the file
	index   uint64 // counts from 1
	salt    uint64 // random; tells this segment's frames from leftovers and from users' data
	keep    uint32 // how many earlier segments were needed when this one was begun
	prevEnd int    // where the previous segment's frames end
}

// frame precedes each batch.
type frame struct {
	keep   uint32 // how many earlier segments are needed once this batch is durable
	length int
	sum    uint32
}

// seal is a place that the journal is known to have reached. It lives in its
// own file, so that the loss of the newest segment or its end can be noticed.
type seal struct {
	index uint64
	end   int
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

func sign(record []byte) []byte {
	n := len(record) - 4
	binary.LittleEndian.PutUint32(record[n:], checksum(record[:n]))
	return record
}

func signed(record []byte) bool {
	n := len(record) - 4
	return binary.LittleEndian.Uint32(record[n:]) == checksum(record[:n])
}

// span is the room that a batch of this length takes.
func span(length int) int { return frameSize + roundUp(length, frameSize) }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func segmentName(index uint64) string { return fmt.Sprintf("%012d%s", index, segmentExt) }

func parseSegmentName(name string) (uint64, bool) {
	index, err := strconv.ParseUint(strings.TrimSuffix(name, segmentExt), 10, 63)
	return index, err == nil && index > 0 && name == segmentName(index)
}

func (h header) encode() []byte {
	b, le := make([]byte, headerSize), binary.LittleEndian
	copy(b, magic)
	le.PutUint32(b[8:], version)
	le.PutUint32(b[12:], uint32(h.size))
	le.PutUint64(b[16:], h.index)
	le.PutUint64(b[24:], h.salt)
	le.PutUint32(b[32:], h.keep)
	le.PutUint32(b[36:], uint32(h.prevEnd))
	return sign(b)
}

var errBadHeader = errors.New("the segment header is unreadable")

func decodeHeader(b []byte) (header, error) {
	if len(b) < headerSize || string(b[:len(magic)]) != magic || !signed(b[:headerSize]) {
		return header{}, errBadHeader
	}
	le := binary.LittleEndian
	if v := le.Uint32(b[8:]); v > version {
		return header{}, fmt.Errorf("%w (format %d; this release reads up to %d): upgrade Canvass", ErrNewer, v, version)
	}
	return header{
		size:    int(le.Uint32(b[12:])),
		index:   le.Uint64(b[16:]),
		salt:    le.Uint64(b[24:]),
		keep:    le.Uint32(b[32:]),
		prevEnd: int(le.Uint32(b[36:])),
	}, nil
}

func (f frame) put(b []byte, salt uint64, offset int) {
	le := binary.LittleEndian
	le.PutUint64(b, salt)
	le.PutUint32(b[8:], uint32(offset))
	le.PutUint32(b[12:], f.keep)
	le.PutUint32(b[16:], uint32(f.length))
	le.PutUint32(b[20:], f.sum)
	le.PutUint32(b[24:], 0)
	sign(b[:frameSize])
}

// frameAt reports whether a frame of this segment was begun at offset. Its
// payload lies within data, but is not checked.
func frameAt(data []byte, salt uint64, offset int) (frame, bool) {
	if offset+frameSize > len(data) {
		return frame{}, false
	}
	b, le := data[offset:], binary.LittleEndian
	if le.Uint64(b) != salt || le.Uint32(b[8:]) != uint32(offset) || !signed(b[:frameSize]) {
		return frame{}, false
	}
	length := le.Uint32(b[16:])
	if length > MaxBatch || span(int(length)) > len(b) {
		return frame{}, false
	}
	return frame{keep: le.Uint32(b[12:]), length: int(length), sum: le.Uint32(b[20:])}, true
}

func (s seal) encode() []byte {
	b := make([]byte, sealSize)
	binary.LittleEndian.PutUint64(b, s.index)
	binary.LittleEndian.PutUint32(b[8:], uint32(s.end))
	return sign(b)
}

// decodeSeal gives the zero seal, which promises nothing, for a torn one.
func decodeSeal(b []byte) seal {
	if len(b) != sealSize || !signed(b) {
		return seal{}
	}
	return seal{binary.LittleEndian.Uint64(b), int(binary.LittleEndian.Uint32(b[8:]))}
}
