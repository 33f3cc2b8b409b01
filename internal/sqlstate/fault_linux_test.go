package sqlstate

import (
	"bytes"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

// inOwnProcess reports whether the test has a process to itself. If not, it runs
// the test in one: a limit on file size would also strike the test runner's log.
func inOwnProcess(t *testing.T) bool {
	const name = "SQLSTATE_OWN_PROCESS"
	if os.Getenv(name) != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), name+"=1")
	out, err := child.CombinedOutput()
	if errors.Is(err, syscall.ENOEXEC) {
		t.Skip("an emulated test cannot start itself")
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// fillDisk stops this process's files growing past size, until the returned function is called.
func fillDisk(t *testing.T, size uint64) (free func()) {
	var old syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	free = func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(free)
	return free
}

func TestFullDiskStopsApplyAndItResumes(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	log := newRandomLog(11, 300)
	log.round(log.entry(1, sql(`CREATE TABLE big AS SELECT zeroblob(6000000)`)))
	lim := defaultLimits()
	lim.holdRoom = math.MaxUint64 // as on a disk that is really filling
	whole := newReplica(t, lim)
	want := whole.apply(log.rounds...)

	r := newReplica(t, lim)
	var outcomes []*pb.Outcome
	faults := 0
	for size := uint64(200 << 10); r.Position().Round < want.Round; size += size / 8 {
		free := fillDisk(t, size)
		a, err := r.Apply(t.Context(), log.rounds[r.Position().Round:])
		if err != nil {
			r.want(`SELECT 1 FROM sqlite_schema WHERE name = 'stock'`, "1")
		}
		free()
		if outcomes = append(outcomes, a.Outcomes...); err == nil {
			continue
		}
		if faults++; errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "file too large") {
			t.Fatalf("the error does not name the cause: %v", err)
		}
	}
	if faults < 10 || !bytes.Equal(r.Position().Digest, want.Digest) || !slices.EqualFunc(outcomes, want.Outcomes, (*pb.Outcome).EqualVT) {
		t.Fatalf("after %d faults, at %v and not %v", faults, r.Position(), want.Position)
	}
	if r.replicated() != whole.replicated() {
		t.Fatal("the states differ")
	}
}

func TestFullDiskIsNoOutcomeInAView(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	r := newCounter(t, smallLimits())
	v := r.view()
	free := fillDisk(t, 100<<10)
	out, err := v.Try(t.Context(), 0, r.entry(1, sql(`CREATE TABLE big AS SELECT zeroblob(1000000)`)))
	path := filepath.Join(t.TempDir(), "snapshot")
	fillDisk(t, 10<<10)
	_, snapErr := r.Snapshot(t.Context(), path)
	free()
	if err == nil {
		t.Fatalf("got the outcome %+v", out)
	}
	if _, err := os.Stat(path); snapErr == nil || err == nil {
		t.Fatalf("part of a snapshot is left: %v", snapErr)
	}
}
