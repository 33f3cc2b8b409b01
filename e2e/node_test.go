package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
)

// node is one device: a data folder, and now and then a process that serves it.
type node struct {
	t     *testing.T
	name  string
	dir   string
	log   string
	http  string
	udp   string
	flags []string
	// command and expose run the process somewhere else, and give a URL that
	// reaches it there until done is closed.
	command func(program string, args ...string) *exec.Cmd
	expose  func(url string, done <-chan struct{}) string

	process *process
	// api is nil while the node is down. Workloads read it as it changes.
	api atomic.Pointer[client.Client]
}

type process struct {
	*exec.Cmd
	banner string // the file that takes standard output
	done   chan struct{}
}

// launch starts a process without waiting for it to be ready.
func (n *node) launch(flags ...string) {
	n.t.Helper()
	args := slices.Concat([]string{"serve", "--name", n.name, "--dir", n.dir, "--http", n.http, "--listen", n.udp}, n.flags, flags)
	p := &process{n.command(binaryPath(), args...), n.log + ".out", make(chan struct{})}
	banner, err := os.Create(p.banner)
	must(n.t, err)
	defer banner.Close()
	log, err := os.OpenFile(n.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(n.t, err)
	defer log.Close()
	fmt.Fprintf(log, "--- started at %s\n", time.Now().Format(time.TimeOnly+".000"))
	p.Stdout, p.Stderr, p.Env = banner, log, plainEnvironment()
	must(n.t, p.Start())
	go func() {
		// A test that times out runs no cleanup.
		if deadline, ok := n.t.Deadline(); ok {
			defer time.AfterFunc(time.Until(deadline)-time.Second, func() { _ = p.Process.Kill() }).Stop()
		}
		_ = p.Wait()
		close(p.done)
	}()
	n.process = p
}

// plainEnvironment leaves out the settings of a real node on this machine.
func plainEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CANVASS_") })
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// serving waits until the process is ready or has ended, and reports which.
func (n *node) serving() bool {
	n.t.Helper()
	pattern := regexp.MustCompile(`Links +(\S+) \(UDP\)\s+HTTP +(\S+)\n`)
	var found []string
	eventually(n.t, n.name+" to start", func() error {
		banner, _ := os.ReadFile(n.process.banner)
		found = pattern.FindStringSubmatch(string(banner))
		return unless(found != nil || n.process.exited(), "it has printed %q", banner)
	})
	if found == nil {
		n.process = nil
		return false
	}
	if strings.HasSuffix(n.udp, ":0") {
		n.udp = found[1]
	}
	api, err := client.New(n.expose(found[2], n.process.done), "", client.Options{})
	must(n.t, err)
	n.api.Store(api)
	return true
}

func (n *node) ready() {
	n.t.Helper()
	if !n.serving() {
		n.t.Fatalf("%s did not start", n.name)
	}
}

func (n *node) start(flags ...string) {
	n.t.Helper()
	n.launch(flags...)
	n.ready()
}

// kill is kill -9. It does nothing to a node that is down.
func (n *node) kill() { n.end(os.Kill) }

// stop ends the process cleanly, where the system has a signal for that.
func (n *node) stop() { n.end(os.Interrupt) }

func (n *node) end(signal os.Signal) {
	p := n.process
	if p == nil {
		return
	}
	if p.exited() {
		n.t.Errorf("%s ended by itself: %v", n.name, p.ProcessState)
	} else if p.Process.Signal(signal) != nil {
		_ = p.Process.Kill()
	}
	api := n.api.Swap(nil)
	<-p.done
	if n.process = nil; api != nil {
		_ = api.Close()
	}
}

func (n *node) logged() string {
	log, _ := os.ReadFile(n.log)
	return string(log)
}

// file returns the one path in the node's cluster folder that matches pattern.
func (n *node) file(pattern string) string {
	n.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(n.dir, "clusters", "*", pattern))
	if len(paths) != 1 {
		n.t.Fatalf("%s has %q for %s", n.name, paths, pattern)
	}
	return paths[0]
}

// run runs a command against the node, and returns all that it printed and its exit status.
func (n *node) run(input string, args ...string) (output string, status int) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), 4*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binaryPath(), args...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), append(plainEnvironment(), "CANVASS_URL="+n.api.Load().URL())
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(n.t, err)
	}
	return string(bytes.TrimSpace(out)), cmd.ProcessState.ExitCode()
}

// succeed runs a command that must.
func (n *node) succeed(input string, args ...string) string {
	n.t.Helper()
	output, status := n.run(input, args...)
	if status != 0 {
		n.t.Fatalf("%s: canvass %.200q: exit status %d: %s", n.name, args, status, output)
	}
	return output
}

// queue stores a write without waiting for its outcome.
func (n *node) queue(sql string, args ...any) string {
	n.t.Helper()
	txn, err := n.api.Load().Queue(n.t.Context(), canvass.SQL(sql, args...))
	must(n.t, err)
	return txn.ID
}

// outcome waits for a transaction to be decided.
func (n *node) outcome(id string) (txn *canvass.Txn) {
	n.t.Helper()
	eventually(n.t, "the outcome of "+id+" on "+n.name, func() (err error) {
		if txn, err = n.api.Load().Txn(n.t.Context(), id); err != nil {
			return err
		}
		return unless(txn.State != canvass.Pending, "pending: %s", n.status().Waiting)
	})
	return txn
}

// commit waits for a write that must commit.
func (n *node) commit(sql string, args ...any) {
	n.t.Helper()
	if txn := n.outcome(n.queue(sql, args...)); txn.State != canvass.Committed {
		n.t.Fatalf("%s: %s is %s: %s", n.name, sql, txn.State, txn.Error)
	}
}

func (n *node) rows(sql string, args ...any) [][]any {
	n.t.Helper()
	result, err := n.api.Load().Query(n.t.Context(), canvass.Local, sql, args...)
	must(n.t, err)
	return result.Values
}

func (n *node) number(sql string) int64 {
	n.t.Helper()
	return n.rows(sql)[0][0].(int64)
}

func (n *node) status() canvass.Status {
	n.t.Helper()
	status, err := n.api.Load().Status(n.t.Context())
	must(n.t, err)
	return status
}

func (n *node) invite() string {
	n.t.Helper()
	var invitation *canvass.Invitation
	eventually(n.t, "an invitation", func() (err error) {
		invitation, err = n.api.Load().Invite(n.t.Context(), canvass.InviteOptions{})
		return err
	})
	return invitation.Token
}

// contents is the node's schema and every row, as text.
func (n *node) contents() string {
	n.t.Helper()
	var dump strings.Builder
	must(n.t, n.api.Load().Dump(n.t.Context(), &dump))
	return dump.String()
}
