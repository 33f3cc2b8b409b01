package mesh

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
)

func TestConnectNamesTheCause(t *testing.T) {
	simulated(t, func(t *testing.T, n *network, a, b *node) {
		newer, config := &quic.Transport{Conn: &socket{PacketConn: n.port("10.0.0.3:1")}}, b.tlsConfig(Key{})
		defer newer.Close()
		config.NextProtos = []string{"canvass/2"}
		_, err := newer.Listen(config, nil)
		check(t, err)
		for _, c := range []struct {
			key  Key
			addr string
			want error
		}{
			{b.key, "10.0.0.9:1", ErrNoAnswer},
			{Key{1}, "10.0.0.2:1", ErrWrongKey},
			{b.key, "10.0.0.3:1", ErrVersion},
			{Key{}, "10.0.0.1:1", ErrSelf},
		} {
			if _, err := a.Connect(t.Context(), c.key, []string{c.addr}); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.addr) {
				t.Errorf("want %v, got %v", c.want, err)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = a.Connect(ctx, b.key, []string{"10.0.0.9:1", "no-port"})
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, ErrNoAnswer) || !strings.Contains(err.Error(), "host:port") {
			t.Error(err)
		}
		if a.ups.Load()+b.ups.Load() != 0 {
			t.Error("a link came up")
		}
	})
}

func TestConnectToWhoeverAnswers(t *testing.T) {
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		l, err := a.Connect(t.Context(), Key{}, b.addrs)
		check(t, err)
		again, err := a.Connect(t.Context(), Key{}, b.addrs)
		if check(t, err); l.Key() != b.key || again != l || !l.Dialled() || l.RTT() < 2*delay {
			t.Fatal("not one link with the node that answered")
		}
	})
}

func TestLoopbackNodeSendsNowhereElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		a, b := start(t, 1, n.port("127.0.0.1:1")), start(t, 2, n.port("10.0.0.2:1"))
		if _, err := a.Connect(t.Context(), b.key, b.addrs); err == nil || !strings.Contains(err.Error(), "out of reach") {
			t.Error(err)
		}
		if _, err := b.Connect(t.Context(), a.key, a.addrs); !errors.Is(err, ErrNoAnswer) {
			t.Error(err)
		}
		if sent, received := a.Traffic(); sent != 0 || received == 0 {
			t.Errorf("sent %d bytes, received %d", sent, received)
		}
	})
}

func TestPortInUse(t *testing.T) {
	a := start(t, 1, nil)
	_, err := Listen(Config{Key: a.cert.PrivateKey.(ed25519.PrivateKey), Listen: a.addrs[0], Handler: a})
	if err == nil || !strings.Contains(err.Error(), a.addrs[0]) {
		t.Fatal(err)
	}
}

func TestOverRealLoopback(t *testing.T) {
	a, b := start(t, 1, nil), start(t, 2, nil)
	l, err := a.Connect(t.Context(), b.key, []string{fmt.Sprint("localhost:", b.Addr().Port())})
	check(t, err)
	frame := bytes.Repeat([]byte("0123456789abcdef"), MaxFrame/16)
	l.Send(frame)
	select {
	case got := <-b.frames:
		if !bytes.Equal(got, frame) {
			t.Fatal("the frame differs")
		}
	case <-l.Done():
		t.Fatal(l.Err())
	}
	sent, _ := a.Traffic()
	if _, received := b.Traffic(); sent < MaxFrame || received < MaxFrame {
		t.Errorf("counted %d bytes sent and %d received", sent, received)
	}
	if _, ok := a.transport.Conn.(quic.OOBCapablePacketConn); !ok {
		t.Error("the socket hides its batch calls")
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	from := start(b, 1, nil)
	l := from.dialTo(start(b, 2, nil, func(n *node) { n.frame = (*Link).Send }))
	frame := make([]byte, 300)
	b.ReportAllocs()
	for b.Loop() {
		l.Send(frame)
		<-from.frames
	}
}

// BenchmarkBareUDP is the floor for BenchmarkRoundTrip.
func BenchmarkBareUDP(b *testing.B) {
	server, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(b, err)
	defer server.Close()
	go func() {
		for buf := make([]byte, 300); ; {
			n, from, err := server.ReadFromUDPAddrPort(buf)
			if err != nil {
				return
			}
			_, _ = server.WriteToUDPAddrPort(buf[:n], from)
		}
	}()
	client, err := net.Dial("udp", server.LocalAddr().String())
	check(b, err)
	defer client.Close()
	for buf := make([]byte, 300); b.Loop(); {
		_, _ = client.Write(buf)
		_, err := io.ReadFull(client, buf)
		check(b, err)
	}
}

func BenchmarkBulk(b *testing.B) {
	for _, size := range []int{300, 32 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			window := make(chan struct{}, 4<<20/size)
			to := start(b, 2, nil, func(n *node) { n.frame = func(*Link, []byte) { <-window } })
			l, frame := start(b, 1, nil).dialTo(to), make([]byte, size)
			b.SetBytes(int64(size))
			for b.Loop() {
				window <- struct{}{}
				l.Send(frame)
			}
		})
	}
}
