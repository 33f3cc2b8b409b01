package canvass

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/journal"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// maxFormer bounds the earlier IDs that a recovered cluster's invitations name.
const maxFormer = 4

// Recovery is what Recover did.
type Recovery struct {
	Cluster string `json:"cluster"`
	// Round is the one that the recovery decided.
	Round uint64 `json:"round"`
	// Removed names the members that must be invited again.
	Removed []string `json:"removed"`
	// Resubmitted counts the pending transactions that the round decides.
	Resubmitted int `json:"resubmitted"`
}

// Recover is for when a majority of voters is lost for good. It makes a stopped
// survivor the only member of a new cluster, with the same name and data, that
// the old members cannot mix into. The pending work that it holds is decided in
// that cluster's first round, under the same IDs. An empty cluster name means
// the one that the node entered first.
func Recover(ctx context.Context, dir, cluster string) (done Recovery, err error) {
	if !folder.Exists(dir) {
		return done, errorOf(ErrNotFound, "%s is not a Canvass data folder", dir)
	}
	f, err := folder.Open(dir)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	i := slices.IndexFunc(f.Manifest.Clusters, func(c folder.Cluster) bool { return cluster == "" || c.Name == cluster })
	if i < 0 {
		return done, errorOf(ErrNotFound, "%s holds no cluster named %q", dir, cluster)
	}
	old := f.Manifest.Clusters[i]
	r, err := loadSurvivor(f.Paths(old), old.Number)
	if err != nil {
		return done, err
	}
	done = Recovery{Cluster: old.Name, Round: r.Decided() + 1, Removed: []string{}}
	done.Resubmitted, _ = r.Log().Pending()
	for _, m := range r.Roster().Members() {
		if m.Number != old.Number {
			done.Removed = append(done.Removed, m.Name)
		}
	}
	first, err := r.Recover()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return done, err
	}

	next := old
	next.ID, next.Chain = newClusterID(), nil
	next.Former = append(slices.Clone(old.Former[max(0, len(old.Former)-maxFormer+1):]), old.ID)
	if err := createJournal(f.Paths(next).Journal, first); err != nil {
		return done, err
	}
	if err := f.Update(func(m *folder.Manifest) { m.Clusters[i] = next }); err != nil {
		return done, err
	}
	return done, errors.Join(os.RemoveAll(f.Paths(old).Journal), os.RemoveAll(f.Paths(old).Snapshots))
}

// loadSurvivor restores a stopped member, if its database and journal fit together.
func loadSurvivor(paths folder.Paths, self uint32) (*replica.Replica, error) {
	j, batches, err := journal.Open(paths.Journal)
	if err != nil {
		return nil, err
	}
	r, err := restoreAtRest(self, batches)
	if err = errors.Join(err, j.Close()); err != nil {
		return nil, err
	}
	state, err := sqlstate.Open(paths.Database)
	if err != nil {
		return nil, err
	}
	if round := state.Position().Round; round < r.Floor() || round > r.Decided() {
		err = fmt.Errorf("this node was in the middle of copying a snapshot (database at round %d, journal at %d to %d); recover from another survivor",
			round, r.Floor(), r.Decided())
	}
	return r, errors.Join(err, state.Close())
}

// restoreAtRest restores a replica that will never meet another.
func restoreAtRest(self uint32, batches []*pb.Batch) (*replica.Replica, error) {
	cfg := replica.Config{Self: self, Rand: rand.New(rand.NewPCG(0, 0))}
	return replica.Restore(cfg, replica.Time{Wall: time.Now().UnixMilli()}, batches)
}

// resubmit ends a membership that another is replacing, and returns the first
// batch of the new one's journal: its base, and the old one's work that the base
// may lack. Each names its original, so whichever comes second is skipped.
func (c *Cluster) resubmit(next folder.Cluster, base *pb.Base) (*pb.Batch, error) {
	cut, err := lane.DecodeCut(base.Cut)
	if err != nil {
		return nil, err
	}
	kept := lane.NewLog(cut, 0)
	// After a recovery, the origins of the work that this node carried may be gone.
	recovered := !bytes.Equal(next.ID, c.entry.ID)
	var work []*lane.Txn
	c.driver.Update(func(r *replica.Replica) {
		r.Dismiss("this membership was replaced by a new one")
		for _, round := range r.Rounds(r.Floor()) {
			for _, e := range round.Entries {
				if recovered && e.Refusal == "" && e.Seq > kept.Head(e.Lane).Seq {
					work = append(work, e.Txn)
				}
			}
		}
		for _, t := range r.Pending() {
			if t.Lane == r.Self() || recovered && !r.Roster().Member(t.Lane).GetRemoved() {
				work = append(work, t)
			}
		}
	})

	first := &pb.Batch{Base: base, Reach: &pb.Positions{Lanes: []uint32{next.Number}, Seqs: []uint64{0}}, ReachRound: base.Round}
	log := lane.NewLog(cut, base.Stamp)
	moved := map[lane.ID]lane.ID{}
	for _, t := range work {
		body, ok := resubmission(t, moved)
		if !ok {
			continue
		}
		raw, err := body.MarshalVT()
		if err != nil {
			return nil, err
		}
		again, err := log.Append(next.Number, time.Now().UnixMilli(), lane.Draft{Priority: t.Priority, Body: raw})
		if err != nil {
			return nil, err
		}
		moved[t.ID] = again.ID
		first.Txns, first.Reach.Seqs[0] = append(first.Txns, again.Raw), again.Seq
	}
	c.log.Info("resubmitting the old membership's work", "transactions", len(first.Txns))
	return first, nil
}

// resubmission returns the body with which to submit a transaction again, if it
// is users' SQL. moved has the new IDs of those resubmitted before it.
func resubmission(t *lane.Txn, moved map[lane.ID]lane.ID) (*pb.Body, bool) {
	body := &pb.Body{}
	if body.UnmarshalVT(t.Body) != nil || len(body.Statements) == 0 || body.ImportOp != nil {
		return nil, false
	}
	if body.Original == nil {
		body.Original = &pb.Ref{Lane: t.Lane, Seq: t.Seq, Hash: t.Hash[:]}
	}
	if id, ok := moved[lane.ID{Lane: body.Requires.GetLane(), Seq: body.Requires.GetSeq()}]; ok {
		body.Requires = &pb.Ref{Lane: id.Lane, Seq: id.Seq}
	}
	body.Delivered = 0
	return body, true
}
