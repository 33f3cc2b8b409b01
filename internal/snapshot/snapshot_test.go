package snapshot

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

// source is a cluster whose database is some bytes that do not compress.
type source struct {
	round, floor uint64
	taken        int
	err          error
}

func (s *source) contents() []byte {
	raw := make([]byte, 200)
	_, _ = rand.NewChaCha8([32]byte{byte(s.round)}).Read(raw)
	return raw
}

func (s *source) Floor() uint64 { return s.floor }

func (s *source) Snapshot(_ context.Context, _ uint64, path string) (*pb.Base, error) {
	s.taken++
	return &pb.Base{Round: s.round}, errors.Join(s.err, os.WriteFile(path, s.contents(), 0o600))
}

// contact is a stream to a shelf, whose answer edit may cut or damage.
type contact struct {
	shelf   *Shelf
	edit    func([]byte) []byte
	request bytes.Buffer
	answer  *bytes.Reader
}

func (c *contact) Write(p []byte) (int, error) { return c.request.Write(p) }

func (c *contact) Read(p []byte) (int, error) {
	if c.answer == nil {
		var req pb.Request
		if err := pb.Read(&c.request, &req, maxHead); err != nil {
			return 0, err
		}
		var out bytes.Buffer
		_ = c.shelf.Serve(context.Background(), &out, req.Snapshot) // the answer carries the error
		c.answer = bytes.NewReader(c.edit(out.Bytes()))
	}
	return c.answer.Read(p)
}

type pair struct {
	t *testing.T
	*source
	from, to string
}

func newPair(t *testing.T) *pair { return &pair{t, &source{round: 5}, t.TempDir(), t.TempDir()} }

// fetch uses a new shelf each time, as after a restart.
func (p *pair) fetch(least uint64, edit func([]byte) []byte) (Fetched, error) {
	return Fetch(p.t.Context(), &contact{shelf: NewShelf(p.from, p.source), edit: edit}, p.to, &pb.Claim{}, least)
}

// fetchWhole checks that a sound contact brings a round's database, and returns the bytes sent.
func (p *pair) fetchWhole(least, round uint64) (sent int) {
	p.t.Helper()
	got, err := p.fetch(least, func(b []byte) []byte { sent = len(b); return b })
	if err != nil {
		p.t.Fatal(err)
	}
	if raw, _ := os.ReadFile(got.Path); got.Base.Round != round || !bytes.Equal(raw, (&source{round: round}).contents()) {
		p.t.Fatalf("got round %d with the wrong bytes, or want round %d", got.Base.Round, round)
	}
	_ = os.Remove(got.Path)
	if left, _ := os.ReadDir(p.to); len(left) > 0 {
		p.t.Fatalf("left behind: %v", left)
	}
	return sent
}

func (p *pair) breakAt(at int) {
	p.t.Helper()
	if _, err := p.fetch(0, func(b []byte) []byte { return b[:at] }); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		p.t.Fatalf("cut at %d: %v", at, err)
	}
}

func TestResumesAtAnyOffset(t *testing.T) {
	p := newPair(t)
	total := p.fetchWhole(0, 5)
	head := total - int(storedAs(p.from, "outgoing").readHead().Size)
	for at := range total {
		p.breakAt(at)
		// The head goes again, with an offset in it.
		if sent := p.fetchWhole(0, 5); sent > total-max(at-head, 0)+3 {
			t.Fatalf("cut at %d of %d, %d bytes were sent again", at, total, sent)
		}
	}
	if p.taken != 1 {
		t.Errorf("%d snapshots were taken", p.taken)
	}
}

func TestDamageInTransitIsNeverDelivered(t *testing.T) {
	p := newPair(t)
	total := p.fetchWhole(0, 5)
	head := total - int(storedAs(p.from, "outgoing").readHead().Size)
	for at := range total {
		_, err := p.fetch(0, func(b []byte) []byte { b[at] ^= 1; return b })
		if err == nil || at >= head && !errors.Is(err, ErrDamaged) {
			t.Fatalf("damage at %d: %v", at, err)
		}
		// A damaged head may spoil one more attempt.
		if got, err := p.fetch(0, func(b []byte) []byte { return b }); err == nil {
			_ = os.Remove(got.Path)
		}
		p.fetchWhole(0, 5)
	}
}

func spoil(t *testing.T, path string) {
	raw, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	raw[len(raw)/2] ^= 1
	if err := os.WriteFile(path, raw, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestDamageOnEitherDisk(t *testing.T) {
	p := newPair(t)
	p.breakAt(150)
	spoil(t, storedAs(p.to, "incoming").data)
	if _, err := p.fetch(0, func(b []byte) []byte { return b }); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
	p.fetchWhole(0, 5)
	spoil(t, storedAs(p.from, "outgoing").data)
	if p.fetchWhole(0, 5); p.taken != 2 {
		t.Errorf("%d snapshots were taken", p.taken)
	}
}

func TestWhichSnapshotIsOffered(t *testing.T) {
	p := newPair(t)
	p.breakAt(150)
	p.round, p.floor = 8, 7
	// A transfer under way finishes, or slow contacts would start over for ever.
	p.fetchWhole(0, 5)
	p.fetchWhole(0, 8)
	p.breakAt(150)
	p.round = 9
	p.fetchWhole(9, 9)

	shelf := NewShelf(p.from, p.source)
	if shelf.Tidy(); shelf.readHead() == nil {
		t.Error("a fresh snapshot was tidied away")
	}
	shelf.keepFor(-keepSent)
	shelf.Tidy()
	if left, _ := os.ReadDir(p.from); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	p.err = errors.New("the disk is full")
	if _, err := p.fetch(0, func(b []byte) []byte { return b }); err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Fatal(err)
	}
}

func FuzzFetch(f *testing.F) {
	var answer bytes.Buffer
	from := &source{round: 5}
	if err := NewShelf(f.TempDir(), from).Serve(f.Context(), &answer, &pb.SnapshotRequest{}); err != nil {
		f.Fatal(err)
	}
	f.Add(answer.Bytes(), uint8(150))
	f.Fuzz(func(t *testing.T, answer []byte, cut uint8) {
		dir := t.TempDir()
		for _, part := range [][]byte{answer[:min(int(cut), len(answer))], answer} {
			if got, err := Fetch(t.Context(), &contact{answer: bytes.NewReader(part)}, dir, &pb.Claim{}, 0); err == nil {
				if raw, _ := os.ReadFile(got.Path); got.Base.Round != 5 || !bytes.Equal(raw, from.contents()) {
					t.Fatalf("took a snapshot that was never made: %v", got)
				}
			}
		}
	})
}
