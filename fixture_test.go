package canvass_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/folder"
)

// Once a format is released its fixture must never be written again: every
// later release has to open it as it is.
var writeFixture = flag.Bool("write-fixture", false, "with -run TestWriteFixture, write the fixture of the present folder format")

// TestWriteFixture archives two of three voters in the middle of a vote, and a file on its way between them.
func TestWriteFixture(t *testing.T) {
	if !*writeFixture {
		t.Skip("needs -write-fixture")
	}
	devices := apart(t, stock)
	a, b := devices[0], devices[1]
	keyed := sale()
	keyed.Key = "receipt-1"
	a.queue(keyed)
	rota(t, a, b)
	a.queue(sale())
	b.queue(sale())
	a.carryIn(b.carryOut(""))
	b.queue(sale())
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "from-b.carry"), b.carryOut(""), 0o600))
	for _, d := range []*device{a, b} {
		d.stop()
		check(t, os.CopyFS(filepath.Join(dir, d.cfg.Name), os.DirFS(d.cfg.Dir)))
	}
	var archive bytes.Buffer
	packed, err := gzip.NewWriterLevel(&archive, gzip.BestCompression)
	check(t, err)
	files := tar.NewWriter(packed)
	check(t, errors.Join(files.AddFS(os.DirFS(dir)), files.Close(), packed.Close()))
	check(t, os.WriteFile(fixturePath(folder.Format), archive.Bytes(), 0o644))
}

func fixturePath(format int) string { return fmt.Sprintf("testdata/format-%d.tar.gz", format) }

func unpackFixture(t *testing.T, format int) (dir string) {
	archive, err := os.ReadFile(fixturePath(format))
	check(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(archive))
	check(t, err)
	dir = t.TempDir()
	for files := tar.NewReader(unpacked); ; {
		head, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		check(t, err)
		if path := filepath.Join(dir, head.Name); head.FileInfo().IsDir() {
			check(t, os.MkdirAll(path, 0o700))
		} else {
			contents, err := io.ReadAll(files)
			check(t, errors.Join(err, os.WriteFile(path, contents, 0o600)))
		}
	}
}

// mute sends nothing, since the ports that a fixture remembers are no longer its members'.
type mute struct{ net.PacketConn }

func (mute) WriteTo(p []byte, _ net.Addr) (int, error) { return len(p), nil }

func TestFoldersOfEveryFormatOpenWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= folder.Format; format++ {
		dir := unpackFixture(t, format)
		open := func(name string) *device {
			conn, err := net.ListenPacket("udp", "127.0.0.1:0")
			check(t, err)
			return newDevice(t, name, func(c *canvass.Config) { c.Dir, c.Conn = filepath.Join(dir, name), mute{conn} }).start()
		}
		a, b := open("a"), open("b")
		a.wantRows(canvass.Local, "SELECT * FROM stock", "[[cider 9]]")
		a.wantRows(canvass.Tentative, "SELECT qty FROM stock", "[[7]]")
		if s := a.Status(); s.Voters != 3 || s.Pending != 2 || s.PendingOwn != 1 || len(s.Open.Ballots) != 1 || s.Open.Ballots[0].Votes["a"] != "a" {
			t.Fatalf("format %d: %+v", format, s)
		}
		resend := sale()
		resend.Key = "receipt-1"
		if first := a.outcome(a.queue(resend)); first.State != canvass.Committed || first.Statements[0].SQL != resend.Statements[0].SQL {
			t.Fatalf("format %d: %+v", format, first)
		}
		file, err := os.ReadFile(filepath.Join(dir, "from-b.carry"))
		check(t, err)
		if held := a.carryIn(file); held.From != "b" || held.NewTxns != 1 {
			t.Fatalf("format %d: %+v", format, held)
		}
		rota(t, a, b)
		wantEverywhere(t, []*device{a, b}, "SELECT qty FROM stock", "[[6]]")
	}
}
