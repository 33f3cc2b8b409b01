// Package bully elects the light server: the highest-ranked member in reach.
// It is pure. The caller supplies the time and the members in reach, and
// carries the messages.
//
// One rule makes it converge despite loss and restarts, with no
// acknowledgements: a member rests only when its holder is the first of its
// list. Until then it has a deadline, at which it asks again, with back-off.
// The first of the list takes the role by Takeover at the latest, so once the
// lists of a group agree, all its members come to rest on that one.
//
// While lists differ there can be two holders, so nothing that must be safe may
// depend on the result.
package bully

import (
	"cmp"
	"slices"
	"time"
)

const (
	// DefaultTimeout is used when Config.Timeout is zero.
	DefaultTimeout = 400 * time.Millisecond
	// DefaultTakeover is used when Config.Takeover is zero.
	DefaultTakeover = 10 * time.Second
	// maxDoublings caps the pause between repeated searches at 32 timeouts.
	maxDoublings = 5
)

// Config describes one member's part in the election.
type Config struct {
	// Self is this member's number, which is never 0.
	Self     uint32
	Strategy Strategy
	// Timeout is how long a member that is asked has to answer.
	Timeout time.Duration
	// Takeover is how long a member leaves a lower one in the role, so that a
	// device that comes and goes does not take the role with it each time.
	Takeover time.Duration
}

// Election is one member's state. It is for one goroutine at a time.
type Election struct {
	cfg    Config
	ranked []uint32 // the members in reach, highest first
	holder uint32
	silent uint32 // the last holder, from its silence until there is another
	rumour uint32 // a holder that others named before it came into reach

	search   search
	due      time.Duration // when the search times out, or else when the next begins
	armed    bool          // due is set
	patient  bool          // the wait for Takeover has begun
	repeats  int           // searches since the last news, for the back-off
	timeouts int

	out []Send
}

// New returns an election that knows no members and no holder.
func New(c Config) *Election {
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	c.Takeover = cmp.Or(c.Takeover, DefaultTakeover)
	return &Election{cfg: c}
}

// Holder is the member that this one takes for the light server, or 0.
func (e *Election) Holder() uint32 { return e.holder }

// Deadline is when Tick must next be called. A member at rest has none.
func (e *Election) Deadline() (time.Duration, bool) { return e.due, e.armed }

// Timeouts counts the times that this member has waited out an answer.
func (e *Election) Timeouts() int { return e.timeouts }

// Drain hands over the messages to send.
func (e *Election) Drain() []Send {
	out := e.out
	e.out = nil
	return out
}

// SetMembers gives the members believed to be in reach, highest first, with
// Self among them. A holder that drops out has been found silent. The slice is
// not kept.
func (e *Election) SetMembers(now time.Duration, ranked []uint32) {
	if slices.Equal(ranked, e.ranked) || !slices.Contains(ranked, e.cfg.Self) {
		return
	}
	before := e.ranked
	e.ranked, e.repeats = slices.Clone(ranked), 0
	switch {
	case e.holder != 0 && !e.inReach(e.holder):
		e.lose(now)
	case len(ranked) == 1:
		e.take(now)
	case len(before) == 1:
		// Having held the role alone is no claim against a sitting holder.
		e.holder = 0
		e.begin(now)
	case e.holder == 0 && e.inReach(e.rumour):
		e.follow(now, e.rumour)
	case e.holder == 0 && !e.search.running():
		e.begin(now)
	case e.holder == 0:
		e.narrow(now)
	default:
		e.greet(before)
		e.plan(now)
	}
}

// Tick acts on the deadline, if it has come.
func (e *Election) Tick(now time.Duration) {
	if !e.armed || now < e.due {
		return
	}
	e.armed = false
	if e.search.running() {
		e.timeouts++
		e.advance(now)
	} else {
		e.begin(now)
	}
}

// Receive acts on a message. The sender need not be in the list yet.
func (e *Election) Receive(now time.Duration, from uint32, m Message) {
	if len(e.ranked) == 0 || from == e.cfg.Self || from == 0 {
		return
	}
	unseats := m.Silent != 0 && e.holder != e.cfg.Self && (e.holder == 0 || e.holder == m.Silent)
	switch m.Kind {
	case Ask:
		e.send(from, Message{Kind: Answer, Holder: e.holder})
		if unseats && e.holder != 0 && e.cfg.Strategy == Classic {
			e.lose(now)
		}
	case Offer, Appoint:
		if unseats {
			e.silent = m.Silent
			if m.Kind == Offer {
				e.send(from, Message{Kind: Answer, Holder: e.cfg.Self, Silent: m.Silent})
			}
			e.take(now)
		} else {
			e.send(from, Message{Kind: Answer, Holder: e.holder})
		}
	case Answer:
		if m.Holder == from {
			e.claimed(now, from, unseats)
		}
		e.answered(now, from, m.Holder)
	case Announce:
		e.claimed(now, from, unseats)
	}
}

// claimed weighs a member's own word that it holds the role. A claim from out
// of reach can be dropped: if that member matters, its arrival prompts a search.
// A lower rival gets no reply, since it will soon ask; two holders that rank
// each other lower would otherwise trade announcements without end.
func (e *Election) claimed(now time.Duration, by uint32, unseats bool) {
	if e.inReach(by) && (e.holder == 0 || unseats || e.outranks(by, e.holder)) {
		e.follow(now, by)
	}
}

// greet has the holder announce itself to members that have just come into reach.
func (e *Election) greet(before []uint32) {
	if e.holder != e.cfg.Self {
		return
	}
	slices.Sort(before)
	for _, member := range e.ranked {
		if _, known := slices.BinarySearch(before, member); !known {
			e.send(member, Message{Kind: Announce})
		}
	}
}

func (e *Election) lose(now time.Duration) {
	e.silent, e.holder, e.patient, e.repeats = e.holder, 0, false, 0
	e.begin(now)
}

func (e *Election) take(now time.Duration) {
	for _, member := range e.ranked[e.place(e.cfg.Self)+1:] {
		e.send(member, Message{Kind: Announce, Silent: e.silent})
	}
	e.follow(now, e.cfg.Self)
}

func (e *Election) follow(now time.Duration, holder uint32) {
	if holder != e.holder {
		e.repeats = 0
	}
	e.holder, e.silent, e.rumour = holder, 0, 0
	if !e.patient {
		e.armed = false
	}
	e.plan(now)
}

// plan ends any search and sets the time of the next, unless this member may rest.
func (e *Election) plan(now time.Duration) {
	waiting := e.armed && !e.search.running()
	e.search = search{}
	below := e.holder != 0 && e.outranks(e.cfg.Self, e.holder)
	pause := e.cfg.Timeout << min(e.repeats, maxDoublings)
	switch {
	case e.holder == e.ranked[0]:
		e.armed = false
	case below && !e.patient:
		e.arm(now + e.cfg.Takeover)
	case below && waiting:
		// News neither shortens nor restarts the wait for Takeover.
	case e.holder == 0:
		// The winner may itself have a timeout to wait out before it announces.
		e.arm(now + e.cfg.Timeout + pause)
	case !waiting || now+pause < e.due:
		e.arm(now + pause)
	}
	e.patient = below
}

func (e *Election) arm(at time.Duration) { e.due, e.armed = at, true }

func (e *Election) send(to uint32, m Message) { e.out = append(e.out, Send{to, m}) }

func (e *Election) place(member uint32) int { return slices.Index(e.ranked, member) }

func (e *Election) inReach(member uint32) bool { return e.place(member) >= 0 }

// outranks compares two members in reach.
func (e *Election) outranks(a, b uint32) bool { return e.place(a) < e.place(b) }
