package replica

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// maxRoute bounds the members listed in an agent's route.
const maxRoute = 32

// openRound is the first undecided round. It knows an agent only once the log
// holds that agent's cut: without this a live majority can deadlock.
type openRound struct {
	*hvu.Round
	number uint64
	agents []*agent
	// wait is the meetings left before this voter acks none.
	wait *pb.Wait
}

// agent is a bid for the open round.
type agent struct {
	id    hvu.AgentID
	cut   lane.Cut
	wire  *pb.Positions
	time  int64
	route []uint32
}

func (r *Replica) openNext() {
	r.open = openRound{Round: hvu.NewRound(r.roster.Voters()), number: r.Decided() + 1}
	r.pacing.deferring, r.pacing.holding = timer{}, timer{}
	// Marks of a decided round are needless once its decision is on disk.
	if w := r.out.Write; w != nil {
		w.Ballots, w.Wait = nil, nil
	}
}

func (r *Replica) newAgent(cut lane.Cut, ceiling uint8) *agent {
	a := &agent{cut: cut, wire: cut.Encode(), time: r.now.Wall, route: []uint32{r.cfg.Self}}
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Clone(a.wire.Hashes), uint64(a.time)))
	a.id = hvu.NewAgentID(ceiling, r.cfg.Self, binary.BigEndian.Uint64(sum[:]))
	return a
}

func decodeAgent(rec *pb.Agent) (*agent, error) {
	cut, err := lane.DecodeCut(rec.GetCut())
	if err != nil {
		return nil, err
	}
	if rec.GetId() == 0 || len(rec.Route) > maxRoute {
		return nil, errors.New("agent is malformed")
	}
	return &agent{id: hvu.AgentID(rec.Id), cut: cut, wire: rec.Cut, time: rec.Time, route: slices.Clone(rec.Route)}, nil
}

func (a *agent) encode() *pb.Agent {
	return &pb.Agent{Id: uint64(a.id), Cut: a.wire, Time: a.time, Route: slices.Clone(a.route)}
}

// visit notes that the agent is known to have reached a member.
func (a *agent) visit(member uint32) {
	if len(a.route) < maxRoute && !slices.Contains(a.route, member) {
		a.route = append(a.route, member)
	}
}

func findAgent(agents []*agent, id hvu.AgentID) *agent {
	for _, a := range agents {
		if a.id == id {
			return a
		}
	}
	return nil
}

func decodeMark(m *pb.Mark) hvu.Mark {
	return hvu.Mark{Ack: m.GetAck(), Ballot: m.GetBallot(), Voter: m.GetVoter(), Agent: hvu.AgentID(m.GetAgent())}
}

func encodeMark(m hvu.Mark) *pb.Mark {
	return &pb.Mark{Ack: m.Ack, Ballot: m.Ballot, Voter: m.Voter, Agent: uint64(m.Agent)}
}

func (r *Replica) writeBallots() *pb.Ballots {
	w := r.write()
	if w.Ballots == nil {
		w.Ballots = &pb.Ballots{Round: r.open.number}
	}
	return w.Ballots
}

// addAgent enters an agent, whose cut the log holds, in the lock table.
func (r *Replica) addAgent(a *agent) {
	if r.open.Knows(a.id) {
		return
	}
	a.visit(r.cfg.Self)
	r.open.agents = append(r.open.agents, a)
	r.open.AddAgent(a.id)
	b := r.writeBallots()
	b.Agents = append(b.Agents, a.encode())
}

// addMark records a vote or ack, and reports whether it was news.
func (r *Replica) addMark(m hvu.Mark) bool {
	if !r.open.Add(m) {
		return false
	}
	if a := findAgent(r.open.agents, m.Agent); a != nil {
		a.visit(m.Voter)
	}
	b := r.writeBallots()
	b.Marks = append(b.Marks, encodeMark(m))
	return true
}

// ballots returns all that is known of the open round, or nil if nothing is.
func (r *Replica) ballots() *pb.Ballots {
	return r.ballotsBeyond(&roundNews{})
}

// roundNews is the agents and marks of one round that someone has.
type roundNews struct {
	round  uint64
	agents []hvu.AgentID
	marks  []hvu.Mark
}

// ballotsBeyond returns what told lacks of the open round, or nil, and adds it to told.
func (r *Replica) ballotsBeyond(told *roundNews) *pb.Ballots {
	if told.round != r.open.number {
		*told = roundNews{round: r.open.number}
	}
	var b pb.Ballots
	for _, a := range r.open.agents {
		if !slices.Contains(told.agents, a.id) {
			told.agents = append(told.agents, a.id)
			b.Agents = append(b.Agents, a.encode())
		}
	}
	for _, m := range r.open.Marks() {
		if !slices.Contains(told.marks, m) {
			told.marks = append(told.marks, m)
			b.Marks = append(b.Marks, encodeMark(m))
		}
	}
	if b.Agents == nil && b.Marks == nil {
		return nil
	}
	return &pb.Ballots{Round: r.open.number, Agents: b.Agents, Marks: b.Marks}
}
