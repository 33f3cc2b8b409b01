package canvass_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/canvassdb/canvass"
)

// Every test closes its nodes, so no goroutine may be left.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is far more than any wait needs, even on a loaded machine.
const patience = 60 * time.Second

// device is a node that can be stopped and started again.
type device struct {
	t   *testing.T
	cfg canvass.Config
	*canvass.Cluster
	node *canvass.Node
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %v with %q", err, kind, text)
	}
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func newDevice(t *testing.T, name string, edits ...func(*canvass.Config)) *device {
	d := &device{t: t, cfg: canvass.Config{Dir: t.TempDir(), Name: name, Listen: "127.0.0.1:0"}}
	if testing.Verbose() {
		d.cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})).With("node", name)
	}
	for _, edit := range edits {
		edit(&d.cfg)
	}
	t.Cleanup(d.stop)
	return d
}

func (d *device) tryStart() (err error) {
	if d.node, err = canvass.Open(testContext(d.t), d.cfg); err != nil {
		return err
	}
	d.cfg.Listen = d.node.Addr()
	d.Cluster, err = d.node.Cluster("")
	return err
}

func (d *device) start() *device {
	d.t.Helper()
	check(d.t, d.tryStart())
	return d
}

func (d *device) stop() {
	if d.node != nil {
		check(d.t, d.node.Close())
		d.node = nil
	}
}

func (d *device) invite(o canvass.InviteOptions) string {
	d.t.Helper()
	invitation, err := d.Invite(testContext(d.t), o)
	check(d.t, err)
	return invitation.Token
}

// admit starts a new device that joins through d.
func (d *device) admit(name string, o canvass.InviteOptions) *device {
	d.t.Helper()
	joiner := newDevice(d.t, name)
	joiner.cfg.Join, joiner.cfg.HistoryBytes = d.invite(o), d.cfg.HistoryBytes
	return joiner.start()
}

// team starts devices a, b, c and so on, and waits until all of them vote and are linked.
func team(t *testing.T, size int, edits ...func(*canvass.Config)) []*device {
	t.Helper()
	devices := []*device{newDevice(t, "a", edits...).start()}
	for i := 1; i < size; i++ {
		devices = append(devices, devices[0].admit(string(rune('a'+i)), canvass.InviteOptions{}))
	}
	for _, d := range devices {
		eventually(t, "promotions", func() bool { return d.Status().Voters == min(size-1+size%2, 5) })
	}
	link(t, devices, devices...)
	agree(t, devices...)
	return devices
}

// link cuts every link among all but those within group, and waits until that is so.
func link(t *testing.T, all []*device, group ...*device) {
	t.Helper()
	want := map[*device][]string{}
	for _, d := range all {
		for _, other := range group {
			if other != d && slices.Contains(group, d) {
				want[d] = append(want[d], other.cfg.Name)
			}
		}
		names := want[d]
		d.node.SetLinkFilter(func(name string) bool { return slices.Contains(names, name) })
	}
	for _, d := range all {
		eventually(t, "the links of "+d.cfg.Name, func() bool {
			return slices.Equal(slices.Sorted(slices.Values(d.member(d.cfg.Name).Links)), slices.Sorted(slices.Values(want[d])))
		})
	}
}

func (d *device) member(name string) canvass.Member {
	for _, m := range d.Status().Members {
		if m.Name == name {
			return m
		}
	}
	return canvass.Member{}
}

// agree waits until nothing is pending and the devices have one digest.
func agree(t *testing.T, devices ...*device) {
	t.Helper()
	eventually(t, "agreement", func() bool {
		first := devices[0].Status()
		return !slices.ContainsFunc(devices, func(d *device) bool {
			s := d.Status()
			return s.Pending > 0 || s.Fault != "" || s.Round != first.Round || s.Digest != first.Digest
		})
	})
}

func (d *device) exec(sql string, args ...any) *canvass.Txn {
	d.t.Helper()
	eventually(d.t, "a majority", func() bool { return d.Status().Majority })
	txn, err := d.Execute(testContext(d.t), canvass.SQL(sql, args...))
	check(d.t, err)
	return txn
}

func (d *device) queue(w canvass.Write) *canvass.Txn {
	d.t.Helper()
	txn, err := d.Queue(testContext(d.t), w)
	check(d.t, err)
	return txn
}

// outcome waits for a transaction to be decided.
func (d *device) outcome(txn *canvass.Txn) *canvass.Txn {
	d.t.Helper()
	decided, err := d.Wait(testContext(d.t), txn.ID)
	if !errors.Is(err, canvass.ErrRejected) {
		check(d.t, err)
	}
	return decided
}

// rows prints a query's rows, as in "[[1 tea]]".
func (d *device) rows(level canvass.Level, sql string, args ...any) string {
	d.t.Helper()
	result, err := d.Query(testContext(d.t), level, sql, args...)
	check(d.t, err)
	return fmt.Sprint(result.Values)
}

func (d *device) wantRows(level canvass.Level, sql, want string) {
	d.t.Helper()
	if got := d.rows(level, sql); got != want {
		d.t.Fatalf("%s: %s gave %s, want %s", d.cfg.Name, sql, got, want)
	}
}

// copyFolder copies a stopped device's folder.
func (d *device) copyFolder() string {
	dir := d.t.TempDir()
	check(d.t, os.CopyFS(dir, os.DirFS(d.cfg.Dir)))
	return dir
}
