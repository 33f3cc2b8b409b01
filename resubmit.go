package canvass

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// work is a transaction of a membership that has ended.
type work struct {
	*lane.Txn
	// outcome is what the old cluster made of it, if it got that far.
	outcome *pb.Outcome
}

// resubmit ends a membership that another is replacing, and returns the first
// batch of the new one's journal: its base, and the old one's work that the base
// may lack. Each names its original, so whichever comes second is skipped.
func (c *Cluster) resubmit(ctx context.Context, next folder.Cluster, base *pb.Base) (*pb.Batch, error) {
	cut, badCut := lane.DecodeCut(base.Cut)
	names, badRoster := roster.Decode(base.Roster)
	if err := errors.Join(badCut, badRoster); err != nil {
		return nil, err
	}
	var old *roster.Roster
	var rounds []*replica.Round
	var pending []*lane.Txn
	var head uint64
	// What is only in memory may be a write that was answered "not stored".
	err := c.driver.Settle(ctx, func(r *replica.Replica) error {
		r.Dismiss("this membership was replaced by a new one")
		old, rounds, pending, head = r.Roster(), r.Rounds(r.Floor()), r.Pending(), r.Log().Head(c.entry.Number).Seq
		return nil
	})
	if err != nil {
		return nil, public(err)
	}

	// After a recovery, the origins of the work that this node carried may be gone.
	recovered := !bytes.Equal(next.ID, c.entry.ID)
	var all []work
	if recovered {
		if all, err = c.undone(ctx, rounds, c.node.folder.Paths(next).Database); err != nil {
			return nil, err
		}
	}
	first, log := &pb.Batch{Base: base, ReachRound: base.Round}, lane.NewLog(cut, base.Stamp)
	for _, t := range pending {
		switch {
		case t.Lane == c.entry.Number, recovered && !old.Member(t.Lane).GetRemoved():
			all = append(all, work{Txn: t})
		case !recovered && log.Add(t) == nil:
			// It is carried on as it is: its origin may be gone, and this node's work may require it.
			first.Txns = append(first.Txns, t.Raw)
		}
	}
	moves := c.movesOf(all, c.firstLost(next, log, names), head)
	empty, err := skipMoved(log, next.Number, moves)
	if err != nil {
		return nil, err
	}
	first.Txns = append(first.Txns, empty...)
	all = c.permitted(all, old, names.Member(next.Number).GetRole())

	moved := map[lane.ID]lane.ID{}
	for _, w := range all {
		body, ok := w.resubmission()
		if !ok {
			continue
		}
		body.Requires = c.requirement(body.Requires, moved)
		raw, err := body.MarshalVT()
		if err != nil {
			return nil, err
		}
		again, err := log.Append(next.Number, time.Now().UnixMilli(), lane.Draft{Priority: w.Priority, Body: raw})
		if err != nil {
			return nil, err
		}
		moved[w.ID], first.Txns = again.ID, append(first.Txns, again.Raw)
	}
	first.Reach = log.PendingCut().Encode()
	c.log.Info("resubmitting the old membership's work", "transactions", len(moved))
	return first, c.saveMoves(next, moves, moved)
}

// permitted leaves out the work of others that would fare otherwise under this
// node's role than under its origin's, since the origin's own resubmission would
// only repeat that outcome.
func (c *Cluster) permitted(all []work, old *roster.Roster, role pb.Role) []work {
	blocked, left := false, 0
	all = slices.DeleteFunc(all, func(w work) bool {
		if w.Lane == c.entry.Number {
			return false
		}
		body, ok := w.resubmission()
		if !ok || !mayRun(old.Member(w.Lane).GetRole(), body) {
			return true
		}
		// What follows a change of schema may need it, and would be rejected without.
		if blocked = blocked || !mayRun(role, body); blocked {
			left++
		}
		return blocked
	})
	if left > 0 {
		c.log.Warn("this node's role does not let it resubmit some work of other members; they do so when they rejoin", "transactions", left)
	}
	return all
}

func mayRun(role pb.Role, body *pb.Body) bool {
	changesSchema := func(s *pb.Statement) bool { return guard.ChangesSchema(s.Sql) }
	return role == pb.Role_ADMIN || role == pb.Role_WRITER && !slices.ContainsFunc(body.Statements, changesSchema)
}

// undone returns what these rounds decided and a recovered cluster's database
// lacks. Places alone cannot tell: that cluster may have given a lane's number
// to another member, or have been recovered from an old copy of a folder.
func (c *Cluster) undone(ctx context.Context, rounds []*replica.Round, database string) (lacks []work, err error) {
	state, err := sqlstate.Open(database)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	if len(rounds) > 0 {
		// Otherwise an outcome could be reported after it was looked for. A database that is stuck reports none.
		if err := c.driver.AwaitRound(ctx, rounds[len(rounds)-1].Number); err != nil && ctx.Err() != nil {
			return nil, err
		}
	}
	// Lanes are chained, so from the newest record that both have, they have all the earlier ones.
	shared := map[uint32]bool{}
	for _, round := range slices.Backward(rounds) {
		for _, e := range slices.Backward(round.Entries) {
			if shared[e.Lane] || e.Refusal != "" {
				continue
			}
			switch record, err := state.Record(sqlstate.ID(e.ID)); {
			case errors.Is(err, sqlstate.ErrForgotten), err == nil && record.Hash == e.Hash:
				shared[e.Lane] = true
				continue
			case err != nil && !errors.Is(err, sqlstate.ErrNotFound):
				return nil, err
			}
			w := work{Txn: e.Txn}
			if record, err := c.record(e.ID); err == nil {
				w.outcome = record.Outcome
			}
			lacks = append(lacks, w)
		}
	}
	slices.Reverse(lacks)
	return lacks, nil
}

// resubmission returns the body with which to submit it again, if it is users' SQL.
func (w work) resubmission() (*pb.Body, bool) {
	body := &pb.Body{}
	// What was reported to have failed must not run after all: it may have been retried.
	if body.UnmarshalVT(w.Body) != nil || body.ImportOp != nil || w.outcome.GetState() == pb.Outcome_REJECTED {
		return nil, false
	}
	if w.outcome.GetState() == pb.Outcome_PARTIAL {
		results := w.outcome.Results
		body.Statements = slices.DeleteFunc(body.Statements, func(s *pb.Statement) (failed bool) {
			// An empty statement has no result.
			if s.Sql != "" && len(results) > 0 {
				failed, results = results[0].Error != "", results[1:]
			}
			return failed
		})
	}
	if w.outcome != nil {
		// It was in time and held its lock when it committed.
		body.Expires, body.Lock = 0, 0
	}
	if body.Original == nil {
		body.Original = &pb.Ref{Lane: w.Lane, Seq: w.Seq, Hash: w.Hash[:]}
	}
	body.Delivered = 0
	return body, len(body.Statements) > 0
}

// requirement names a required transaction for the new membership, in which its
// place may be another's. moved has the new IDs of those resubmitted so far.
func (c *Cluster) requirement(ref *pb.Ref, moved map[lane.ID]lane.ID) *pb.Ref {
	if ref == nil || len(ref.Hash) > 0 {
		return ref
	}
	id := lane.ID{Lane: ref.Lane, Seq: ref.Seq}
	if to, ok := moved[id]; ok {
		return &pb.Ref{Lane: to.Lane, Seq: to.Seq}
	}
	c.driver.Inspect(func(r *replica.Replica) {
		if t := r.Log().Get(id); t != nil {
			ref.Hash = t.Hash[:]
		}
	})
	return ref
}
