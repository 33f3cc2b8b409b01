package canvass_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/canvassdb/canvass"
)

// alone reports whether the test has a process to itself, and if not runs it in
// one. A limit on file size strikes the whole process.
func alone(t *testing.T) bool {
	const name = "CANVASS_TEST_ALONE"
	if os.Getenv(name) != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), name+"=1")
	if out, err := child.CombinedOutput(); errors.Is(err, syscall.ENOEXEC) {
		t.Skip("an emulated test cannot start itself")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func TestRemovalThatWasNotStoredStopsNobody(t *testing.T) {
	t.Parallel()
	if !alone(t) {
		return
	}
	a := team(t, 1)[0]
	a.exec(stock)
	b := a.admit("b", canvass.InviteOptions{NoVote: true})
	agree(t, a, b)
	// Stopping prunes, so that no later pruning meets the full disk first.
	a.stop()
	b.stop()
	b.start().node.SetLinkFilter(func(string) bool { return false })
	a.start()

	var room syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &room))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: room.Max}))
	free := func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &room)) }
	defer free()
	_, err := a.Remove(testContext(t), "b")
	wantErr(t, err, canvass.ErrUnavailable, "cannot write to the journal")
	b.node.SetLinkFilter(nil)
	eventually(t, "a's answer to b", func() bool { return strings.Contains(b.Status().Waiting, "a cannot talk") || b.Ready() != nil })
	check(t, b.Ready())

	free()
	b.exec(sale().Statements[0].SQL)
	agree(t, a, b)
	a.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
}
