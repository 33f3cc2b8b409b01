package httpapi_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func TestListenNamesWhatIsWrong(t *testing.T) {
	first, err := httpapi.Listen("127.0.0.1:0", httpapi.ListenOptions{})
	apitest.Check(t, err)
	for _, c := range []struct {
		addr string
		o    httpapi.ListenOptions
		want string
	}{
		{first.Addr(), httpapi.ListenOptions{}, first.Addr() + " is already in use"},
		{"4001", httpapi.ListenOptions{}, "HOST:PORT"},
		{"127.0.0.1:0", httpapi.ListenOptions{TLSCert: "node.crt"}, "--tls-key"},
		// The missing key keeps these from listening, should the first check ever fail.
		{":0", httpapi.ListenOptions{TLSCert: "node.crt"}, "--auth"},
		{"0.0.0.0:0", httpapi.ListenOptions{TLSCert: "node.crt"}, "--auth"},
	} {
		if _, err := httpapi.Listen(c.addr, c.o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.addr, err, c.want)
		}
	}
	apitest.Check(t, first.Shutdown(t.Context()))
}

func TestAnOversizedBodyIsRefusedUnread(t *testing.T) {
	conn, err := net.Dial("tcp", apitest.One(t).Server.Addr())
	apitest.Check(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /db/execute HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", 1<<30)
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, " 413 ") {
		t.Errorf("got %q, %v", line, err)
	}
}

// muted is a socket that can be made to lose what it sends.
type muted struct {
	net.PacketConn
	on atomic.Bool
}

func (m *muted) WriteTo(p []byte, to net.Addr) (int, error) {
	if m.on.Load() {
		return len(p), nil
	}
	return m.PacketConn.WriteTo(p, to)
}

// stranded returns a node that has lost its majority and does not know it yet.
func stranded(t *testing.T) *apitest.Node {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	apitest.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	conn, voter := &muted{PacketConn: socket}, apitest.One(t)
	voter.Exec(t, stockSchema)
	inv, err := voter.Main.Invite(t.Context(), canvass.InviteOptions{NoVote: true})
	apitest.Check(t, err)
	n := apitest.Start(t, canvass.Config{Name: "far", Join: inv.Token, Conn: conn})
	apitest.Eventually(t, "the voter is in reach", func() bool { return n.Main.Status().Majority })
	conn.on.Store(true)
	return n
}

func TestAStoredWriteGets200AtItsTimeout(t *testing.T) {
	n := stranded(t)
	a := send(t, n, "POST /db/execute?timeout=300ms", `["DELETE FROM stock", "SELECT 1"]`).ok(`"state":"pending"`, `"timed_out":true`)
	if slots := strings.Count(a.field("results"), a.field("txn.id")+" is stored but still pending; do not resend it"); slots != 2 {
		t.Errorf("%d slots say not to resend: %s", slots, a.body)
	}
}

func TestShutdownEndsStreamsAndAnswersStoredWrites(t *testing.T) {
	n := stranded(t)
	watcher := listen(t, n, "GET /watch?q=SELECT 1")
	watcher.next()
	stopped := make(chan error, 1)
	go func() {
		for n.Main.Status().PendingOwn == 0 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		stopped <- n.Server.Shutdown(context.Background())
	}()
	send(t, n, "POST /db/execute", `["DELETE FROM stock"]`).ok(`"state":"pending"`, "do not resend")
	watcher.next().ok(`"kind":"closed"`)
	apitest.Check(t, <-stopped)
}

// BenchmarkExecute has 128 keep-alive clients upsert 256 bytes on one node, and
// send the same to a handler that does nothing, which is the ceiling.
func BenchmarkExecute(b *testing.B) {
	n := apitest.One(b)
	n.Exec(b, "CREATE TABLE kv(k TEXT PRIMARY KEY, v TEXT)")
	empty, err := httpapi.Listen("127.0.0.1:0", httpapi.ListenOptions{})
	apitest.Check(b, err)
	go func() {
		_ = empty.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	}()
	defer func() { _ = empty.Shutdown(context.Background()) }()
	b.Run("empty", func(b *testing.B) { upserts(b, empty.URL(), "") })
	b.Run("node", func(b *testing.B) { upserts(b, n.URL, `"committed"`) })
}

func upserts(b *testing.B, url, want string) {
	const clients = 128
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	value := strings.Repeat("v", 256)
	var key atomic.Int64
	b.ReportAllocs()
	b.SetParallelism(max(1, clients/runtime.GOMAXPROCS(0)))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			body := fmt.Sprintf(`[["INSERT INTO kv VALUES(?, ?) ON CONFLICT(k) DO UPDATE SET v = excluded.v","k%d","%s"]]`, key.Add(1)%10000, value)
			resp, err := client.Post(url+"/db/execute", "application/json", strings.NewReader(body))
			if err != nil {
				b.Error(err)
				return
			}
			answer, _ := io.ReadAll(resp.Body)
			_ = resp.Body.Close()
			if !strings.Contains(string(answer), want) {
				b.Errorf("%s: %s", resp.Status, answer)
				return
			}
		}
	})
}
