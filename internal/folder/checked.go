package folder

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
)

// errDamaged reads on from the name of a file.
var errDamaged = errors.New("is damaged")

// WriteChecked durably replaces a file with raw and its checksum.
func WriteChecked(path string, raw []byte) error {
	return writeFile(path, binary.LittleEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// ReadChecked returns what WriteChecked was given, unless the file has changed since.
func ReadChecked(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	end := len(raw) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
		return nil, fmt.Errorf("%s %w", path, errDamaged)
	}
	return raw[:end], nil
}
