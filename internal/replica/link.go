package replica

import (
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// A link may lose, repeat and reorder messages. Each side numbers its own and
// confirms the other's; on a gap it asks for a hello, after which the sender
// repeats whatever is not known to have arrived. An idle link carries nothing.
const (
	// probeAfter is how long a message may go unconfirmed before another is sent to find out.
	probeAfter = 500 * time.Millisecond
	// muteAfter is how long before its link stops counting as one.
	muteAfter = 5 * time.Second
	// settleAfter is how long a meeting's transactions may stall before a voter acts without them.
	settleAfter = 2 * time.Second
)

// peer is a linked member.
type peer struct {
	number uint32
	// delay is the time that an exchange takes, disks included.
	delay time.Duration
	session
	knowledge

	// intake is what it held when the link opened, until this node holds that too.
	intake   lane.Cut
	intakeAt time.Duration
	// skew is how far its clock is ahead, in milliseconds.
	skew int64

	// What is waiting to be sent, besides the difference between knowledge and the log.
	subscriptions set
	calls         []*pb.Call
	urgent        bool
	lazyAt        time.Duration
	gossipAt      time.Duration
}

// session is the numbering of one link's messages.
type session struct {
	sent, confirmed, heard uint64
	// greeted is set once its hello has come, and lost from a gap until the next.
	greeted, lost bool
	oweHello      bool
	oweReceipt    bool
	mute          bool
	// heardAt is when it last sent anything, and waitingSince when it last
	// confirmed something or began to owe that.
	heardAt, waitingSince time.Duration
	probeAt, askAt        time.Duration
	// lastHello is the number of the last hello sent, and asks counts those that went unanswered.
	lastHello uint64
	asks      int
	// flight is the unconfirmed messages with transactions.
	flight      []flown
	flightBytes int
}

type flown struct {
	number uint64
	bytes  int
}

// knowledge is what a peer has, or has been sent.
type knowledge struct {
	decided, floor uint64
	has            table[uint64]
	wants          set
	sentTxns       table[uint64]
	sentRound      uint64
	toldDecided    uint64
	toldReach      uint64
	news           roundNews
	adverts        table[uint64]
	sentApplied    uint64
	// untold is the lanes whose heads here it has not been told; due is those in
	// which it may lack something that it wants; unseen is the members whose
	// sightings it may lack.
	untold, due, unseen set
}

// live reports whether messages pass both ways.
func (p *peer) live() bool { return p.greeted && !p.mute }

func (r *Replica) peer(member uint32) *peer {
	for _, p := range r.peers {
		if p.number == member {
			return p
		}
	}
	return nil
}

// LinkUp opens a link to a member whose identity the driver has checked.
func (r *Replica) LinkUp(member uint32) {
	r.LinkDown(member)
	if r.silenced() || member == r.cfg.Self || member == 0 || member > lane.MaxLane {
		return
	}
	start := uint64(r.cfg.Rand.Uint32()|1) << 32
	r.peers = append(r.peers, &peer{
		number: member, lazyAt: never,
		session: session{sent: start, confirmed: start, oweHello: true, heardAt: r.now.Mono},
	})
}

// LinkDown closes it.
func (r *Replica) LinkDown(member uint32) {
	if r.peer(member) == nil {
		return
	}
	r.peers = slices.DeleteFunc(r.peers, func(p *peer) bool { return p.number == member })
	r.reach.stale, r.reach.relinked = true, true
	r.feeds.drop(member)
	if len(r.peers) == 0 {
		r.forgetEarly()
	}
}

// SetDelay tells how long an exchange with a linked member takes: the round
// trip, and a disk write at each end.
func (r *Replica) SetDelay(member uint32, delay time.Duration) {
	if p := r.peer(member); p != nil {
		p.delay = delay
	}
}

// sequence places a message in its session. It reports whether the message is
// the latest, so that what it says of its sender's wishes may be believed.
func (r *Replica) sequence(p *peer, m *pb.Sync) bool {
	p.heardAt = r.now.Mono
	r.heardFrom(p.number)
	if m.Heard > p.confirmed && m.Heard <= p.sent {
		r.confirm(p, m.Heard)
	}
	p.oweReceipt = p.oweReceipt || !m.Receipt

	same := p.greeted && m.Number>>32 == p.heard>>32
	switch {
	case same && m.Number <= p.heard:
		return false
	case m.Hello:
		// A new session on an old link means that the peer has started afresh.
		// An ask that crossed a hello is answered already. Once that hello is confirmed
		// no ask can have: a late one of an old session has set the peer back.
		crossed := m.Heard>>32 == p.lastHello>>32 && p.confirmed < p.lastHello
		p.oweHello = p.oweHello || m.Ask && !crossed || p.greeted && !same
		if !same {
			r.countMeeting()
		}
		if !p.greeted {
			r.reach.stale, r.reach.relinked = true, true
		}
		p.greeted, p.lost, p.urgent, p.asks = true, false, true, 0
	case !same:
		p.lost = true
		return false
	case m.Receipt:
		p.lost = true
		return false
	default:
		p.lost = p.lost || m.Number != p.heard+1
	}
	p.heard = m.Number
	return true
}

func (r *Replica) confirm(p *peer, number uint64) {
	p.confirmed, p.waitingSince = number, r.now.Mono
	p.probeAt = r.now.Mono + probeAfter + 4*p.delay
	for len(p.flight) > 0 && p.flight[0].number <= number {
		p.flightBytes -= p.flight[0].bytes
		p.flight = p.flight[1:]
	}
	if p.mute {
		p.mute = false
		r.reach.stale, r.reach.relinked = true, true
	}
}

// checkLinks stops counting on links that confirm nothing, such as one-way ones.
func (r *Replica) checkLinks() {
	for _, p := range r.peers {
		if p.live() && p.confirmed < p.sent && r.due(p.waitingSince+muteAfter+4*p.delay) {
			p.mute = true
			r.reach.stale, r.reach.relinked = true, true
		}
	}
}

// settled reports whether this node has taken in what the peer held when they met.
func (r *Replica) settled(p *peer) bool {
	if len(p.intake) > 0 {
		if slices.ContainsFunc(p.intake, func(at lane.Place) bool { return r.moved.has(at.Lane) }) {
			p.intakeAt = r.now.Mono
		}
		p.intake = slices.DeleteFunc(p.intake, func(at lane.Place) bool { return at.Seq <= r.log.Head(at.Lane).Seq })
	}
	return len(p.intake) == 0 || r.due(p.intakeAt+settleAfter+4*p.delay)
}
