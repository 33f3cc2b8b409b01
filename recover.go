package canvass

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/journal"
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
	round := state.Position().Round
	if err = driver.FinishInstall(r, paths.Database, round); err == nil && (round < r.Floor() || round > r.Decided()) {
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
