//go:build netns && linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/canvassdb/canvass"
)

// smallDisk is a tmpfs in a mount namespace that ends with the test.
type smallDisk struct {
	t     *testing.T
	pid   string // of the process that holds the namespace
	mount string // where its processes see the disk
}

func newSmallDisk(t *testing.T) *smallDisk {
	if os.Geteuid() != 0 {
		t.Skip("mounting needs root")
	}
	d := &smallDisk{t: t, mount: t.TempDir()}
	holder := exec.Command("unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=128m small "$0" && echo && exec cat`, d.mount)
	holder.Stderr = os.Stderr
	input, err := holder.StdinPipe()
	must(t, err)
	output, err := holder.StdoutPipe()
	must(t, errors.Join(err, holder.Start()))
	t.Cleanup(func() { _, _ = input.Close(), holder.Wait() })
	_, err = bufio.NewReader(output).ReadByte()
	must(t, err)
	d.pid = strconv.Itoa(holder.Process.Pid)
	return d
}

func (d *smallDisk) command(program string, args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--target", d.pid, "--mount", program}, args...)...)
}

// relocate moves a folder into another, on either disk, and leaves a link to it.
func (d *smallDisk) relocate(folder, into string) {
	d.t.Helper()
	moved := filepath.Join(into, filepath.Base(folder))
	if output, err := d.command("sh", "-c", `mv "$0" "$1" && ln -s "$1" "$0"`, folder, moved).CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %s", err, output)
	}
}

// fill takes all the room that is left, until free is called.
func (d *smallDisk) fill() (free func()) {
	d.t.Helper()
	filler := filepath.Join("/proc", d.pid, "root", d.mount, "filler")
	if err := os.WriteFile(filler, make([]byte, 128<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk: %v", err)
	}
	return func() { must(d.t, os.Remove(filler)) }
}

func TestDiskFillsThenHasRoom(t *testing.T) {
	for _, c := range []struct{ name, fault string }{{"journal", "journal"}, {"database", "cannot apply"}, {"folder", "resumes when it can"}} {
		for _, size := range []int{1, 3} {
			t.Run(fmt.Sprintf("%s of one of %d", c.name, size), func(t *testing.T) {
				disk := newSmallDisk(t)
				all := newTeam(t, size)
				n := all[0]
				n.stop()
				journal, cluster := n.file("journal-*"), filepath.Dir(n.file("database.sqlite"))
				switch c.name {
				case "journal":
					disk.relocate(journal, disk.mount)
				case "database":
					disk.relocate(journal, t.TempDir())
					disk.relocate(cluster, disk.mount)
				default:
					disk.relocate(n.dir, disk.mount)
				}
				n.command = disk.command
				n.start()
				outlastFullDisk(all, disk, c.fault)
			})
		}
	}
}

// outlastFullDisk fills the first node's disk twice. The second time, the node is killed meanwhile.
func outlastFullDisk(all team, disk *smallDisk, fault string) {
	n, t := all[0], all[0].t
	n.commit("CREATE TABLE ballast(bytes)")
	l := startLoad(all, 1)
	stored := int64(0)
	for _, kill := range []bool{false, true} {
		l.awaitCommits(all)
		free := disk.fill()
		var refusal error
		eventually(t, "a write to be refused", func() error {
			w := canvass.SQL("INSERT INTO ballast VALUES(?)", make([]byte, 256<<10))
			w.Force = true
			if _, refusal = n.api.Load().Queue(t.Context(), w); refusal == nil {
				stored++
			}
			return unless(refusal != nil && n.status().Fault != "", "%d were stored, and then: %v", stored, refusal)
		})
		t.Log(refusal)
		text := refusal.Error()
		if !errors.Is(refusal, canvass.ErrUnavailable) || !strings.Contains(text, fault) ||
			!strings.Contains(text, "no space left") && !strings.Contains(text, "disk is full") {
			t.Errorf("the refusal does not name the cause: %v", refusal)
		}
		if got := n.number("SELECT sum(balance) FROM accounts"); got != accounts*opening {
			t.Errorf("with its disk full the node reads %d", got)
		}
		l.awaitCommits(all[1:])
		if kill {
			n.kill()
		}
		if free(); kill {
			n.start()
		}
	}
	l.awaitCommits(all)
	l.verify(all)
	if got := n.number("SELECT count(*) FROM ballast"); got != stored {
		t.Errorf("%d large writes were acknowledged, and %d are there", stored, got)
	}
}
