package discovery

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	dns "golang.org/x/net/dns/dnsmessage"
)

const (
	service = "_canvass._udp.local."

	maxPacket   = 9000 // the most that multicast DNS allows
	maxText     = 8000 // clusters past this many bytes of text are not announced
	maxClusters = 128
	maxName     = 128 // bytes
	maxAddrs    = 8
	maxMembers  = 1 << 20

	lifetime   = 120     // seconds, for the caches of other DNS-SD browsers
	cacheFlush = 1 << 15 // in a record's class: it replaces earlier ones
)

// announcement is what one node says of itself on one interface, always in one
// packet. Its TXT record holds key=HEX, name=NAME, and cN=HEX,MEMBERS,NAME for
// each cluster.
type announcement struct {
	key      [32]byte
	name     string
	port     uint16
	ips      []netip.Addr
	clusters []Cluster
}

func instanceName(key [32]byte) string { return hex.EncodeToString(key[:16]) + "." + service }
func hostName(key [32]byte) string     { return "canvass-" + hex.EncodeToString(key[:16]) + ".local." }

func packQuery() ([]byte, error) {
	m := dns.Message{Questions: []dns.Question{{Name: dns.MustNewName(service), Type: dns.TypePTR, Class: dns.ClassINET}}}
	return m.Pack()
}

// pack gives a farewell if ttl is zero.
func (a announcement) pack(ttl uint32) ([]byte, error) {
	instance, host := dns.MustNewName(instanceName(a.key)), dns.MustNewName(hostName(a.key))
	unique := func(name dns.Name, body dns.ResourceBody) dns.Resource {
		return dns.Resource{Header: dns.ResourceHeader{Name: name, Class: dns.ClassINET | cacheFlush, TTL: ttl}, Body: body}
	}
	m := dns.Message{
		Header: dns.Header{Response: true, Authoritative: true},
		Answers: []dns.Resource{
			{Header: dns.ResourceHeader{Name: dns.MustNewName(service), Class: dns.ClassINET, TTL: ttl}, Body: &dns.PTRResource{PTR: instance}},
			unique(instance, &dns.SRVResource{Port: a.port, Target: host}),
			unique(instance, &dns.TXTResource{TXT: a.text()}),
		},
	}
	for _, ip := range a.ips[:min(len(a.ips), maxAddrs)] {
		if ip.Is4() {
			m.Answers = append(m.Answers, unique(host, &dns.AResource{A: ip.As4()}))
		} else {
			m.Answers = append(m.Answers, unique(host, &dns.AAAAResource{AAAA: ip.As16()}))
		}
	}
	return m.Pack()
}

func (a announcement) text() []string {
	text, size := []string{"key=" + hex.EncodeToString(a.key[:]), "name=" + clean(a.name)}, 0
	for i, c := range a.clusters[:min(len(a.clusters), maxClusters)] {
		entry := fmt.Sprintf("c%d=%x,%d,%s", i, c.ID, c.Members, clean(c.Name))
		if size += 1 + len(entry); size > maxText {
			break
		}
		text = append(text, entry)
	}
	return text
}

// clean makes a name short, and safe to show.
func clean(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return utf8.RuneError
	}, name)
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "")
}

// message is what matters to one node in a packet.
type message struct {
	browsing bool // it asks for every node
	asksUs   bool
	from     *announcement
}

// parse gives an empty message for a packet that is foreign or malformed.
func parse(packet []byte, self [32]byte) (msg message) {
	var m dns.Message
	if m.Unpack(packet) != nil || m.OpCode != 0 || m.RCode != dns.RCodeSuccess {
		return message{}
	}
	if m.Response {
		if a, ok := parseAnnouncement(append(m.Answers, m.Additionals...)); ok && a.key != self {
			msg.from = &a
		}
		return msg
	}
	for _, q := range m.Questions {
		msg.browsing = msg.browsing || is(q.Name, service) && q.Type == dns.TypePTR
		msg.asksUs = msg.asksUs || msg.browsing || is(q.Name, instanceName(self)) || is(q.Name, hostName(self))
	}
	return msg
}

func is(name dns.Name, want string) bool { return strings.EqualFold(name.String(), want) }

func parseAnnouncement(records []dns.Resource) (announcement, bool) {
	records = slices.DeleteFunc(records, func(r dns.Resource) bool { return r.Header.TTL == 0 })
	for _, r := range records {
		txt, ok := r.Body.(*dns.TXTResource)
		if !ok {
			continue
		}
		if a := parseText(txt.TXT); a.key != [32]byte{} && is(r.Header.Name, instanceName(a.key)) {
			a.locate(records)
			return a, a.port != 0
		}
	}
	return announcement{}, false
}

func (a *announcement) locate(records []dns.Resource) {
	instance, host := instanceName(a.key), hostName(a.key)
	for _, r := range records {
		wanted := len(a.ips) < maxAddrs && is(r.Header.Name, host)
		switch body := r.Body.(type) {
		case *dns.SRVResource:
			if is(r.Header.Name, instance) {
				a.port = body.Port
			}
		case *dns.AResource:
			if wanted {
				a.ips = append(a.ips, netip.AddrFrom4(body.A))
			}
		case *dns.AAAAResource:
			if wanted {
				a.ips = append(a.ips, netip.AddrFrom16(body.AAAA))
			}
		}
	}
}

// parseText skips what it does not understand, which a later release may add.
func parseText(text []string) (a announcement) {
	for _, entry := range text {
		switch name, value, _ := strings.Cut(entry, "="); {
		case name == "key":
			if key, err := hex.DecodeString(value); err == nil && len(key) == len(a.key) {
				a.key = [32]byte(key)
			}
		case name == "name":
			a.name = clean(value)
		case strings.TrimRight(name, "0123456789") == "c" && len(a.clusters) < maxClusters:
			if c, ok := parseCluster(value); ok {
				a.clusters = append(a.clusters, c)
			}
		}
	}
	return a
}

func parseCluster(value string) (Cluster, bool) {
	fields := strings.SplitN(value, ",", 3)
	if len(fields) != 3 {
		return Cluster{}, false
	}
	id, idErr := hex.DecodeString(fields[0])
	members, err := strconv.Atoi(fields[1])
	if idErr != nil || len(id) != len(Cluster{}.ID) || err != nil || members < 0 || members > maxMembers {
		return Cluster{}, false
	}
	return Cluster{ID: [16]byte(id), Members: members, Name: clean(fields[2])}, true
}
