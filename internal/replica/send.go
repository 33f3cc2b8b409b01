package replica

import (
	"container/heap"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

const (
	// messageBytes is the transactions in one message, beyond the first. A broken
	// transfer keeps every whole message.
	messageBytes = 128 << 10
	// windowBytes is how much of them may be unconfirmed on a link.
	windowBytes = 4 << 20
	// messageRounds is the decisions in one message, and maxRoundsAhead how far
	// they may run ahead of what the peer has decided.
	messageRounds  = 256
	maxRoundsAhead = 4096
)

// sendAll tells each peer what it lacks.
func (r *Replica) sendAll() {
	if r.silenced() {
		r.peers, r.wake = nil, never
	}
	var removed []uint32
	for _, p := range r.peers {
		for _, n := range r.moved.list {
			p.untold.add(n)
			if p.wants.has(n) {
				p.due.add(n)
			}
		}
		// A member that was removed is told the decision, and then nothing more.
		if r.roster.Member(p.number).GetRemoved() {
			p.urgent, removed = true, append(removed, p.number)
		}
		for r.sendOne(p) {
		}
	}
	for _, member := range removed {
		r.LinkDown(member)
		r.wake = r.now.Mono
	}
}

// sendOne sends a message if one is due, and reports whether another may be.
// What a peer most likely gets from others waits, to ride with something else.
func (r *Replica) sendOne(p *peer) bool {
	ask := p.lost && r.due(p.askAt)
	probe := p.confirmed < p.sent && r.due(p.probeAt)
	if ask || p.oweHello || probe && !p.greeted {
		r.post(p, r.hello(p, ask))
		return true
	}
	if !p.greeted {
		return false
	}
	txns := r.txnsFor(p)
	pressing := probe || len(txns) > 0 || r.pressing(p)
	gossip := r.hasGossip(p) && r.due(p.gossipAt)
	news := pressing || gossip || r.hasNews(p)
	if !pressing && !gossip && !p.urgent {
		if !news && !p.oweReceipt {
			p.lazyAt = never
			return false
		}
		p.lazyAt = min(p.lazyAt, r.now.Mono+basePatience/2+p.delay/2)
		if !r.due(p.lazyAt) {
			return false
		}
	}
	if !news {
		r.post(p, &pb.Sync{Receipt: true})
		return false
	}
	m := &pb.Sync{Txns: txns, Decisions: r.decisionsFor(p), Calls: p.calls}
	p.calls = nil
	r.fillState(p, m)
	if gossip {
		r.fillGossip(p, m)
	}
	r.post(p, m)
	return true
}

// hello starts a peer over: it says everything, and forgets what was only sent.
func (r *Replica) hello(p *peer, ask bool) *pb.Sync {
	clear(p.sentTxns)
	clear(p.adverts)
	p.sentRound, p.toldReach, p.news, p.flight, p.flightBytes = 0, 0, roundNews{}, nil, 0
	p.untold.clear()
	p.subscriptions.clear()
	for _, n := range p.wants.list {
		p.due.add(n)
	}
	p.oweHello = false
	p.lastHello = p.sent + 1
	if ask {
		// The answer may be queued behind a whole window, or the link be one-way.
		p.askAt = r.now.Mono + 2*p.delay + min(r.patience()<<min(p.asks, 8), 4*time.Second)
		p.asks++
	}
	m := &pb.Sync{Hello: true, Ask: ask, Clock: r.now.Wall, Want: r.feeds.from(p.number)}
	r.fillState(p, m)
	m.Have, m.Sightings = r.log.Heads().Encode(), r.allSightings()
	p.unseen.clear()
	r.fillDigest(p, m)
	return m
}

// pressing reports whether the peer may be held up for want of a message.
func (r *Replica) pressing(p *peer) bool {
	if len(p.calls) > 0 || len(p.subscriptions.list) > 0 || r.owesAdverts(p) {
		return true
	}
	if r.bystander(p) {
		// All that it needs is the writer's vote, which brings the agent.
		if r.pacing.first == r.cfg.Self && r.lacksMark(p, func(m hvu.Mark) bool { return !m.Ack && m.Voter == r.cfg.Self }) {
			return true
		}
	} else if r.owesMarks(p) || r.decisionsOwed(p) > 1 {
		return true
	}
	// Carried work has no origin at hand to announce it.
	return slices.ContainsFunc(p.untold.list, func(n uint32) bool {
		return !r.awaited(n) && r.log.Head(n).Seq > max(p.has.get(n), p.sentTxns.get(n))
	})
}

func (r *Replica) hasNews(p *peer) bool {
	return len(p.untold.list) > 0 || r.decisionsOwed(p) > 0 || p.toldDecided != r.Decided() ||
		r.lacksMark(p, func(hvu.Mark) bool { return true })
}

// owesMarks reports whether the peer lacks a mark that nobody nearer will send it.
func (r *Replica) owesMarks(p *peer) bool {
	return r.lacksMark(p, func(m hvu.Mark) bool { return !r.hearsDirectly(p, m.Voter) })
}

func (r *Replica) lacksMark(p *peer, matters func(hvu.Mark) bool) bool {
	if p.decided >= r.open.number || p.news.round > r.open.number {
		return false
	}
	return slices.ContainsFunc(r.open.Marks(), func(m hvu.Mark) bool {
		return matters(m) && (p.news.round != r.open.number || !slices.Contains(p.news.marks, m))
	})
}

// pressDecision is called just before the open round is decided, from the marks
// or on a member's word. It hurries the decision to the peers that cannot work it out.
func (r *Replica) pressDecision(from uint32) {
	for _, p := range r.peers {
		if p.decided < r.open.number && !r.bystander(p) && (r.owesMarks(p) || from != 0 && !r.hearsDirectly(p, from)) {
			p.urgent = true
		}
	}
}

func (r *Replica) decisionsOwed(p *peer) uint64 {
	from, to := max(p.decided, p.sentRound), min(r.Decided(), p.decided+maxRoundsAhead)
	if from < r.Floor() || from >= to {
		return 0
	}
	return to - from
}

func (r *Replica) decisionsFor(p *peer) []*pb.Decision {
	count := min(r.decisionsOwed(p), messageRounds)
	if count == 0 {
		return nil
	}
	from := max(p.decided, p.sentRound)
	decisions := make([]*pb.Decision, count)
	for i, round := range r.Rounds(from)[:count] {
		decisions[i] = round.Decision
	}
	p.sentRound = from + count
	return decisions
}

// fillState adds what every message carries.
func (r *Replica) fillState(p *peer, m *pb.Sync) {
	m.Decided, m.Floor, p.toldDecided = r.Decided(), r.Floor(), r.Decided()
	if len(p.untold.list) > 0 {
		have := make(lane.Cut, len(p.untold.list))
		for i, n := range p.untold.list {
			have[i] = r.log.Head(n)
		}
		m.Have = have.Encode()
		p.untold.clear()
	}
	for _, n := range p.subscriptions.list {
		if r.feeds.source.get(n) == p.number {
			m.Want = append(m.Want, n)
		} else {
			m.Unwant = append(m.Unwant, n)
		}
	}
	p.subscriptions.clear()
	if p.decided < r.open.number && p.news.round <= r.open.number {
		m.Ballots = r.ballotsBeyond(&p.news)
	}
	m.Adverts = r.advertsFor(p)
}

func (r *Replica) post(p *peer, m *pb.Sync) {
	if !m.Receipt {
		if p.confirmed == p.sent {
			p.waitingSince = r.now.Mono
		}
		p.sent++
		if p.confirmed+1 == p.sent || p.probeAt <= r.now.Mono {
			// Probes thin out as the silence grows.
			p.probeAt = r.now.Mono + probeAfter + 4*p.delay + min((r.now.Mono-p.waitingSince)/2, 4*time.Second)
		}
	}
	m.Number, m.Heard = p.sent, p.heard
	p.oweReceipt, p.urgent, p.lazyAt = false, false, never
	if len(m.Txns) > 0 {
		size := 0
		for _, raw := range m.Txns {
			size += len(raw)
		}
		p.flight = append(p.flight, flown{p.sent, size})
		p.flightBytes += size
	}
	r.out.Sends = append(r.out.Sends, Send{p.number, m})
}

// txnsFor takes the next message's worth of the lanes that the peer wants,
// oldest stamp first. A peer behind the history kept here needs a snapshot first.
func (r *Replica) txnsFor(p *peer) [][]byte {
	if len(p.due.list) == 0 || p.flightBytes >= windowBytes || p.decided < r.Floor() {
		return nil
	}
	var next oldestFirst
	p.due.keep(func(n uint32) bool {
		t := r.log.Get(lane.ID{Lane: n, Seq: max(p.has.get(n), p.sentTxns.get(n)) + 1})
		if t == nil || !p.wants.has(n) {
			return false
		}
		next = append(next, t)
		return true
	})
	heap.Init(&next)
	var raws [][]byte
	for size := 0; len(next) > 0 && size < messageBytes; {
		t := next[0]
		raws, size = append(raws, t.Raw), size+len(t.Raw)
		*p.sentTxns.at(t.Lane) = t.Seq
		if next[0] = r.log.Get(lane.ID{Lane: t.Lane, Seq: t.Seq + 1}); next[0] == nil {
			next[0] = next[len(next)-1]
			next = next[:len(next)-1]
		}
		if len(next) > 1 {
			heap.Fix(&next, 0)
		}
	}
	return raws
}

// oldestFirst is a heap of each lane's next transaction.
type oldestFirst []*lane.Txn

func (h oldestFirst) Len() int           { return len(h) }
func (h oldestFirst) Less(i, j int) bool { return lane.ByStamp(h[i], h[j]) < 0 }
func (h oldestFirst) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *oldestFirst) Push(t any)        { *h = append(*h, t.(*lane.Txn)) }
func (h *oldestFirst) Pop() any {
	t := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return t
}
