package canvass_test

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
)

// viewRig is a voter, and a member that is cut off from it with a backlog, on a database of 100 MB.
type viewRig struct {
	voter, away *canvass.Cluster
	node        *canvass.Node
}

const viewRows = 100_000

func succeed[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newViewRig(b *testing.B) *viewRig {
	ctx := b.Context()
	open := func(name, invitation string) *canvass.Node {
		node := succeed(canvass.Open(ctx, canvass.Config{Dir: b.TempDir(), Name: name, Listen: "127.0.0.1:0", Join: invitation}))
		b.Cleanup(func() { _ = node.Close() })
		return node
	}
	r := &viewRig{voter: open("voter", "").Clusters()[0]}
	succeed(r.voter.Execute(ctx, canvass.SQL("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, filler BLOB)")))
	for range 10 {
		succeed(r.voter.Execute(ctx, canvass.SQL(`WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < ?)
			INSERT INTO t (n, filler) SELECT 0, zeroblob(1000) FROM c`, viewRows/10)))
	}
	r.node = open("away", succeed(r.voter.Invite(ctx, canvass.InviteOptions{NoVote: true})).Token)
	r.away = r.node.Clusters()[0]
	r.node.SetLinkFilter(func(string) bool { return false })
	for r.away.Status().Majority {
		time.Sleep(time.Millisecond)
	}
	return r
}

func scattered(i int) int { return i*7919%viewRows + 1 }

func bump(i int) canvass.Write {
	return canvass.SQL("UPDATE t SET n = n + 1 WHERE id = ?", scattered(i))
}

func (r *viewRig) read(ctx context.Context, i int) error {
	_, err := r.away.Query(ctx, canvass.Tentative, "SELECT n FROM t WHERE id = ?", scattered(i))
	return err
}

func (r *viewRig) fill(ctx context.Context, pending int) {
	var writers sync.WaitGroup
	held := r.away.Status().Pending
	for w := range 50 {
		writers.Go(func() {
			for i := held + w; i < pending; i += 50 {
				succeed(r.away.Queue(ctx, bump(i)))
			}
		})
	}
	writers.Wait()
}

// commit has the member apply one more round, brought by file so that its backlog stays.
func (r *viewRig) commit(b *testing.B, i int) {
	b.StopTimer()
	succeed(r.voter.Execute(b.Context(), bump(i)))
	var file bytes.Buffer
	succeed(r.voter.CarryOut(b.Context(), &file, ""))
	b.StartTimer()
	succeed(r.away.CarryIn(b.Context(), &file))
}

// BenchmarkView is meant for a small count, such as -benchtime 50x, since each write adds to the backlog.
func BenchmarkView(b *testing.B) {
	r, ctx := newViewRig(b), b.Context()
	for _, pending := range []int{10, 10_000} {
		r.fill(ctx, pending)
		run := func(name string, step func(b *testing.B, i int)) {
			b.Run(fmt.Sprintf("pending=%d/%s", pending, name), func(b *testing.B) {
				succeed(0, r.read(ctx, 0))
				for i := 0; b.Loop(); i++ {
					step(b, i)
				}
			})
		}
		run("read", func(_ *testing.B, i int) { succeed(0, r.read(ctx, i)) })
		run("commit", r.commit)
		busy, stop := context.WithCancel(ctx)
		var reader sync.WaitGroup
		reader.Go(func() {
			for i := 0; r.read(busy, i) == nil; i++ {
				time.Sleep(time.Millisecond)
			}
		})
		run("commit-while-read", r.commit)
		stop()
		reader.Wait()
		run("commit-then-read", func(b *testing.B, i int) {
			r.commit(b, i)
			succeed(0, r.read(ctx, i))
		})
		run("queue", func(_ *testing.B, i int) { succeed(r.away.Queue(ctx, bump(i))) })
	}
}
