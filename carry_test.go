package canvass_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/carry"
	"github.com/canvassdb/canvass/internal/pb"
)

func (d *device) carryOut(member string) []byte {
	d.t.Helper()
	var file bytes.Buffer
	_, err := d.CarryOut(testContext(d.t), &file, member)
	check(d.t, err)
	return file.Bytes()
}

func (d *device) carryIn(file []byte) canvass.Carried {
	d.t.Helper()
	held, err := d.CarryIn(testContext(d.t), bytes.NewReader(file))
	check(d.t, err)
	return held
}

// refuses checks that a file is refused for a reason, and leaves no trace.
func (d *device) refuses(file []byte, reason string) {
	d.t.Helper()
	before := d.Status()
	_, err := d.CarryIn(d.t.Context(), bytes.NewReader(file))
	wantErr(d.t, err, canvass.ErrInvalid, reason)
	if after := d.Status(); after.Pending != before.Pending || after.Round != before.Round || len(after.Open.Agents) != len(before.Open.Agents) {
		d.t.Fatalf("a refused file changed %+v to %+v", before, after)
	}
}

// rota carries files round the devices until nothing is pending, and returns them.
func rota(t *testing.T, devices ...*device) (files [][]byte) {
	t.Helper()
	for i := range 40 * len(devices) {
		if !slices.ContainsFunc(devices, func(d *device) bool { s := d.Status(); return s.Pending > 0 || s.Round != devices[0].Status().Round }) {
			agree(t, devices...)
			return files
		}
		files = append(files, devices[i%len(devices)].carryOut(""))
		devices[(i+1)%len(devices)].carryIn(files[i])
	}
	t.Fatalf("still pending after %d files: %+v", len(files), devices[0].Status())
	return nil
}

// apart returns three voters that share a schema and have no links.
func apart(t *testing.T, schema string, edits ...func(*canvass.Config)) []*device {
	t.Helper()
	devices := team(t, 3, edits...)
	devices[0].exec(schema)
	agree(t, devices...)
	link(t, devices)
	return devices
}

func TestThreeVotersCommitByFilesAlone(t *testing.T) {
	t.Parallel()
	devices := apart(t, stock)
	var files [][]byte
	for wave := range 3 {
		var sales []*canvass.Txn
		for _, d := range devices {
			sales = append(sales, d.queue(sale()))
		}
		files = append(files, rota(t, devices...)...)
		for i, d := range devices {
			if got := d.outcome(sales[i]); got.State != canvass.Committed {
				t.Fatalf("%+v", got)
			}
			d.wantRows(canvass.Local, "SELECT qty FROM stock", fmt.Sprintf("[[%d]]", 7-3*wave))
		}
	}
	// Every file again, newest first, to everyone, its writer included.
	for _, file := range slices.Backward(files) {
		for _, d := range devices {
			if held := d.carryIn(file); held.NewTxns != 0 || held.NewRounds != 0 {
				t.Fatalf("%s gained by an old file: %+v", d.cfg.Name, held)
			}
		}
	}
	agree(t, devices...)
	for _, d := range devices {
		if d.wantRows(canvass.Local, "SELECT qty FROM stock", "[[1]]"); d.Stats().Links != 0 {
			t.Fatalf("%s has a link", d.cfg.Name)
		}
	}
}

func TestFilesTakenOutOfOrder(t *testing.T) {
	t.Parallel()
	devices := apart(t, stock)
	a, b, c := devices[0], devices[1], devices[2]
	a.queue(sale())
	older := a.carryOut("b")
	a.queue(sale())
	newer := a.carryOut("b")
	if held := b.carryIn(newer); held.From != "a" || held.NewTxns != 2 || held.Snapshot {
		t.Fatalf("%+v", held)
	}
	b.wantRows(canvass.Tentative, "SELECT qty FROM stock", "[[8]]")
	if held := b.carryIn(older); held.NewTxns != 0 {
		t.Fatalf("%+v", held)
	}
	c.refuses(newer, "not addressed to this member")
	_, err := a.CarryOut(testContext(t), &bytes.Buffer{}, "nobody")
	wantErr(t, err, canvass.ErrNotFound, "only a, b and c")

	// Two of three are enough, and the third learns it all from one file.
	rota(t, a, b)
	if held := c.carryIn(b.carryOut("c")); held.NewRounds == 0 {
		t.Fatalf("%+v", held)
	}
	c.wantRows(canvass.Local, "SELECT qty FROM stock", "[[8]]")
}

// outrun commits on d until a file for an absent member needs a snapshot.
func (d *device) outrun(member string) (file []byte) {
	d.t.Helper()
	d.churn()
	eventually(d.t, "history to be pruned", func() bool {
		var out bytes.Buffer
		held, err := d.CarryOut(d.t.Context(), &out, member)
		check(d.t, err)
		if file = out.Bytes(); !held.Snapshot {
			d.exec("INSERT OR REPLACE INTO filler VALUES (1, ?)", make([]byte, 1<<20))
		}
		return held.Snapshot
	})
	return file
}

func TestFileBringsASnapshot(t *testing.T) {
	t.Parallel()
	devices := apart(t, stock, shortHistory)
	a, b, c := devices[0], devices[1], devices[2]
	sent := c.queue(canvass.SQL("UPDATE stock SET qty = qty - 1 RETURNING qty"))
	a.carryIn(c.carryOut(""))
	kept := c.queue(sale())
	c.wantRows(canvass.Tentative, "SELECT qty FROM stock", "[[8]]")
	link(t, devices, a, b)
	a.exec("UPDATE stock SET qty = qty + 100")
	file := a.outrun("c")

	c.refuses(file[:len(file)/2], "damaged or cut short")
	c.carryIn(file)
	c.carryIn(file)
	if got := c.outcome(sent); fmt.Sprint(got.Results[0].Values) != "[[9]]" || c.Stats().Snapshots != 1 {
		t.Fatalf("%+v after %d snapshots", got, c.Stats().Snapshots)
	}
	c.wantRows(canvass.Local, "SELECT qty FROM stock", "[[109]]")
	c.wantRows(canvass.Tentative, "SELECT qty FROM stock", "[[108]]")
	a.carryIn(c.carryOut("a"))
	a.outcome(kept)
	c.carryIn(a.carryOut("c"))
	c.wantRows(canvass.Local, "SELECT qty FROM stock", "[[108]]")
}

func TestFileFromAMemberAdmittedMeanwhile(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, c := devices[0], devices[2]
	a.exec(stock)
	agree(t, devices...)
	c.node.SetLinkFilter(func(string) bool { return false })
	unaware := c.carryOut("")
	c.stop()
	a.exec("SELECT 1")
	d := a.admit("d", canvass.InviteOptions{})
	d.exec(sale().Statements[0].SQL)
	file := d.carryOut("")
	d.refuses(unaware, "did not know of this one")
	for _, other := range []*device{a, devices[1], d} {
		other.stop()
	}
	if held := c.start().carryIn(file); held.From != "d" {
		t.Fatalf("%+v", held)
	}
	c.wantRows(canvass.Local, "SELECT qty FROM stock", "[[9]]")
}

func TestBadFilesAreRefusedWhole(t *testing.T) {
	t.Parallel()
	devices := apart(t, stock)
	a, b, c := devices[0], devices[1], devices[2]
	c.queue(sale())
	file := c.carryOut("")
	// Package carry's tests try every byte.
	for at := 0; at < len(file); at += 7 {
		damaged := bytes.Clone(file)
		damaged[at] ^= 0x10
		a.refuses(damaged, "damaged")
		a.refuses(file[:at], "cut short")
	}
	a.refuses(append(bytes.Clone(file), '\n'), "damaged")
	a.refuses([]byte("item,qty\ncider,10\n"), "not a file from `canvass carry out`")
	a.refuses(team(t, 1)[0].carryOut(""), "another cluster")

	// All that a forger needs is public, but for the key that signs.
	forger, signer, _ := ed25519.GenerateKey(nil)
	forge := func(key []byte, number int) []byte {
		var out bytes.Buffer
		head := &pb.CarryHead{Key: key, Claim: &pb.Claim{Cluster: fromHex(t, a.Status().ClusterID), Number: uint32(number)}}
		check(t, carry.Write(&out, carry.File{Head: head}, nil, signer, [][]byte{fromHex(t, a.member("a").Key)}))
		return out.Bytes()
	}
	a.refuses(forge(fromHex(t, a.member("c").Key), a.member("c").Number), "forged")
	a.refuses(forge(forger, a.member("c").Number), "not a member")
	a.refuses(forge(forger, 9), "not a member")

	link(t, devices, a, b)
	a.exec("SELECT 1")
	if txn, err := a.Remove(testContext(t), "c"); errors.Is(err, canvass.ErrPending) {
		a.outcome(txn)
	} else {
		check(t, err)
	}
	agree(t, a, b)
	link(t, devices[:2])
	a.refuses(file, "removed")
	a.wantRows(canvass.Tentative, "SELECT qty FROM stock", "[[10]]")
}

func fromHex(t *testing.T, text string) []byte {
	t.Helper()
	raw, err := hex.DecodeString(text)
	check(t, err)
	return raw
}
