package canvass_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

func TestRejoinAfterRecoveryKeepsWhatWasReported(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, b, c, ctx := devices[0], devices[1], devices[2], testContext(t)
	a.exec(stock + "; CREATE TABLE log (what TEXT)")
	agree(t, devices...)
	a.stop()
	b.stop()
	backup := b.copyFolder()

	// Only c will have these, and b's lane will go on from the backup with others in their places.
	b.start().exec("INSERT INTO log VALUES ('from b')")
	agree(t, b, c)
	eventually(t, "a majority", func() bool { return c.Status().Majority })
	_, err := c.Execute(ctx, canvass.SQL("UPDATE stock SET qty = qty - 11"))
	wantErr(t, err, canvass.ErrRejected, "CHECK")
	_, err = c.Execute(ctx, canvass.Write{Separate: true, Statements: []canvass.Statement{
		canvass.Stmt("UPDATE stock SET qty = qty - 12"), canvass.Stmt("INSERT INTO log VALUES ('part')"),
	}})
	wantErr(t, err, canvass.ErrRejected, "partial")
	lock, err := c.Acquire(ctx, canvass.LockRequest{Items: []string{"till"}, TTL: time.Hour})
	check(t, err)
	locked := canvass.SQL("INSERT INTO log VALUES ('locked')")
	locked.Lock = lock.Token
	_, err = c.Execute(ctx, locked)
	check(t, err)
	b.stop()

	b.cfg.Dir = backup
	_, err = canvass.Recover(ctx, backup, "")
	check(t, err)
	b.start().exec("UPDATE stock SET qty = 100")
	c.Cluster, err = c.node.Join(ctx, b.invite(canvass.InviteOptions{}))
	check(t, err)
	agree(t, b, c)
	b.wantRows(canvass.Local, "SELECT qty, group_concat(what) FROM stock, log", "[[100 from b,part,locked]]")
}

func TestRejoinKeepsCarriedWorkAndWhatRequiresIt(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	a.exec(stock)
	b, c := a.admit("b", canvass.InviteOptions{NoVote: true}), a.admit("c", canvass.InviteOptions{NoVote: true})
	all := []*device{a, b, c}
	agree(t, all...)
	link(t, all, b, c)
	first := b.queue(sale())
	eventually(t, "the sale to reach c", func() bool { return c.Status().Pending == 1 })
	b.stop()
	second := sale()
	second.Requires = first.ID
	c.queue(second)

	_, err := a.Remove(ctx, "c")
	check(t, err)
	a.node.SetLinkFilter(nil)
	c.node.SetLinkFilter(nil)
	eventually(t, "the removed member to be told", func() bool { return c.Ready() != nil })
	c.Cluster, err = c.node.Join(ctx, a.invite(canvass.InviteOptions{NoVote: true}))
	check(t, err)
	agree(t, a, c)
	a.wantRows(canvass.Local, "SELECT qty FROM stock", "[[8]]")
	c.stop()
	agree(t, a, b.start(), c.start())
	b.wantRows(canvass.Local, "SELECT qty FROM stock", "[[8]]")
}

func TestClosedNodeLeavesItsFolderAlone(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	a.exec(stock)
	node, invitation := a.node, a.invite(canvass.InviteOptions{})
	a.stop()
	_, err := node.Leave(ctx, "")
	wantErr(t, err, canvass.ErrClosed, "")
	_, err = node.Join(ctx, invitation)
	wantErr(t, err, canvass.ErrClosed, "")
	a.start().wantRows(canvass.Local, "SELECT qty FROM stock", "[[10]]")
}

func TestLastAdminCannotLeave(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	a.admit("w", canvass.InviteOptions{Role: canvass.Writer})
	_, err := a.Promote(ctx, "w")
	check(t, err)
	eventually(t, "a majority", func() bool { return a.Status().Majority })
	_, err = a.node.Leave(ctx, "")
	wantErr(t, err, canvass.ErrRejected, "last admin")
	a.exec(stock)
}

func TestLeavingWhileOthersWrite(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	a, ctx := devices[0], testContext(t)
	a.exec("CREATE TABLE t (b BLOB)")
	writing, stop := context.WithCancel(ctx)
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for _, d := range devices[:2] {
		writers.Go(func() {
			for writing.Err() == nil {
				_, _ = d.Execute(writing, canvass.SQL("REPLACE INTO t (rowid, b) VALUES (1, ?)", make([]byte, 4<<10)))
			}
		})
	}
	for i := range 3 {
		leaver := a.admit(fmt.Sprint("leaver", i), canvass.InviteOptions{NoVote: true})
		eventually(t, "a majority", func() bool { return leaver.Status().Majority })
		_, err := leaver.node.Leave(ctx, "")
		check(t, err)
		leaver.stop()
	}
}

// Each write is answered committed, pending or not stored, and the answers must add up.
func TestCloseDuringWritesKeepsEveryAnswerTrue(t *testing.T) {
	t.Parallel()
	devices := team(t, 3)
	devices[0].exec("CREATE TABLE n (v INTEGER); INSERT INTO n VALUES (0)")
	agree(t, devices...)
	var stored atomic.Int64
	for i := range 6 {
		d, ctx, before := devices[i%3], testContext(t), stored.Load()
		var callers sync.WaitGroup
		for _, write := range []func(context.Context, canvass.Write) (*canvass.Txn, error){d.Execute, d.Submit, d.Queue} {
			callers.Go(func() {
				for err := error(nil); !errors.Is(err, canvass.ErrClosed) && ctx.Err() == nil; time.Sleep(time.Millisecond) {
					var txn *canvass.Txn
					if txn, err = write(ctx, canvass.SQL("UPDATE n SET v = v + 1")); txn != nil {
						stored.Add(1)
					}
				}
			})
		}
		eventually(t, "some writes", func() bool { return stored.Load() > before+30 })
		d.stop()
		callers.Wait()
		d.start()
	}
	agree(t, devices...)
	devices[0].wantRows(canvass.Local, "SELECT v FROM n", fmt.Sprintf("[[%d]]", stored.Load()))
}

// deafPeer takes links and ignores all that comes over them.
type deafPeer struct{}

func (deafPeer) LinkUp(link *mesh.Link)             { link.Trust() }
func (deafPeer) LinkDown(*mesh.Link)                {}
func (deafPeer) Frame(*mesh.Link, []byte)           {}
func (deafPeer) Stream(_ *mesh.Link, s mesh.Stream) { _ = s.Close() }

func TestChainStopsCountingOnceItsSponsorIsRemoved(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	b := a.admit("b", canvass.InviteOptions{NoVote: true})
	b.stop()
	eventually(t, "b's link to end", func() bool { return a.Stats().Links == 0 })
	f, err := folder.Open(b.cfg.Dir)
	check(t, err)
	check(t, f.Close())

	key, id := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize)), f.Manifest.Clusters[0].ID
	vouched := roster.Vouch(ed25519.NewKeyFromSeed(f.Manifest.Seed), id, key.Public().(ed25519.PublicKey), 3)
	hello, err := (&pb.Frame{
		Cluster: id, From: 3, To: 1, Chain: []*pb.Admission{vouched}, Sync: &pb.Sync{Hello: true, Number: 1 << 32},
	}).MarshalVT()
	check(t, err)
	peer, err := mesh.Listen(mesh.Config{Key: key, Listen: "127.0.0.1:0", Handler: deafPeer{}})
	check(t, err)
	defer peer.Close()
	peer.Start()
	link, err := peer.Connect(testContext(t), mesh.Key{}, []string{a.cfg.Listen})
	check(t, err)
	link.Send(hello)
	eventually(t, "the chain to be accepted", func() bool { return a.Stats().Links == 1 })

	_, err = a.Remove(testContext(t), "b")
	check(t, err)
	eventually(t, "the session to end", func() bool { return a.Stats().Links == 0 })
}
