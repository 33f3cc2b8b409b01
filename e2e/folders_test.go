package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
)

func TestRestoredFolderStopsAndRejoins(t *testing.T) {
	t.Parallel()
	all := newTeam(t, 3)
	n, others := all[2], all[:2]
	n.commit("CREATE TABLE notes(text); INSERT INTO notes VALUES('before the copy')")
	n.stop()
	saved := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(saved, os.DirFS(n.dir)))
	n.start()
	n.commit("INSERT INTO notes VALUES('after the copy')")
	all.settle()
	all.kill()

	must(t, os.RemoveAll(n.dir))
	must(t, os.Rename(saved, n.dir))
	n.start()
	n.queue("INSERT INTO notes VALUES('on the restored folder')")
	others.start()
	team{n}.await("the restored node to stop", func(s canvass.Status) bool { return strings.Contains(s.Fault, "must rejoin") })
	for range 2 {
		if output, status := n.run("", "sql", "INSERT INTO notes VALUES('refused')"); status != 1 || !strings.Contains(output, "must rejoin") {
			t.Fatalf("a write gave exit status %d: %s", status, output)
		}
		n.kill()
		n.start()
	}

	others[0].succeed("", "member", "remove", n.name, "--wait", patience.String())
	n.stop()
	n.start("--join", others[0].invite())
	all.agree()
	const want = "before the copy,after the copy,on the restored folder"
	if got := n.rows("SELECT group_concat(text) FROM notes")[0][0]; got != want {
		t.Errorf("notes are %q, want %q", got, want)
	}
}

func TestRemovedMemberCommitsNothingMore(t *testing.T) {
	t.Parallel()
	all := newTeam(t, 3)
	stolen, others := all[2], all[:2]
	stolen.commit("CREATE TABLE notes(text)")
	all.settle()
	stolen.kill()
	others[0].succeed("", "member", "remove", stolen.name, "--wait", patience.String())
	others.settle()
	others.kill()
	stolen.start()
	stolen.queue("INSERT INTO notes VALUES('thief')")
	others.start()
	others[0].commit("INSERT INTO notes VALUES('secret')")
	team{stolen}.await("the member to learn of its removal", func(s canvass.Status) bool { return strings.Contains(s.Fault, "removed") })
	others.agree()
	if got := others[0].rows("SELECT group_concat(text) FROM notes")[0][0]; got != "secret" {
		t.Errorf("notes are %q", got)
	}
	if got := stolen.rows("SELECT text FROM notes"); len(got) > 0 {
		t.Errorf("the removed member has %q", got)
	}
}

func TestRecoverAfterTwoOfThreeAreDestroyed(t *testing.T) {
	t.Parallel()
	all := newTeam(t, 3)
	n := all[0]
	n.commit("CREATE TABLE notes(text)")
	all.settle()
	all[1:].kill()
	id := n.queue("INSERT INTO notes VALUES('pending')")
	n.stop()
	output, err := n.command(binaryPath(), "recover", "--dir", n.dir, "--yes").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	n.start()
	if txn := n.outcome(id); txn.State != canvass.Committed {
		t.Errorf("the pending write is %s: %s", txn.State, txn.Error)
	}
	all[1].start("--join", n.invite())
	all[:2].agree()
	if got := all[1].number("SELECT count(*) FROM notes"); got != 1 {
		t.Errorf("%d notes, want 1", got)
	}
}

func TestSnapshotResumesAfterTheJoinerIsKilled(t *testing.T) {
	t.Parallel()
	founder := newTeam(t, 1)[0]
	founder.commit("CREATE TABLE noise(bytes)")
	for range 8 {
		founder.commit("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 40) INSERT INTO noise SELECT randomblob(100000) FROM n")
	}
	joiner, invitation := newNode(t, "joiner"), founder.invite()
	joiner.launch("--join", invitation)
	eventually(t, "part of the snapshot", func() error {
		parts, _ := filepath.Glob(filepath.Join(joiner.dir, "clusters", "*", "snapshots", "incoming.zst"))
		return unless(len(parts) == 1 && fileSize(parts[0]) > 1<<20, "found %q", parts)
	})
	joiner.kill()
	// A second name outlives the node's own, and grows only if the node adds to this very file.
	part := filepath.Join(t.TempDir(), "part")
	must(t, os.Link(joiner.file("snapshots/incoming.zst"), part))
	had, whole := fileSize(part), fileSize(founder.file("snapshots/outgoing.zst"))
	if had >= whole {
		t.Fatalf("the kill came too late: %d of %d bytes had arrived", had, whole)
	}
	founder.commit("INSERT INTO noise VALUES('meanwhile')")

	joiner.start("--join", invitation)
	if got := fileSize(part); got != whole {
		t.Errorf("the transfer began again: its first part went from %d bytes to %d of %d", had, got, whole)
	}
	team{founder, joiner}.settle()
	const summary = "SELECT count(*), sum(length(bytes)), group_concat(hex(substr(bytes, -8))) FROM noise"
	if got, want := joiner.succeed("", "sql", "--csv", summary), founder.succeed("", "sql", "--csv", summary); got != want {
		t.Errorf("the joiner has %.80s, want %.80s", got, want)
	}
}

// fileSize is zero for a file that is missing.
func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
