package client_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"iter"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

var check = apitest.Check

func dial(t *testing.T, url string, o client.Options) *client.Client {
	t.Helper()
	c, err := client.New(url, "", o)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got %v, want a %T", err, e)
	}
	return e
}

func same(t *testing.T, remote, local any) {
	t.Helper()
	if !reflect.DeepEqual(remote, local) {
		t.Errorf("over HTTP: %#v\nin process: %#v", remote, local)
	}
}

func first[T any](seq iter.Seq2[T, error]) (v T, err error) {
	for v, err = range seq {
		break
	}
	return v, err
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestValuesAreTheLibrarys(t *testing.T) {
	n, ctx := apitest.One(t), t.Context()
	c := dial(t, n.URL, client.Options{})
	for _, v := range []any{
		nil, true, math.MinInt32, int64(math.MaxInt64), uint8(7), 1.0, 1e20, 5e-324, math.Inf(1), math.Inf(-1), math.NaN(), float32(0.5),
		"", "x'00'", "a\x00\xffb", "<é>\u2028", []byte{}, []byte(nil), []byte{0, 255},
		time.Date(2026, 3, 1, 9, 30, 0, 0, time.FixedZone("", 3600)), time.Unix(5, 120_000_000), sql.NullString{}, sql.NullInt64{Int64: 3, Valid: true},
	} {
		const query = "SELECT ?1 AS v, typeof(?1), hex(?1)"
		remote, err := c.Query(ctx, canvass.Local, query, v)
		check(t, err)
		local, err := n.Main.Query(ctx, canvass.Local, query, v)
		check(t, err)
		same(t, remote, local)
	}
	_, err := c.Execute(ctx, canvass.SQL("SELECT ?", struct{}{}))
	is(t, err, canvass.ErrInvalid)
}

func TestTransactionsAndStreamsAreTheLibrarys(t *testing.T) {
	n, ctx := apitest.One(t), t.Context()
	c := dial(t, n.URL, client.Options{})
	schema := n.Exec(t, "CREATE TABLE t(a, b)")
	w := canvass.SQL("INSERT INTO t VALUES(:a, :b) RETURNING *", sql.Named("a", 1.0), sql.Named("b", []byte{1}))
	w.Priority, w.Key, w.Requires, w.Expires = 4, "a key&more", schema.ID, time.Hour
	written, err := c.Execute(ctx, w)
	check(t, err)
	same(t, written.Results[0].Values, [][]any{{1.0, []byte{1}}})

	remote, err := c.Txn(ctx, written.ID)
	check(t, err)
	local, err := n.Main.Txn(ctx, written.ID)
	check(t, err)
	if !remote.Time.Equal(local.Time) || remote.Key != w.Key || remote.Priority != 4 {
		t.Errorf("got %+v", remote)
	}
	remote.Time = local.Time
	same(t, remote, local)

	followed, err := first(c.Follow(ctx, local.Cursor-1, canvass.TxnFilter{}))
	check(t, err)
	same(t, followed.Statements, local.Statements)
	changes, err := first(c.Changes(ctx, schema.Round))
	check(t, err)
	localChanges, _ := first(n.Main.Changes(ctx, schema.Round))
	same(t, changes, localChanges)
	watched, err := first(c.Watch(ctx, canvass.Tentative, "SELECT * FROM t WHERE b = ?", []byte{1}))
	check(t, err)
	same(t, watched.Values, written.Results[0].Values)
	_, err = first(c.Changes(briefly(t), local.Round))
	is(t, err, context.DeadlineExceeded)

	results, txn, err := c.Request(ctx, canvass.Local, canvass.SQL("SELECT count(*) FROM t"))
	if err != nil || txn != nil || results[0].Values[0][0] != int64(1) {
		t.Errorf("a read: %v, %v, %v", results, txn, err)
	}
	results, txn, err = c.Request(ctx, canvass.Local, canvass.SQL("DELETE FROM t"))
	if err != nil || txn.State != canvass.Committed || results[0].RowsAffected != 1 {
		t.Errorf("a write: %v, %v, %v", results, txn, err)
	}
	stats, err := c.Stats(ctx)
	check(t, err)
	same(t, stats.CommitDelay.Bounds, n.Main.Stats().CommitDelay.Bounds)
}

func TestErrorsAreTheLibrarys(t *testing.T) {
	nodes, ctx := apitest.Cluster(t, 3), t.Context()
	c := dial(t, nodes[2].URL, client.Options{})
	nodes[0].Exec(t, "CREATE TABLE t(a UNIQUE)")
	insert := canvass.SQL("INSERT INTO t VALUES(1)")

	_, err := c.Execute(ctx, canvass.SQL("NOT SQL"))
	same(t, as[*canvass.RejectedError](t, err).Txn.State, canvass.Rejected)
	_, err = c.Submit(ctx, canvass.Write{Separate: true, Statements: []canvass.Statement{{SQL: "SELECT 1"}, {SQL: "NOT SQL"}}})
	same(t, as[*canvass.RejectedError](t, err).Txn.State, canvass.Partial)
	_, err = c.Query(ctx, canvass.Local, "SELECT * FROM nowhere")
	same(t, as[*canvass.QueryError](t, err).Message, "no such table: nowhere")
	_, err = first(c.Watch(ctx, canvass.Local, "SELECT * FROM nowhere"))
	same(t, as[*canvass.QueryError](t, err).Message, "no such table: nowhere")
	_, err = c.Txn(ctx, "1-999")
	is(t, err, canvass.ErrNotFound)
	_, err = c.Cluster("a/b").Status(ctx)
	is(t, err, canvass.ErrNotFound)

	lock, err := c.Acquire(ctx, canvass.LockRequest{Items: []string{"tug"}, TTL: time.Hour})
	check(t, err)
	same(t, lock.TTL, time.Hour)
	_, err = c.Acquire(briefly(t), canvass.LockRequest{Items: []string{"tug"}})
	is(t, err, context.DeadlineExceeded)
	check(t, c.Renew(ctx, lock.Token))

	nodes[2].CutOff(t)
	_, err = c.Execute(ctx, insert)
	same(t, as[*canvass.NoMajorityError](t, err), &canvass.NoMajorityError{InReach: 1, Voters: 3})
	_, err = c.Invite(ctx, canvass.InviteOptions{})
	is(t, err, canvass.ErrNoMajority)
	is(t, c.Release(ctx, lock.Token), canvass.ErrPending)
	pending, err := c.Submit(ctx, insert)
	same(t, as[*canvass.PendingError](t, err), &canvass.PendingError{Txn: pending})
	_, err = c.Queue(ctx, insert)
	if refused := as[*canvass.RejectedError](t, err).Txn; refused.ID != "" || !strings.Contains(refused.Results[0].Error, "UNIQUE") {
		t.Errorf("refused: %+v", refused)
	}
	_, err = c.Wait(briefly(t), pending.ID)
	is(t, err, canvass.ErrPending)
	is(t, err, context.DeadlineExceeded)
	same(t, as[*canvass.SyncError](t, c.Sync(briefly(t))).Missing, []string{"n1", "n2"})

	nodes[2].Restore(t)
	_, err = c.Wait(ctx, pending.ID)
	check(t, err)
}

func TestFiles(t *testing.T) {
	n, ctx := apitest.One(t), t.Context()
	c := dial(t, n.URL, client.Options{})
	imported, err := c.Import(ctx, strings.NewReader("007|tea\n008|jam\n"), canvass.ImportOptions{Name: "stock.csv", Separator: "|", NoHeader: true})
	check(t, err)
	if imported.Table != "stock" || imported.Rows != 2 || imported.Txn.State != canvass.Committed {
		t.Errorf("imported %+v", imported)
	}
	broken := errors.New("bad sector")
	_, err = c.Import(ctx, io.MultiReader(strings.NewReader("DELETE FROM stock;\n"), iotest.ErrReader(broken)), canvass.ImportOptions{})
	is(t, err, broken)

	var file bytes.Buffer
	check(t, c.Backup(ctx, &file))
	_, err = c.Create(ctx, "copy")
	check(t, err)
	_, err = c.Cluster("copy").Import(ctx, &file, canvass.ImportOptions{})
	check(t, err)
	rows, err := c.Cluster("copy").Query(ctx, canvass.Local, "SELECT * FROM stock")
	check(t, err)
	same(t, rows.Values, [][]any{{"007", "tea"}, {"008", "jam"}})
}
