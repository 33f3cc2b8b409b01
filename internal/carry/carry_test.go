package carry

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/canvassdb/canvass/internal/pb"
)

const (
	cluster  = "0123456789abcdef"
	database = "the snapshot's secret rows"
)

func keyOf(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, 32))
}

func publicOf(seed byte) []byte { return keyOf(seed).Public().(ed25519.PublicKey) }

// sample is from member 1.
func sample() File {
	return File{
		Head:     &pb.CarryHead{Claim: &pb.Claim{Cluster: []byte(cluster), Number: 1}, Key: publicOf(1), Base: &pb.Base{Round: 7}, Database: int64(len(database))},
		Messages: []*pb.Sync{{Decided: 9}, {Txns: [][]byte{[]byte("a secret sale")}}},
	}
}

// written returns a file for members 2 and 3.
func written(t testing.TB, f File, signer byte) []byte {
	var out bytes.Buffer
	if err := Write(&out, f, strings.NewReader(database), keyOf(signer), [][]byte{publicOf(2), publicOf(3)}); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func readerOf(member byte) Reader {
	return Reader{Cluster: []byte(cluster), Key: keyOf(member), Database: io.Discard, Accept: func(head *pb.CarryHead) error {
		if !bytes.Equal(head.Key, publicOf(1)) {
			return errors.New("unknown key")
		}
		return nil
	}}
}

func wantRefusal(t *testing.T, rd Reader, file []byte, reason string) {
	t.Helper()
	f, err := rd.Read(t.Context(), bytes.NewReader(file))
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), reason) || f.Head != nil || f.Messages != nil {
		t.Fatalf("got %v and %v, want a refusal with %q", f, err, reason)
	}
}

// resummed gives a file the checksum of its contents, as one who edits it on purpose would.
func resummed(file []byte) []byte {
	body := bytes.Clone(file[:max(len(file)-crc32.Size, 0)])
	return binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}

func TestEachRecipientReadsItAll(t *testing.T) {
	file := written(t, sample(), 1)
	if bytes.Contains(file, []byte("secret")) {
		t.Fatal("the contents are in the clear")
	}
	for member, source := range map[byte]io.Reader{2: bytes.NewReader(file), 3: iotest.OneByteReader(bytes.NewReader(file))} {
		var got strings.Builder
		rd := readerOf(member)
		rd.Database = &got
		f, err := rd.Read(t.Context(), source)
		if err != nil || got.String() != database || f.Head.Base.Round != 7 || len(f.Messages) != 2 || !f.Messages[1].EqualVT(sample().Messages[1]) {
			t.Fatalf("member %d read %v, %q, %v", member, f, got.String(), err)
		}
	}
}

func TestDamageAtAnyByteIsNamed(t *testing.T) {
	file, rd := written(t, sample(), 1), readerOf(2)
	for at := range file {
		damaged := bytes.Clone(file)
		damaged[at] ^= 1 << (at % 8)
		wantRefusal(t, rd, damaged, "damaged")
		wantRefusal(t, rd, file[:at], "cut short")
		if at < len(file)-crc32.Size {
			wantRefusal(t, rd, resummed(damaged), "")
		}
	}
	wantRefusal(t, rd, append(bytes.Clone(file), file...), "damaged")
	wantRefusal(t, rd, bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")), "damaged")
}

func TestWholeFilesRefused(t *testing.T) {
	edited := func(edit func(*pb.CarryHead)) []byte {
		f := sample()
		edit(f.Head)
		return written(t, f, 4)
	}
	foreign := edited(func(h *pb.CarryHead) { h.Claim.Cluster = []byte("fedcba9876543210") })
	relabelled := bytes.Clone(foreign)
	copy(relabelled[len(magic):], cluster)
	for reason, file := range map[string][]byte{
		"it is forged":                  written(t, sample(), 4),
		"not a member: unknown key":     edited(func(h *pb.CarryHead) { h.Key = publicOf(4) }),
		"another cluster (ID 6665":      foreign,
		"another cluster, or is forged": resummed(relabelled),
		"or is forged":                  edited(func(h *pb.CarryHead) { h.Key = h.Key[:5] }),
		"over the limit":                edited(func(h *pb.CarryHead) { h.Database = -1 }),
		"newer release":                 []byte(Family + "2\n..."),
		"not a file from":               []byte("x"),
	} {
		wantRefusal(t, readerOf(2), file, reason)
	}
	wantRefusal(t, readerOf(4), written(t, sample(), 1), "not addressed")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestLocalFaultsAreNotBlamedOnTheFile(t *testing.T) {
	file, rd := written(t, sample(), 1), readerOf(2)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := rd.Read(ctx, bytes.NewReader(file)); !errors.Is(err, context.Canceled) || errors.Is(err, ErrRefused) {
		t.Errorf("cancelled: %v", err)
	}
	rd.Database = fullDisk{}
	if _, err := rd.Read(t.Context(), bytes.NewReader(file)); !errors.Is(err, io.ErrShortWrite) || errors.Is(err, ErrRefused) {
		t.Errorf("full disk: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(written(f, sample(), 1))
	f.Add([]byte(magic + cluster + "age-encryption.org/v1\n"))
	rd := readerOf(2)
	f.Fuzz(func(t *testing.T, file []byte) {
		got, err := rd.Read(t.Context(), bytes.NewReader(resummed(file)))
		if err == nil && !got.Messages[1].EqualVT(sample().Messages[1]) || err != nil && !errors.Is(err, ErrRefused) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

// FuzzContents starts inside the encryption, where anyone who knows a member's public key can write.
func FuzzContents(f *testing.F) {
	var plain bytes.Buffer
	if err := writeContents(&plain, sample(), strings.NewReader(database)); err != nil {
		f.Fatal(err)
	}
	f.Add(plain.Bytes())
	rd := readerOf(2)
	f.Fuzz(func(t *testing.T, plain []byte) {
		got, err := rd.readContents(bytes.NewReader(plain))
		if err == nil && uint64(len(got.Messages)) != got.Head.Messages || err != nil && !errors.Is(err, ErrRefused) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}
