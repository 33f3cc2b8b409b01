package replica

import "time"

// detourAfter is how long a lane may lag, though its source is not silent,
// before it is taken from whoever has it.
const detourAfter = time.Second

// feeds chooses one peer to send each lane, so that a transaction crosses to
// this node once: the next hop towards the lane's origin or, for work that is
// being carried, a peer that has more of it.
type feeds struct {
	source table[uint32]
	// lagging is the lanes in which some peer may have more.
	lagging set
	lag     table[lag]
	detours set
	// stale means that every lane's source must be chosen again.
	stale bool
}

// lag is since when a lane has stood at a head.
type lag struct {
	running bool
	head    uint64
	since   time.Duration
}

func (f *feeds) from(member uint32) (lanes []uint32) {
	for n, source := range f.source {
		if source == member {
			lanes = append(lanes, uint32(n))
		}
	}
	return lanes
}

func (f *feeds) drop(member uint32) {
	for n, source := range f.source {
		if source == member {
			f.source[n] = 0
		}
	}
	f.stale = true
}

func (r *Replica) chooseFeeds() {
	f := &r.feeds
	f.lagging.keep(r.watchLag)
	if f.stale {
		f.stale = false
		for _, n := range r.reach.members.list {
			r.chooseFeed(n)
		}
	}
	for _, n := range f.lagging.list {
		r.chooseFeed(n)
	}
}

// watchLag reports whether a lane still lags, and gives up on a source that
// does not deliver what others have.
func (r *Replica) watchLag(n uint32) bool {
	head, l := r.log.Head(n).Seq, r.feeds.lag.at(n)
	ahead := false
	for _, p := range r.peers {
		ahead = ahead || p.has.get(n) > head
	}
	if !ahead {
		*l = lag{}
		return false
	}
	// A lane whose next transaction is here is only waiting for another lane.
	if !l.running || l.head != head || r.nextEarly(n) != nil {
		*l = lag{running: true, head: head, since: r.now.Mono}
	}
	source := r.peer(r.feeds.source.get(n))
	if source == nil || r.nextEarly(n) != nil {
		return true
	}
	if r.awaited(source.number) && r.due(max(l.since, source.heardAt)+r.patience()) {
		r.suspect(source.number)
	}
	if !r.feeds.detours.has(n) && r.due(l.since+detourAfter+4*source.delay) {
		r.feeds.detours.add(n)
	}
	return true
}

func (r *Replica) chooseFeed(n uint32) {
	f := &r.feeds
	old, next := f.source.get(n), r.bestSource(n)
	if old == next {
		return
	}
	*f.source.at(n) = next
	for _, p := range r.peers {
		if p.number == old || p.number == next {
			p.subscriptions.add(n)
		}
	}
	// The new source gets its own time to deliver.
	if l := f.lag.at(n); l.running {
		l.since = r.now.Mono
		r.due(l.since + r.patience())
	}
}

func (r *Replica) bestSource(n uint32) uint32 {
	if n == r.cfg.Self {
		return 0
	}
	if hop := r.reach.hop.get(n); hop != 0 && r.awaited(n) && r.awaited(hop) && !r.feeds.detours.has(n) {
		return hop
	}
	current, head := r.feeds.source.get(n), r.log.Head(n).Seq
	var best *peer
	score := func(p *peer) (s int) {
		for _, good := range []bool{p.floor <= r.Decided(), p.live(), r.awaited(p.number), p.number == current} {
			if s *= 2; good {
				s++
			}
		}
		return s
	}
	for _, p := range r.peers {
		if p.greeted && p.has.get(n) > head && (best == nil || score(p) > score(best)) {
			best = p
		}
	}
	if best == nil {
		return current
	}
	return best.number
}
