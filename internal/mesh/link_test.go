package mesh

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func endsWith(t *testing.T, l *Link, cause string) {
	t.Helper()
	if <-l.Done(); !strings.Contains(l.Err().Error(), cause) {
		t.Fatalf("the link ended with %q, not %q", l.Err(), cause)
	}
}

func TestFramesArriveInOrderBeforeTheReason(t *testing.T) {
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		l := a.dialTo(b)
		within(t, time.Second, "a link", linked(a, b))
		peer, sizes := b.Link(a.key), []int{0, 1, directLimit, directLimit + 1, 3, 200 << 10, 7}
		for i, size := range sizes {
			l.Send(bytes.Repeat([]byte{byte(i)}, size))
		}
		l.Close("all\x1bdone")
		l.Send([]byte("too late"))
		endsWith(t, peer, "closed by the peer: all done")
		if len(b.frames) != len(sizes) {
			t.Fatalf("%d frames arrived", len(b.frames))
		}
		for i, size := range sizes {
			if !bytes.Equal(<-b.frames, bytes.Repeat([]byte{byte(i)}, size)) {
				t.Errorf("frame %d differs", i)
			}
		}
	})
}

func TestCloseTellsPeersPromptly(t *testing.T) {
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		l := a.dialTo(b)
		within(t, time.Second, "a link", linked(a, b))
		began := time.Now()
		check(t, b.Close())
		if endsWith(t, l, ErrClosed.Error()); time.Since(began) > 4*delay {
			t.Errorf("Close took %v", time.Since(began))
		}
		if _, err := b.Connect(t.Context(), a.key, a.addrs); !errors.Is(err, ErrClosed) {
			t.Error(err)
		}
	})
}

func TestSendLimits(t *testing.T) {
	stuck := func(n *node) { n.frame = func(l *Link, _ []byte) { <-l.Done() } }
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		l, frame := a.dialTo(b), make([]byte, MaxFrame+1)
		for range MaxQueue>>20 - 1 {
			l.Send(frame[:1<<20])
		}
		time.Sleep(5 * time.Second)
		if check(t, l.Err()); l.Queued() < MaxQueue/2 {
			t.Fatalf("only %d bytes are held back", l.Queued())
		}
		l.Send(frame[:MaxFrame])
		endsWith(t, l, errOverflow.Error())
		l = a.dialTo(b)
		l.Send(frame)
		endsWith(t, l, "over the limit")
	}, stuck)
}

func TestStrangersFrames(t *testing.T) {
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		l := a.dialTo(b)
		l.Trust()
		l.Send(make([]byte, MaxStrangerFrame))
		l.Send(make([]byte, MaxStrangerFrame+1))
		if endsWith(t, l, "over the limit of 256 KiB"); len(b.frames) != 1 || len(<-b.frames) != MaxStrangerFrame {
			t.Fatal("the frame within the limit was lost")
		}

		l = a.dialTo(b)
		l.Trust()
		began := time.Now()
		if endsWith(t, l, "not known as a member"); time.Since(began).Round(time.Second) != strangerTimeout {
			t.Fatalf("a stranger lasted %v", time.Since(began))
		}

		l = a.dialTo(b)
		l.Trust()
		l.Send([]byte("hello"))
		l.Send(make([]byte, MaxStrangerFrame+1))
		<-b.frames
		time.Sleep(time.Second)
		b.Link(a.key).Trust()
		<-b.frames
		time.Sleep(2 * strangerTimeout)
		check(t, l.Err())

		check(t, l.out.TryWriteAll([]byte{0x7f, 0xff, 0xff, 0xff}))
		endsWith(t, l, "over the limit")
	}, wary)
}

func TestStrangersAreLimitedInNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		host := start(t, 1, n.port("10.0.0.1:1"), wary)
		var guests []*node
		for i := range byte(maxStrangers + 2) {
			guests = append(guests, start(t, 2+i, n.port(fmt.Sprintf("10.0.1.%d:1", i))))
		}
		for _, guest := range guests[2:] {
			guest.dialTo(host)
		}
		if _, err := guests[0].Connect(t.Context(), host.key, host.addrs); err == nil || !strings.Contains(err.Error(), "too many strangers") {
			t.Fatal(err)
		}
		host.Keep(map[Key][]string{guests[1].key: nil})
		guests[1].dialTo(host)
		time.Sleep(strangerGrace)
		guests[0].dialTo(host)
		within(t, time.Second, "room is made", linked(guests[0], host))
		if len(host.Links()) != maxStrangers+1 {
			t.Fatalf("%d links", len(host.Links()))
		}
	})
}

func TestStrangersStreamsWait(t *testing.T) {
	var served atomic.Int32
	count := func(n *node) { n.stream = func(l *Link, s Stream) { served.Add(1); echo(l, s) } }
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		served.Store(0)
		l := a.dialTo(b)
		for range 10 {
			s, err := l.Open(t.Context())
			check(t, err)
			_, err = s.Write([]byte{1})
			check(t, err)
		}
		if time.Sleep(time.Second); served.Load() != maxStrangerStreams {
			t.Fatalf("%d streams served", served.Load())
		}
		b.Link(a.key).Trust()
		within(t, time.Second, "the rest are served", func() bool { return served.Load() == 10 })
	}, wary, count)
}

func TestReplyOutlivesClosingTheStreamAndLink(t *testing.T) {
	reply := bytes.Repeat([]byte("reply"), 20_000)
	answer := func(n *node) {
		n.stream = func(l *Link, s Stream) {
			_, _ = s.Write(reply)
			_ = s.Close()
			l.Close("answered")
		}
	}
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		l := a.dialTo(b)
		s, err := l.Open(t.Context())
		check(t, err)
		_, err = s.Write([]byte("ask"))
		check(t, err)
		got, err := io.ReadAll(s)
		if check(t, err); !bytes.Equal(got, reply) {
			t.Fatalf("%d bytes of the reply arrived", len(got))
		}
		endsWith(t, l, "answered")
		if _, err := l.Open(t.Context()); err == nil {
			t.Fatal("opened a stream on a closed link")
		}
	}, answer)
}
