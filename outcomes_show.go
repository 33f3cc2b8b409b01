package canvass

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

const emptyNote = "empty, for a linearizable read or a sync"

func showBody(id lane.ID, priority uint8, body *pb.Body, names *roster.Roster) *Txn {
	txn := &Txn{
		ID: formatID(id), State: Pending, Origin: names.Name(id.Lane), Priority: int(priority),
		Key: body.GetKey(), Statements: decodeStatements(body.GetStatements()),
	}
	if body.GetTime() != 0 {
		txn.Time = time.UnixMilli(body.Time)
	}
	switch lock, load := body.GetLockOp(), body.GetImportOp(); {
	case lock.GetKind() == pb.LockOp_ACQUIRE:
		txn.Note = "lock acquire " + strings.Join(lock.Items, ", ")
	case lock.GetKind() == pb.LockOp_CANCEL:
		txn.Note = fmt.Sprintf("lock request %d-%d withdrawn", lock.Request.GetLane(), lock.Request.GetSeq())
	case lock != nil:
		txn.Note = fmt.Sprintf("lock %s %d", strings.ToLower(lock.Kind.String()), lock.Token)
	case load != nil:
		txn.Note, txn.Statements = "import: "+strings.ToLower(load.Kind.String()), nil
	case body.GetOriginal() != nil:
		txn.Note = fmt.Sprintf("resubmits %d-%d", body.Original.Lane, body.Original.Seq)
	}
	return txn
}

func showPending(t *lane.Txn, names *roster.Roster) *Txn {
	var body pb.Body
	_ = body.UnmarshalVT(t.Body) // one that cannot be read is shown empty, and will be rejected
	txn := showBody(t.ID, t.Priority, &body, names)
	if txn.Time.IsZero() {
		txn.Time = stampTime(t.Stamp)
	}
	switch {
	case t.Roster != nil:
		txn.Note = names.Describe(t.Roster)
	case len(t.Body) == 0:
		txn.Note = emptyNote
	}
	return txn
}

// stampTime is the wall clock part of a stamp.
func stampTime(stamp uint64) time.Time { return time.UnixMilli(int64(stamp >> 16)) }

func (c *Cluster) showRecord(r *sqlstate.Record, names *roster.Roster) *Txn {
	txn := showBody(lane.ID(r.ID), r.Priority, r.Body, names)
	txn.decide(r.Outcome)
	txn.Round, txn.Cursor, txn.Note = r.Round, r.Index, cmp.Or(r.Note, txn.Note)
	if txn.Note == "" && txn.State == Committed && !r.Trimmed && r.Body.SizeVT() == 0 {
		txn.Note = emptyNote
	}
	if txn.Time.IsZero() {
		txn.Time = time.UnixMilli(r.Decision.GetAgent().GetTime())
	}
	if hoped := r.Body.GetTentative(); r.Lane == c.entry.Number && len(hoped) > 0 {
		txn.Changed = new(!bytes.Equal(hoped, sqlstate.Fingerprint(r.Outcome.Results)))
	}
	return txn
}

// agentName is an agent's ID as people see it. A voter has at most one in a round.
func agentName(id hvu.AgentID, names *roster.Roster) string {
	if id == hvu.None {
		return ""
	}
	return names.Name(id.Home())
}

func memberNames(numbers []uint32, names *roster.Roster) []string {
	list := make([]string, len(numbers))
	for i, n := range numbers {
		list[i] = names.Name(n)
	}
	return list
}

func showDecision(d *pb.Decision, names *roster.Roster) *Decision {
	if d.GetAgent() == nil {
		return nil
	}
	winner := hvu.AgentID(d.Agent.Id)
	shown := &Decision{
		Agent: agentName(winner, names), Home: names.Name(winner.Home()), Ballot: int(d.Ballot),
		WonBy: strings.ToLower(d.Win.String()), Route: memberNames(d.Agent.Route, names), Tally: map[string][]string{},
	}
	for _, vote := range d.Votes {
		agent := agentName(hvu.AgentID(vote.Agent), names)
		shown.Tally[agent] = append(shown.Tally[agent], names.Name(vote.Voter))
	}
	return shown
}
