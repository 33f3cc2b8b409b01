package httpapi_test

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/rqlite/gorqlite"

	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func connect(t *testing.T, url string) *gorqlite.Connection {
	t.Helper()
	conn, err := gorqlite.Open(url)
	apitest.Check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func quantity(t *testing.T, conn *gorqlite.Connection) (qty int64) {
	t.Helper()
	rows, err := conn.QueryOneParameterized(gorqlite.ParameterizedStatement{Query: "SELECT qty FROM stock WHERE item = ?", Arguments: []any{"tea"}})
	apitest.Check(t, err)
	if !rows.Next() {
		t.Fatal("no row")
	}
	apitest.Check(t, rows.Scan(&qty))
	return qty
}

func TestGorqlite(t *testing.T) {
	nodes := apitest.Cluster(t, 3)
	a, b, c := connect(t, nodes[0].URL), connect(t, nodes[1].URL+"?level=strong"), connect(t, nodes[2].URL)
	fails := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	_, err := a.WriteOne(stockSchema)
	apitest.Check(t, err)
	w, err := c.WriteOneParameterized(gorqlite.ParameterizedStatement{Query: "INSERT INTO stock VALUES(?, ?)", Arguments: []any{"jam", 2}})
	if err != nil || w.LastInsertID != 2 || w.RowsAffected != 1 {
		t.Errorf("write: %+v, %v", w, err)
	}
	_, err = c.Write([]string{"UPDATE stock SET qty = 1", "UPDATE stock SET qty = -1"})
	fails(err, "CHECK constraint failed")
	_, err = a.QueryOne("SELECT * FROM nowhere")
	fails(err, "no such table")
	if got := quantity(t, b); got != 5 {
		t.Errorf("%d left after a failed transaction", got)
	}
	mixed, err := a.Request([]string{"UPDATE stock SET qty = 4 WHERE item = 'tea'", "SELECT * FROM stock"})
	if err != nil || len(mixed) != 2 || mixed[0].Write.RowsAffected != 1 || mixed[1].Query.NumRows() != 2 {
		t.Errorf("request: %+v, %v", mixed, err)
	}

	nodes[2].CutOff(t)
	const sell = "UPDATE stock SET qty = qty - 3 WHERE item = 'tea'"
	_, err = c.WriteOne(sell)
	fails(err, "no majority")
	if seq, err := c.QueueOne(sell); seq == 0 || err != nil {
		t.Errorf("queue: %d, %v", seq, err)
	}
	_, err = c.QueueOne(sell)
	fails(err, "CHECK constraint failed")
	if got := quantity(t, c); got != 4 {
		t.Errorf("a cut-off read saw %d", got)
	}
	nodes[2].Restore(t)
	apitest.Check(t, nodes[1].Main.Sync(t.Context()))
	if got := quantity(t, b); got != 1 {
		t.Errorf("%d left after one queued sale", got)
	}
}

func TestGorqliteThroughAPortForward(t *testing.T) {
	n := withAuth(t, apitest.One(t), `[{"username": "till", "password": "secret", "perms": ["write"]}]`)
	outside := forward(t, n.Server.Addr())
	conn := connect(t, "http://till:secret@"+outside)
	if peers, err := conn.Peers(); err != nil || len(peers) != 1 || peers[0] != outside {
		t.Errorf("the client would call %v (%v), not %s", peers, err, outside)
	}
	_, err := conn.WriteOne(stockSchema)
	apitest.Check(t, err)
	if got := quantity(t, conn); got != 5 {
		t.Errorf("read %d", got)
	}
}

// forward returns another address whose connections are passed on to target.
func forward(t *testing.T, target string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	apitest.Check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			outer, err := l.Accept()
			if err != nil {
				return
			}
			inner, err := net.Dial("tcp", target)
			if err != nil {
				_ = outer.Close()
				return
			}
			go pipe(inner, outer)
			go pipe(outer, inner)
		}
	}()
	return l.Addr().String()
}
