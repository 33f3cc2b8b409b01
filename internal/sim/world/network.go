package world

import (
	"cmp"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

// Weather is what goes wrong by chance.
type Weather struct {
	// Loss, Repeat and Late are each message's chances.
	Loss, Repeat, Late float64
	// Lateness is the most that a late or repeated message is held up. It may
	// arrive on a later link between the same members.
	Lateness time.Duration
	// SlowDisk is the most that is added to a write.
	SlowDisk time.Duration
}

// Link joins two nodes. It is open whenever both are up.
type Link struct {
	ends [2]*Node
	// Deaf is, for each end, whether messages to it are lost.
	Deaf   [2]bool
	opened bool
	// opening counts the times that it has opened or closed.
	opening int
	// arrival is, for each end, when the last message sent to it arrives.
	arrival [2]time.Duration
}

func (l *Link) end(n *Node) int { return slices.Index(l.ends[:], n) }

func (l *Link) far(n *Node) *Node { return l.ends[1-l.end(n)] }

func (n *Node) link(member uint32) *Link {
	for _, l := range n.links {
		if l.far(n).Number == member {
			return l
		}
	}
	return nil
}

// Connect links two nodes, unless they are linked, and returns the link.
func (w *World) Connect(a, b *Node) *Link {
	// Like a real node, each keeps one link for a member, however many copies it has.
	l := cmp.Or(a.link(b.Number), b.link(a.Number))
	if l == nil {
		l = &Link{ends: [2]*Node{a, b}}
		a.links, b.links = append(a.links, l), append(b.links, l)
		l.open()
	}
	return l
}

// Mesh links each of the nodes with every other.
func (w *World) Mesh(nodes ...*Node) {
	for i, a := range nodes {
		for _, b := range nodes[:i] {
			w.Connect(b, a)
		}
	}
}

// Chain links each of the nodes with the next.
func (w *World) Chain(nodes ...*Node) {
	for i := 1; i < len(nodes); i++ {
		w.Connect(nodes[i-1], nodes[i])
	}
}

// Cut ends a link, with all that is in flight. The ends notice after a while.
func (w *World) Cut(a, b *Node, unnoticed time.Duration) {
	if l := a.link(b.Number); l != nil && l.far(a) == b {
		same := func(other *Link) bool { return other == l }
		a.links, b.links = slices.DeleteFunc(a.links, same), slices.DeleteFunc(b.links, same)
		l.close(unnoticed)
	}
}

// Isolate cuts all of a node's links.
func (n *Node) Isolate(unnoticed time.Duration) {
	for len(n.links) > 0 {
		n.w.Cut(n, n.links[0].far(n), unnoticed)
	}
}

// Meet links two nodes for a time.
func (w *World) Meet(a, b *Node, d time.Duration) {
	w.Connect(a, b)
	w.Run(d)
	w.Cut(a, b, 0)
}

func (l *Link) open() {
	a, b := l.ends[0], l.ends[1]
	if !a.Up() || !b.Up() {
		return
	}
	a.w.Logf("%d and %d link", a.Number, b.Number)
	l.opened = true
	l.opening++
	l.greet(a)
	l.greet(b)
}

func (l *Link) greet(n *Node) {
	r, peer := n.input(), l.far(n).Number
	if r.Roster().Member(peer).GetRemoved() {
		return
	}
	r.LinkUp(peer)
	r.SetDelay(peer, 2*(n.w.Latency+n.w.Jitter+n.w.Sync))
}

func (l *Link) close(unnoticed time.Duration) {
	if !l.opened {
		return
	}
	l.ends[0].w.Logf("%d and %d part", l.ends[0].Number, l.ends[1].Number)
	l.opened = false
	l.opening++
	for _, n := range l.ends {
		peer := l.far(n).Number
		notice := func() {
			if now := n.link(peer); now == nil || !now.opened {
				n.input().LinkDown(peer)
			}
		}
		switch {
		case !n.Up():
		case unnoticed == 0:
			notice()
		default:
			n.after(unnoticed, notice)
		}
	}
}

// dismissRemoved tells linked members that a durable roster has removed them, and hangs up.
func (n *Node) dismissRemoved(durable *roster.Roster) {
	for _, l := range n.links {
		if peer := l.far(n); l.opened && durable.Member(peer.Number).GetRemoved() {
			if !l.Deaf[l.end(peer)] {
				peer.input().Dismiss(roster.ErrRemoved.Error())
			}
			l.close(0)
		}
	}
}

func (n *Node) send(sends []replica.Send) {
	w := n.w
	for _, s := range sends {
		w.Stats.Messages++
		w.Stats.Crossings += len(s.Message.Txns)
		if w.Log != nil {
			w.Logf("%d > %d %s", n.Number, s.To, describe(s.Message))
		}
		l := n.link(s.To)
		if l == nil || !l.opened {
			continue
		}
		n.radioFree = max(n.radioFree, w.now)
		if w.Bandwidth > 0 {
			// The headers of IP, UDP and QUIC, and the frame's own.
			const overhead = 80
			n.radioFree += time.Duration(int64(s.Message.SizeVT()+overhead) * int64(time.Second) / w.Bandwidth)
		}
		l.carry(n, s.Message)
	}
}

func (l *Link) carry(from *Node, m *pb.Sync) {
	w, to, opening := from.w, l.far(from), l.opening
	end := l.end(to)
	if l.Deaf[end] || w.Chance(w.Weather.Loss) {
		return
	}
	l.arrival[end] = max(l.arrival[end], from.radioFree+w.Latency+w.UpTo(w.Jitter))
	wait, late := l.arrival[end]-w.now, w.Chance(w.Weather.Late)
	if late || w.Chance(w.Weather.Repeat) {
		w.After(wait+w.UpTo(w.Weather.Lateness), func() { to.receive(from.Number, m) })
	}
	if !late {
		w.After(wait, func() {
			if l.opening == opening {
				to.receive(from.Number, m)
			}
		})
	}
}

func (n *Node) receive(from uint32, m *pb.Sync) {
	if n.Up() {
		n.input().Receive(from, n.w.check(m))
	}
}

func (w *World) check(m *pb.Sync) *replica.Message {
	msg, err := replica.CheckWith(m, w.parse)
	if err != nil {
		w.Violate("a member sent a malformed message: %w", err)
		return &replica.Message{Sync: &pb.Sync{}}
	}
	return msg
}

// parse reads each record once, however many members it goes to.
func (w *World) parse(raw []byte) (t *lane.Txn, err error) {
	if t = w.parsed[&raw[0]]; t == nil {
		t, err = lane.Parse(raw)
		w.parsed[&raw[0]] = t
	}
	return t, err
}
