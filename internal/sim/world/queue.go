package world

import "time"

// queue is a heap of events, by time and then by order of arrival. It does not
// use container/heap, which would allocate for each event.
type queue struct {
	events []event
	count  uint64
}

type event struct {
	at    time.Duration
	order uint64
	run   func()
}

func (e event) before(other event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (q *queue) push(at time.Duration, run func()) {
	q.count++
	q.events = append(q.events, event{at, q.count, run})
	h := q.events
	for i := len(h) - 1; i > 0 && h[i].before(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (q *queue) pop() event {
	h, last := q.events, len(q.events)-1
	first := h[0]
	h[0], h[last] = h[last], event{}
	q.events = h[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[i]) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return first
}
