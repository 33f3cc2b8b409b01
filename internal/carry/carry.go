// Package carry reads and writes a meeting by file.
//
// A file is a line that names the format and its version, the cluster's ID, and
// then an age stream, encrypted to the members' keys, of one zstd stream. That
// holds a head, perhaps a database, the messages, and the sender's signature on
// the hash of all of it; age alone does not say who wrote a file. Last comes a
// CRC-32 of all the bytes before it, which protects nothing: it tells a damaged
// file from one that is foreign or addressed to another member.
package carry

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/crypto/ssh"

	"github.com/canvassdb/canvass/internal/pb"
)

const (
	// Family starts every version of the format.
	Family = "canvass-carry/"
	magic  = Family + "1\n"

	maxRecord = 32 << 20
	maxWindow = 8 << 20
	// MaxMessageBytes bounds a file's messages, which are held in memory until
	// the signature is checked.
	MaxMessageBytes = 1 << 30
	// MaxDatabaseBytes bounds its snapshot.
	MaxDatabaseBytes = 64 << 30
)

// ErrRefused is wrapped by the errors that are a file's own fault.
var ErrRefused = errors.New("carried file refused")

// File is a carried file's contents, but for the database.
type File struct {
	Head     *pb.CarryHead
	Messages []*pb.Sync
}

// Write encrypts a file to the recipients' keys and signs it. It reads
// f.Head.Database bytes from database.
func Write(w io.Writer, f File, database io.Reader, sender ed25519.PrivateKey, recipients [][]byte) error {
	var to []age.Recipient
	for _, key := range recipients {
		public, err := ssh.NewPublicKey(ed25519.PublicKey(key))
		if err != nil {
			return err
		}
		recipient, err := agessh.NewEd25519Recipient(public)
		if err != nil {
			return err
		}
		to = append(to, recipient)
	}
	crc := crc32.NewIEEE()
	summed := io.MultiWriter(w, crc)
	if _, err := summed.Write(append([]byte(magic), f.Head.Claim.Cluster...)); err != nil {
		return err
	}
	sealed, err := age.Encrypt(summed, to...)
	if err != nil {
		return err
	}
	packed, err := zstd.NewWriter(sealed, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(maxWindow))
	if err != nil {
		return err
	}
	sum := newSum()
	if err := writeContents(io.MultiWriter(packed, sum), f, database); err != nil {
		return err
	}
	if _, err := packed.Write(ed25519.Sign(sender, sum.Sum(nil))); err != nil {
		return err
	}
	if err := errors.Join(packed.Close(), sealed.Close()); err != nil {
		return err
	}
	_, err = w.Write(crc.Sum(nil))
	return err
}

func newSum() hash.Hash {
	sum := sha256.New()
	sum.Write([]byte(magic))
	return sum
}

func writeContents(w io.Writer, f File, database io.Reader) error {
	f.Head.Messages = uint64(len(f.Messages))
	if err := pb.Write(w, f.Head); err != nil {
		return err
	}
	if _, err := io.CopyN(w, database, f.Head.Database); err != nil {
		return err
	}
	for _, m := range f.Messages {
		if err := pb.Write(w, m); err != nil {
			return err
		}
	}
	return nil
}

// Reader is one member's means to read files.
type Reader struct {
	Cluster []byte
	Key     ed25519.PrivateKey
	// Accept says why the sender is not a member, if it is not.
	Accept func(*pb.CarryHead) error
	// Database takes the snapshot, if there is one. It is not to be trusted
	// unless Read succeeds.
	Database io.Writer
}

// Read returns a file's contents only if all of it is whole and signed by a member.
func (rd Reader) Read(ctx context.Context, r io.Reader) (File, error) {
	in := &trailed{ctx: ctx, r: bufio.NewReaderSize(r, 64<<10), crc: crc32.NewIEEE()}
	start, err := in.r.Peek(len(magic))
	switch {
	case err != nil && (!errors.Is(err, io.EOF) || strings.HasPrefix(magic, string(start))):
		return File{}, damaged(err)
	case !strings.HasPrefix(string(start), Family):
		return File{}, refused("it is not a file from `canvass carry out`, or its start is damaged")
	case string(start) != magic:
		return File{}, refused("it is damaged, or was written by a newer release")
	}
	f, err := rd.read(in)
	if err == nil || errors.Is(err, ErrRefused) {
		if broken := in.finish(); broken != nil {
			err = damaged(broken)
		}
	}
	if err != nil {
		return File{}, cmp.Or(ctx.Err(), err)
	}
	return f, nil
}

func (rd Reader) read(r io.Reader) (File, error) {
	plain, err := rd.open(r)
	if err != nil {
		return File{}, err
	}
	unpacked, err := zstd.NewReader(plain, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return File{}, err
	}
	defer unpacked.Close()
	sum := newSum()
	f, err := rd.readContents(io.TeeReader(unpacked, sum))
	if err != nil {
		return File{}, err
	}
	signature, err := io.ReadAll(io.LimitReader(unpacked, ed25519.SignatureSize+1))
	if err != nil {
		return File{}, damaged(err)
	}
	if !ed25519.Verify(f.Head.Key, sum.Sum(nil), signature) {
		return File{}, refused("it is forged: the signature is not that of the member it names")
	}
	return f, nil
}

func (rd Reader) open(r io.Reader) (io.Reader, error) {
	start := make([]byte, len(magic)+len(rd.Cluster))
	if _, err := io.ReadFull(r, start); err != nil {
		return nil, damaged(err)
	}
	if id := start[len(magic):]; !bytes.Equal(id, rd.Cluster) {
		return nil, refused(fmt.Sprintf("it belongs to another cluster (ID %x)", id))
	}
	identity, err := agessh.NewEd25519Identity(rd.Key)
	if err != nil {
		return nil, err
	}
	plain, err := age.Decrypt(r, identity)
	if _, other := errors.AsType[*age.NoIdentityMatchError](err); other {
		return nil, refused("it is not addressed to this member: it was written for another, or by one that did not know of this one")
	} else if err != nil {
		return nil, damaged(err)
	}
	return plain, nil
}

func (rd Reader) readContents(r io.Reader) (File, error) {
	f := File{Head: &pb.CarryHead{}}
	if err := pb.Read(r, f.Head, maxRecord); err != nil {
		return f, damaged(err)
	}
	if len(f.Head.Key) != ed25519.PublicKeySize || !bytes.Equal(f.Head.Claim.GetCluster(), rd.Cluster) {
		return f, refused("it belongs to another cluster, or is forged")
	}
	if err := rd.Accept(f.Head); err != nil {
		return f, refused("its sender is not a member: " + err.Error())
	}
	if f.Head.Database < 0 || f.Head.Database > MaxDatabaseBytes {
		return f, refused(fmt.Sprintf("its snapshot is over the limit of %d GiB", MaxDatabaseBytes>>30))
	}
	if _, err := io.CopyN(rd.Database, blaming{r}, f.Head.Database); errors.Is(err, io.EOF) {
		return f, damaged(err)
	} else if err != nil {
		return f, err
	}
	const overhead = 512
	size := 0
	for range f.Head.Messages {
		m := &pb.Sync{}
		if err := pb.Read(r, m, maxRecord); err != nil {
			return f, damaged(err)
		}
		if size += m.SizeVT() + overhead; size > MaxMessageBytes {
			return f, refused(fmt.Sprintf("its transactions are over the limit of %d MiB", MaxMessageBytes>>20))
		}
		f.Messages = append(f.Messages, m)
	}
	return f, nil
}

// blaming marks read errors as the file's, apart from those of the disk being written to.
type blaming struct{ io.Reader }

func (b blaming) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func refused(why string) error { return fmt.Errorf("%w: %s", ErrRefused, why) }

func damaged(err error) error {
	return refused(fmt.Sprintf("it is damaged or cut short (%v); copy it again", err))
}
