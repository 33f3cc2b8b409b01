package replica

import (
	"errors"
	"fmt"
	"slices"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// maxBallot is far beyond any round, since the wait grows with each ballot.
const maxBallot = 1 << 20

// Message is a checked pb.Sync. Making one needs no replica, so a driver can
// hash transactions without holding its lock.
type Message struct {
	*pb.Sync
	have    lane.Cut
	txns    []*lane.Txn
	winners []*agent // of the decisions
	agents  []*agent // of the ballots
}

// Check reads a message, and refuses a malformed one whole. It never changes m.
func Check(m *pb.Sync) (*Message, error) { return CheckWith(m, lane.Parse) }

// CheckWith is Check with a stand-in for lane.Parse, through which many replicas
// in one process can share each transaction.
func CheckWith(m *pb.Sync, parse func(raw []byte) (*lane.Txn, error)) (*Message, error) {
	msg := &Message{Sync: m, txns: make([]*lane.Txn, len(m.Txns))}
	var err error
	if msg.have, err = lane.DecodeCut(m.Have); err != nil {
		return nil, err
	}
	for i, raw := range m.Txns {
		if msg.txns[i], err = parse(raw); err != nil {
			return nil, err
		}
	}
	for _, d := range m.Decisions {
		a, err := decodeAgent(d.GetAgent())
		if err != nil {
			return nil, fmt.Errorf("decision of round %d: %w", d.GetRound(), err)
		}
		msg.winners = append(msg.winners, a)
	}
	for _, rec := range m.Ballots.GetAgents() {
		a, err := decodeAgent(rec)
		if err != nil {
			return nil, err
		}
		msg.agents = append(msg.agents, a)
	}
	inRange := validNumbers(m.Want) && validNumbers(m.Unwant) && validSightings(m.Sightings)
	for _, a := range m.Adverts {
		inRange = inRange && validNumbers([]uint32{a.GetMember()}) && validNumbers(a.Links)
	}
	for _, c := range m.Calls {
		inRange = inRange && validNumbers([]uint32{c.GetFrom(), c.GetTo()})
	}
	if slices.ContainsFunc(m.Ballots.GetMarks(), func(m *pb.Mark) bool { return m.GetBallot() > maxBallot }) {
		return nil, errors.New("message has a ballot out of range")
	}
	if !inRange {
		return nil, errors.New("message names a member out of range")
	}
	return msg, nil
}

func validNumbers(numbers []uint32) bool {
	return !slices.ContainsFunc(numbers, func(n uint32) bool { return n == 0 || n > lane.MaxLane })
}

// Receive takes a message from a linked member. Each Message is for one replica, once.
func (r *Replica) Receive(from uint32, m *Message) {
	p := r.peer(from)
	if p == nil || r.silenced() {
		return
	}
	if r.sequence(p, m.Sync) {
		r.takeState(p, m)
	}
	for _, t := range m.txns {
		has := p.has.at(t.Lane)
		*has = max(*has, t.Seq)
	}
	if len(m.txns) > 0 {
		// Its window opens again as soon as a bulk message is confirmed.
		p.urgent = p.urgent || m.SizeVT() > messageBytes/2
	}
	r.noteBallots(p, m)
	if r.halt != nil {
		return
	}
	r.takeRecords(m, from)
	r.takeAdverts(m.Adverts)
	r.takeSightings(m.Sightings, p)
	for _, c := range m.Calls {
		r.takeCall(c)
	}
}

// takeState notes what a peer says that it holds and wants.
func (r *Replica) takeState(p *peer, m *Message) {
	if m.Hello {
		clear(p.has)
		p.wants.clear()
		p.decided, p.floor = 0, 0
		p.intake, p.intakeAt = p.intake[:0], r.now.Mono
		p.skew = m.Clock - r.now.Wall
		r.feeds.stale = true
	}
	p.decided, p.floor = max(p.decided, m.Decided), max(p.floor, m.Floor)
	if n := len(m.have); n > 0 {
		// Heads are sent in order of lane, so this grows the table once.
		p.has.at(m.have[n-1].Lane)
	}
	for _, at := range m.have {
		has := p.has.at(at.Lane)
		*has = max(*has, at.Seq)
		if at.Lane == r.cfg.Self || at.Seq <= r.log.Head(at.Lane).Seq {
			continue
		}
		r.feeds.lagging.add(at.Lane)
		if m.Hello {
			p.intake = append(p.intake, at)
		}
	}
	// A late message may be from before a restart, and show an advert that its sender has forgotten.
	for _, a := range m.Adverts {
		told := p.adverts.at(a.Member)
		*told = max(*told, a.Version)
	}
	for _, n := range m.Unwant {
		p.wants.remove(n)
	}
	for _, n := range m.Want {
		p.wants.add(n)
		p.due.add(n)
	}
	if !p.lost {
		r.sight(p.number, sighting{round: p.decided, head: p.has.get(p.number)}, p)
	}
}

// noteBallots remembers that a peer has what it sent, so that it is not sent back.
func (r *Replica) noteBallots(p *peer, m *Message) {
	round := m.Ballots.GetRound()
	if round < p.news.round || round < r.open.number {
		return
	}
	if round > p.news.round {
		p.news = roundNews{round: round}
	}
	for _, a := range m.agents {
		if !slices.Contains(p.news.agents, a.id) {
			p.news.agents = append(p.news.agents, a.id)
		}
	}
	for _, rec := range m.Ballots.Marks {
		if mark := decodeMark(rec); !slices.Contains(p.news.marks, mark) {
			p.news.marks = append(p.news.marks, mark)
		}
	}
}

// takeRecords takes in what is true whenever and however it arrives.
func (r *Replica) takeRecords(m *Message, from uint32) {
	for _, at := range m.have {
		if at.Lane == r.cfg.Self {
			r.checkOwn(at)
		} else if r.log.Contradicts(at) {
			r.early.forked.add(at.Lane)
		}
	}
	if r.halt != nil {
		return
	}
	r.takeTxns(m.txns)
	for i, d := range m.Decisions {
		r.takeDecision(d, m.winners[i], from)
	}
	r.takeBallots(m.Ballots, m.agents, from)
	if len(m.Digest) > 0 {
		r.out.Digests = append(r.out.Digests, Digest{from, m.Applied, m.Digest})
	}
}
