package election

import (
	"container/heap"
	"time"

	"github.com/canvassdb/canvass/internal/bully"
)

// network carries messages between elections on a simulated clock.
type network struct {
	now   time.Duration
	nodes map[uint32]*node // the live ones
	// route is told of each message, and gives the delay of each copy that arrives.
	route    func(from uint32, s bully.Send) []time.Duration
	queue    events
	serial   int
	inFlight int
}

type node struct {
	*bully.Election
	alarm time.Duration // the deadline that was last queued
}

// event is the arrival of a message or, with no sender, a deadline.
type event struct {
	at       time.Duration
	serial   int
	from, to uint32
	message  bully.Message
}

// flush queues what a node has to send, and its deadline.
func (n *network) flush(id uint32) {
	node := n.nodes[id]
	for _, s := range node.Drain() {
		for _, delay := range n.route(id, s) {
			n.inFlight++
			n.push(event{at: n.now + delay, from: id, to: s.To, message: s.Message})
		}
	}
	if at, armed := node.Deadline(); armed && at != node.alarm {
		node.alarm = at
		n.push(event{at: at, to: id})
	}
}

func (n *network) push(e event) {
	n.serial++
	e.serial = n.serial
	heap.Push(&n.queue, e)
}

// step plays the next event, of which there must be one.
func (n *network) step() {
	e := heap.Pop(&n.queue).(event)
	n.now = e.at
	if e.from != 0 {
		n.inFlight--
	}
	node, alive := n.nodes[e.to]
	if !alive {
		return
	}
	if e.from != 0 {
		node.Receive(n.now, e.from, e.message)
	} else {
		node.Tick(n.now)
	}
	n.flush(e.to)
}

type events []event

func (q events) Len() int      { return len(q) }
func (q events) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *events) Push(e any)   { *q = append(*q, e.(event)) }

func (q events) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].serial < q[j].serial
}

func (q *events) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
