package discovery

import (
	"encoding/binary"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func ips(addrs ...string) (parsed []netip.Addr) {
	for _, addr := range addrs {
		parsed = append(parsed, netip.MustParseAddr(addr))
	}
	return parsed
}

func sample() announcement {
	return announcement{
		key: [32]byte{1}, name: "till=1, 東", port: 4002, ips: ips("10.0.0.2", "fe80::2"),
		clusters: []Cluster{{ID: [16]byte{7}, Name: "shop, east", Members: 5}},
	}
}

func pack(t testing.TB, a announcement, ttl uint32) []byte {
	t.Helper()
	packet, err := a.pack(ttl)
	if err != nil {
		t.Fatal(err)
	}
	return packet
}

func testLAN(index int, prefixes ...string) lan {
	l := lan{Interface: net.Interface{Index: index, Name: "eth0"}}
	for _, p := range prefixes {
		l.prefixes = append(l.prefixes, netip.MustParsePrefix(p))
	}
	return l
}

func TestPackets(t *testing.T) {
	a, other := sample(), [32]byte{2}
	packet := pack(t, a, lifetime)
	if m := parse(packet, other); m.from == nil || !reflect.DeepEqual(*m.from, a) {
		t.Fatalf("read back %+v", m.from)
	}
	if parse(packet, a.key).from != nil || parse(pack(t, a, 0), other).from != nil {
		t.Error("took its own announcement, or a farewell, for a peer")
	}
	for n := range packet {
		if parse(packet[:n], other) != (message{}) {
			t.Fatalf("took the first %d bytes for a message", n)
		}
	}
	query, _ := packQuery()
	if m := parse(query, other); !m.browsing || !m.asksUs {
		t.Error("missed a query")
	}
	if parse([]byte(strings.Replace(string(query), "canvass", "printer", 1)), other).asksUs {
		t.Error("would answer for another service")
	}
}

func TestAnnouncementIsBounded(t *testing.T) {
	for name, least := range map[string]int{strings.Repeat("東\x1b", 200): 40, "twenty-byte-name-xyz": 100} {
		a := sample()
		a.name, a.ips = name, slices.Repeat(ips("fd00::1"), 50)
		a.clusters = slices.Repeat([]Cluster{{Name: name, Members: 1000}}, 500)
		packet := pack(t, a, lifetime)
		got := parse(packet, [32]byte{2}).from
		if len(packet) > maxPacket-48 || len(got.clusters) < least || strings.Contains(got.name, "\x1b") {
			t.Errorf("%d bytes, %d clusters, name %q", len(packet), len(got.clusters), got.name)
		}
	}
}

func TestOnlyAddressesOnTheLANAreReported(t *testing.T) {
	l, a := testLAN(1, "10.0.0.1/24", "fe80::1/64"), sample()
	a.ips = ips("127.0.0.1", "192.0.2.1", "0.0.0.0", "224.0.0.251", "fe80::2", "10.0.0.2")
	if got := l.dialable(&a); !slices.Equal(got, []string{"10.0.0.2:4002"}) {
		t.Error(got)
	}
	a.ips = a.ips[:5]
	if got := l.dialable(&a); !slices.Equal(got, []string{"[fe80::2%eth0]:4002"}) {
		t.Error(got)
	}
}

func TestSightings(t *testing.T) {
	seen, now, a := sightings{}, time.Unix(1000, 0), sample()
	wired, wifi := testLAN(1, "10.0.0.1/24"), testLAN(2, "10.1.0.1/24")
	a.ips = ips("10.0.0.2", "10.1.0.2")
	for i, step := range []struct {
		lan   lan
		after time.Duration
		addrs int
	}{{wired, 0, 1}, {wired, 0, 0}, {wifi, 0, 2}, {wifi, time.Second, 2}, {wifi, memory, 1}} {
		if peer, news := seen.add(&a, step.lan, now.Add(step.after)); len(peer.Addrs) != step.addrs || news != (step.addrs > 0) {
			t.Errorf("step %d: %v, %v", i, peer.Addrs, news)
		}
	}
	for i := range uint32(2 * maxPeers) {
		binary.BigEndian.PutUint32(a.key[:], i)
		seen.add(&a, wired, now)
	}
	full := len(seen)
	if seen.expire(now.Add(2 * memory)); full != maxPeers || len(seen) != 1 {
		t.Errorf("held %d peers, and %d later", full, len(seen))
	}
}

func TestSchedule(t *testing.T) {
	var s schedule
	now := time.Unix(1000, 0)
	run := func(what string, d time.Duration, hearing message, announcements, queries int) {
		t.Helper()
		for end := now.Add(d); now.Before(end); now = now.Add(100 * time.Millisecond) {
			s.hear(hearing, now)
			announce, query := s.due(now)
			if announce {
				announcements--
			}
			if query {
				queries--
			}
		}
		if announcements != 0 || queries != 0 {
			t.Errorf("%s: %d announcements and %d queries short", what, announcements, queries)
		}
	}
	s.changed(now)
	run("on arrival", time.Minute, message{}, repeats, repeats)
	s.seek(true, now)
	run("seeking", 10*time.Second, message{}, 0, 10)
	now = now.Add(time.Hour)
	s.seek(true, now)
	run("long seeking", 5*time.Minute, message{}, 0, 10)
	s.changed(now)
	run("moved while seeking", 10*time.Second, message{}, repeats, 10)
	run("flooded with queries", 10*time.Second, message{browsing: true, asksUs: true}, 10, 0)
	s.seek(false, now)
	run("content", time.Minute, message{}, 1, 0)
}

func FuzzParse(f *testing.F) {
	query, _ := packQuery()
	f.Add(query)
	f.Add(pack(f, sample(), lifetime))
	f.Fuzz(func(t *testing.T, packet []byte) {
		a := parse(packet, [32]byte{2}).from
		if a == nil {
			return
		}
		if a.port == 0 || len(a.ips) > maxAddrs || len(a.clusters) > maxClusters || len(a.name) > maxName || !utf8.ValidString(a.name) {
			t.Fatalf("out of bounds: %+v", a)
		}
	})
}
