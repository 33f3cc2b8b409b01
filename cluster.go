package canvass

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/snapshot"
	"github.com/canvassdb/canvass/internal/sqlstate"
	"github.com/canvassdb/canvass/internal/tentative"
)

// Cluster is one shared database, as one member has it.
type Cluster struct {
	node  *Node
	log   *slog.Logger
	entry folder.Cluster
	paths folder.Paths
	claim *pb.Claim
	role  pb.Role
	moves folder.Moves

	driver    *driver.Driver
	state     *sqlstate.Store
	view      *tentative.View
	shelf     *snapshot.Shelf
	sessions  sessions
	listeners chan struct{}

	// ctx ends when the cluster closes.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	close   func() error
}

func (n *Node) openCluster(ctx context.Context, entry folder.Cluster) (*Cluster, error) {
	c := &Cluster{
		node: n, log: n.log.With("cluster", entry.Name), entry: entry, paths: n.folder.Paths(entry),
		claim: &pb.Claim{Cluster: entry.ID, Number: entry.Number}, listeners: make(chan struct{}, MaxListeners),
	}
	for _, raw := range entry.Chain {
		admission := &pb.Admission{}
		if err := admission.UnmarshalVT(raw); err != nil {
			return nil, fmt.Errorf("the manifest's admissions are damaged: %w", err)
		}
		c.claim.Chain = append(c.claim.Chain, admission)
	}
	if err := c.paths.Prepare(); err != nil {
		return nil, err
	}
	var err error
	if c.moves, err = c.paths.LoadMoves(); err != nil {
		return nil, err
	}
	c.driver, err = driver.Open(ctx, driver.Config{
		Self: entry.Number, Journal: c.paths.Journal, Database: c.paths.Database, HistoryBytes: n.cfg.HistoryBytes,
		MaxPendingTxns: MaxPendingTxns, MaxPendingBytes: MaxPendingBytes, Logger: c.log, Changed: n.finder.wake,
	})
	if errors.Is(err, sqlstate.ErrDamaged) {
		return nil, fmt.Errorf("%w. Move %s away and start again, to copy the database from another member", err, c.paths.Database)
	} else if err != nil {
		return nil, err
	}
	c.state, c.view = c.driver.State(), tentative.New(c.driver)
	c.role = c.roster().Member(entry.Number).Role
	c.shelf = snapshot.NewShelf(c.paths.Snapshots, c.driver)
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.close = sync.OnceValue(func() error {
		c.stop()
		c.sessions.closeAll()
		c.running.Wait()
		c.view.Close()
		return c.driver.Close()
	})
	return c, nil
}

// start puts an open cluster to work, once the node has its key and its socket.
func (c *Cluster) start() {
	me, addrs := c.roster().Member(c.entry.Number), c.node.addrs()
	if !bytes.Equal(me.Key, c.node.publicKey()) {
		c.driver.Update(func(r *replica.Replica) { r.Disown("this node has taken a new key, because its folder was a copy") })
	}
	if rank := int32(c.node.cfg.Rank); me.Rank != rank {
		change := &pb.RosterChange{Kind: pb.RosterChange_RANK, Member: &pb.Member{Rank: rank}}
		// One that has stopped has no use for a rank.
		_, _ = c.driver.Submit(lane.Draft{Roster: change}, false)
	}
	c.driver.Update(func(r *replica.Replica) { r.SetAddrs(addrs) })
	c.running.Go(c.repair)
	c.running.Go(c.expireLocks)
	c.sessions.open()
	c.review(c.node.mesh.Links())
	c.node.finder.wake()
}

// Name is the cluster's name on this node.
func (c *Cluster) Name() string { return c.entry.Name }

// Ready is nil if the node takes reads and queued writes, cut off or not.
func (c *Cluster) Ready() error { return public(c.driver.Writable()) }

func (c *Cluster) roster() (now *roster.Roster) {
	c.driver.Inspect(func(r *replica.Replica) { now = r.Roster() })
	return now
}

func (c *Cluster) halt() (halt *pb.Halt) {
	c.driver.Inspect(func(r *replica.Replica) { halt = r.Halted() })
	return halt
}

// await waits for a signal, and says why not if it gives up.
func (c *Cluster) await(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.ctx.Done():
		return ErrClosed
	}
}

// public turns the errors of the packages below into this one's.
func public(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[driver.NoMajority](err); ok {
		return &NoMajorityError{InReach: e.InReach, Voters: e.Voters}
	}
	_, fault := errors.AsType[driver.Fault](err)
	switch {
	case errors.Is(err, driver.ErrClosed):
		return ErrClosed
	case errors.Is(err, driver.ErrBacklog):
		return &kindError{ErrLimit, err}
	case fault:
		return &kindError{ErrUnavailable, err}
	}
	return err
}

// failed is public for an error from the database, which is ctx's or a local fault.
func (c *Cluster) failed(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case c.ctx.Err() != nil:
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, sqlstate.ErrDamaged):
		c.driver.Damaged(err)
	}
	if known := public(err); known != err { //nolint:errorlint // the question is whether it was translated
		return known
	}
	return &kindError{ErrUnavailable, err}
}
