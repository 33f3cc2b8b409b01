package discovery

import "time"

const (
	// A node announces at most once in answerGap, however many ask.
	answerGap = time.Second
	repeats   = 3 // of a change, in case of loss

	firstQueryGap = time.Second
	lastQueryGap  = 30 * time.Second
	queryEasing   = 10 // the gap is the time spent seeking, divided by this
)

// schedule decides when to speak.
type schedule struct {
	announcements int // owed
	announced     time.Time
	queries       int // owed, whether seeking or not
	queried       time.Time
	seeking       time.Time // since when; zero if not
}

// changed is for a node that finds itself on a new network.
func (s *schedule) changed(now time.Time) {
	*s = schedule{announcements: repeats, queries: repeats, seeking: s.seeking}
	if !s.seeking.IsZero() {
		s.seeking = now
	}
}

func (s *schedule) seek(on bool, now time.Time) {
	if !on {
		s.seeking = time.Time{}
	} else if s.seeking.IsZero() {
		s.seeking = now
	}
}

func (s *schedule) hear(m message, now time.Time) {
	if m.asksUs {
		s.announcements = max(s.announcements, 1)
	}
	// Everyone hears the answers, so another's question serves as ours.
	if m.browsing && s.queries == 0 {
		s.queried = now
	}
}

// due says what to send now, and takes it as sent.
func (s *schedule) due(now time.Time) (announce, query bool) {
	announceIn, queryIn := s.waits(now)
	if announce = announceIn <= 0; announce {
		s.announcements, s.announced = s.announcements-1, now
	}
	if query = queryIn <= 0; query {
		s.queries, s.queried = max(s.queries-1, 0), now
	}
	return announce, query
}

// waits gives the time until each is due, or a long one if it is not wanted.
func (s *schedule) waits(now time.Time) (announce, query time.Duration) {
	announce, query = time.Hour, time.Hour
	if s.announcements > 0 {
		announce = s.announced.Add(answerGap).Sub(now)
	}
	if s.queries > 0 {
		query = s.queried.Add(firstQueryGap).Sub(now)
	} else if !s.seeking.IsZero() {
		gap := min(max(s.queried.Sub(s.seeking)/queryEasing, firstQueryGap), lastQueryGap)
		query = s.queried.Add(gap).Sub(now)
	}
	return announce, query
}
