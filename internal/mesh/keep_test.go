package mesh

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestSimultaneousDialsSettleOnOneLink(t *testing.T) {
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(seed)
			n.jitter = 40 * time.Millisecond
			a, b := start(t, 1, n.port("10.0.0.1:1")), start(t, 2, n.port("10.0.0.2:1"))
			// A second spelling of each address makes four rival connections.
			a.Keep(map[Key][]string{b.key: {"10.0.0.2:1", "[::ffff:10.0.0.2]:1", "10.0.0.9:1"}})
			time.Sleep(time.Duration(seed) * 2 * time.Millisecond)
			b.Keep(map[Key][]string{a.key: {"10.0.0.1:1", "[::ffff:10.0.0.1]:1"}})
			time.Sleep(8 * time.Second)
			if !linked(a, b)() || a.ups.Load() != 1 || b.ups.Load() != 1 {
				t.Fatalf("seed %d: %d and %d links came up", seed, a.ups.Load(), b.ups.Load())
			}
			if open := a.inbound.Load() + b.inbound.Load(); open != 1 {
				t.Fatalf("seed %d: %d connections are left", seed, open)
			}
		})
	}
}

func TestRestartedPeerReplacesItsStaleLink(t *testing.T) {
	for _, addr := range []string{"10.0.0.2:1", "10.0.0.77:1"} {
		simulated(t, func(t *testing.T, n *network, a, b *node) {
			stale := a.dialTo(b)
			time.Sleep(time.Second)
			b.port().unplugged.Store(true)
			b = b.twin(n.port(addr))
			b.keepOnly(a)
			within(t, 10*delay, "a new link", linked(a, b))
			if stale.Err() == nil || a.Link(b.key).Remote() != addr || a.Link(b.key).Dialled() {
				t.Fatal("the stale link stands")
			}
		})
	}
}

func TestDeadPeerIsNoticedAndRedialled(t *testing.T) {
	for phase := time.Duration(0); phase < keepAlive; phase += keepAlive / 4 {
		simulated(t, func(t *testing.T, n *network, a, b *node) {
			n.with(func() { a.port().nat = true })
			a.keepOnly(b)
			b.keepOnly(a)
			time.Sleep(5*time.Second + phase)
			b.port().unplugged.Store(true)
			within(t, 3*time.Second, "LinkDown", func() bool { return a.downs.Load() == 1 })
			n.with(func() { a.port().lastSend, a.port().longestLull = time.Time{}, 0 })
			time.Sleep(time.Minute)
			b.port().unplugged.Store(false)
			within(t, time.Second, "a new link", linked(a, b))
			n.with(func() {
				if lull := a.port().longestLull; lull > time.Second {
					t.Errorf("%v between tries", lull)
				}
			})
		})
	}
}

func TestAbsentPeerCostsLittleUntilANewAddress(t *testing.T) {
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		a.Keep(map[Key][]string{b.key: {"10.0.0.9:1"}})
		time.Sleep(quickSpell + slowRetry)
		before, _ := a.Traffic()
		time.Sleep(100 * time.Second)
		if after, _ := a.Traffic(); after == before || (after-before)/100 > 1500 {
			t.Errorf("%d bytes a second to an absent peer", (after-before)/100)
		}
		a.keepOnly(b)
		within(t, 10*delay, "a link", linked(a, b))

		a.Keep(nil)
		a.Link(b.key).Close("done")
		time.Sleep(time.Minute)
		if a.ups.Load() != 1 {
			t.Error("redialled a peer that is no longer kept")
		}
	})
}

func TestRefusingPeerIsNotHammered(t *testing.T) {
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		a.keepOnly(b)
		for range 1000 {
			if l := b.Link(a.key); l != nil {
				l.Close("not now")
			}
			time.Sleep(10 * time.Millisecond)
		}
		if ups := a.ups.Load(); ups < 8 || ups > 16 {
			t.Fatalf("%d links in 10 s", ups)
		}
	})
}

func TestIdleLinkIsCheap(t *testing.T) {
	simulated(t, func(t *testing.T, n *network, a, b *node) {
		a.dialTo(b)
		time.Sleep(5 * time.Second)
		n.with(func() { n.packets, n.bytes = 0, 0 })
		time.Sleep(100 * time.Second)
		n.with(func() {
			const ipv6AndUDP = 48
			rate := (n.bytes + n.packets*ipv6AndUDP) / 100
			if t.Logf("%d bytes a second", rate); rate >= 500 || a.downs.Load() != 0 {
				t.Errorf("%d bytes a second, %d links lost", rate, a.downs.Load())
			}
		})
	})
}

func TestLinkSurvivesLossAndSendErrors(t *testing.T) {
	simulated(t, func(t *testing.T, n *network, a, b *node) {
		a.keepOnly(b)
		time.Sleep(time.Second)
		a.port().unplugged.Store(true)
		a.Link(b.key).Send([]byte("held up"))
		time.Sleep(time.Second)
		a.port().unplugged.Store(false)
		if <-b.frames; a.downs.Load() != 0 {
			t.Fatal("a send error ended the link")
		}
		n.with(func() { n.loss = 0.3 })
		for i := range 3000 {
			if l := a.Link(b.key); l != nil && i < 1500 {
				l.Send(make([]byte, 500))
			}
			time.Sleep(100 * time.Millisecond)
		}
		if t.Logf("%d links lost in 5 minutes", a.downs.Load()); a.downs.Load() > 6 {
			t.Fail()
		}
	})
}

func TestFilter(t *testing.T) {
	simulated(t, func(t *testing.T, _ *network, a, b *node) {
		a.keepOnly(b)
		b.keepOnly(a)
		time.Sleep(time.Second)
		l := b.Link(a.key)
		a.SetFilter(func(key Key) bool { return key != b.key })
		if _, err := a.Connect(t.Context(), b.key, b.addrs); !errors.Is(err, ErrFiltered) {
			t.Fatal(err)
		}
		within(t, 2*delay, "the peer hears", func() bool { return l.Err() != nil })
		if _, err := b.Connect(t.Context(), a.key, a.addrs); err == nil || !strings.Contains(err.Error(), ErrFiltered.Error()) {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Second)
		if a.ups.Load() != 1 || b.ups.Load() != 1 || len(a.Links()) != 0 {
			t.Fatal("a denied link came up")
		}
		a.SetFilter(nil)
		within(t, 10*delay, "a new link", linked(a, b))
	})
}
