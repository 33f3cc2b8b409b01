package canvass

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/invite"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/snapshot"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

const (
	// joinPatience is how long a join goes on with no answer or progress.
	joinPatience = 30 * time.Second
	// askPatience is how long one member has to commit an admission.
	askPatience = 8 * time.Second
)

// Join enters the cluster that an invitation is for, and returns once the node
// has its data. If the node is a member already, nothing changes. If it was
// removed, or the cluster was recovered without it, the new copy replaces the
// old and its undecided work is resubmitted. A cluster whose name is taken on
// this node gets a suffix.
func (n *Node) Join(ctx context.Context, invitation string) (*Cluster, error) {
	parsed, err := parseInvitation(invitation)
	if err != nil {
		return nil, err
	}
	return n.join(ctx, parsed)
}

// earlier returns the membership that an invitation is about, if this node has one.
func (n *Node) earlier(invitation *invite.Invitation) *Cluster {
	for _, c := range n.Clusters() {
		if invitation.Replaces(c.entry.ID) {
			return c
		}
	}
	return nil
}

// planJoin decides what Config.Join means for this folder: nothing, a join, or
// one under a new key.
func (n *Node) planJoin(invitation *invite.Invitation) (_ *invite.Invitation, rekey bool, err error) {
	if invitation == nil {
		return nil, false, nil
	}
	old := n.earlier(invitation)
	// A new key is needed once, for the first of a copied folder's clusters to be rejoined.
	rekey = old != nil && old.halt().GetCause() == pb.Halt_FORKED &&
		bytes.Equal(old.roster().Member(old.entry.Number).Key, n.publicKey())
	renamed := rekey && n.cfg.Name != "" && n.cfg.Name != n.folder.Manifest.Name
	// An invitation left in a service's command line must not undo a removal.
	if slices.Contains(n.folder.Manifest.Spent, invitation.ID()) && !renamed {
		return nil, false, nil
	}
	if _, err := n.Cluster(invitation.Name); old == nil && err == nil {
		return nil, false, errorOf(ErrInvalid, "data folder %s already holds another cluster named %s; "+
			"use an empty folder to join this one, or `canvass join` on the running node to be in both", n.cfg.Dir, invitation.Name)
	}
	return invitation, rekey, nil
}

// takeNextKey switches to the key that a copied folder rejoins under. The old
// one stays in the manifest until the rejoin is done.
func (n *Node) takeNextKey() error {
	if n.folder.Manifest.NextSeed == nil {
		if err := n.folder.Update(func(m *folder.Manifest) { m.NextSeed = folder.NewSeed() }); err != nil {
			return err
		}
	}
	n.key = ed25519.NewKeyFromSeed(n.folder.Manifest.NextSeed)
	return nil
}

func (n *Node) join(ctx context.Context, invitation *invite.Invitation) (*Cluster, error) {
	ctx, cancel := n.bound(ctx)
	defer cancel()
	n.entering.Lock()
	defer n.entering.Unlock()
	if n.ctx.Err() != nil {
		return nil, ErrClosed
	}
	old := n.earlier(invitation)
	entry := folder.Cluster{Name: invitation.Name, ID: invitation.Cluster, Former: invitation.Former}
	switch {
	case old == nil:
		if _, err := n.Cluster(entry.Name); err == nil {
			entry.Name = fmt.Sprintf("%.43s-%x", entry.Name, entry.ID[:2])
		}
		if err := n.roomForCluster(); err != nil {
			return nil, err
		}
	case old.halt() == nil && bytes.Equal(old.entry.ID, entry.ID) && !old.dismissedSoon(ctx):
		return old, nil
	case old.halt().GetCause() == pb.Halt_FORKED && bytes.Equal(old.roster().Member(old.entry.Number).Key, n.publicKey()):
		return nil, errorOf(ErrInvalid, "this node needs a new key: stop it, and start it with `canvass serve --join` and the invitation")
	default:
		entry.Name = old.Name()
	}

	// The key must be on disk before any roster has it.
	joining := n.folder.Manifest.Joining
	err := n.folder.Update(func(m *folder.Manifest) {
		if m.Joining = entry.Name; !m.Entered {
			m.Name = n.Name()
		}
	})
	if err != nil {
		return nil, err
	}
	attempt := joinAttempt{node: n, invitation: invitation, entry: entry}
	got, err := attempt.run(ctx)
	if err != nil {
		if !attempt.mayBeAdmitted {
			_ = n.folder.Update(func(m *folder.Manifest) { m.Joining = joining })
		}
		return nil, fmt.Errorf("joining %s: %w", invitation.Name, err)
	}
	c, err := n.settleIn(ctx, attempt.entry, got, old, invitation)
	if err == nil {
		c.awaitCompany(ctx)
	}
	return c, err
}

// awaitCompany gives a new member a moment to reach the majority that has just
// admitted it, so that its first write is not taken for one made while cut off.
func (c *Cluster) awaitCompany(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for {
		flushed := c.driver.Signals.Flushed.Next()
		if c.driver.Admits(0, true) == nil || c.await(ctx, flushed) != nil {
			return
		}
	}
}

// dismissedSoon gives a member that is being invited again a moment to hear
// that it was removed while it was away.
func (c *Cluster) dismissedSoon(ctx context.Context) bool {
	for range 100 {
		if c.halt() != nil {
			return true
		}
		if c.driver.Admits(0, true) == nil && len(c.sessions.all()) > 0 || !sleep(ctx, rest) {
			break
		}
	}
	return c.halt() != nil
}

// settleIn makes a snapshot the start of a membership.
func (n *Node) settleIn(ctx context.Context, entry folder.Cluster, got snapshot.Fetched, old *Cluster, invitation *invite.Invitation) (*Cluster, error) {
	paths := n.folder.Paths(entry)
	if _, err := sqlstate.InstallFile(got.Path, paths.Database); err != nil {
		return nil, err
	}
	first := &pb.Batch{Base: got.Base}
	if old != nil {
		var err error
		if first, err = old.resubmit(ctx, entry, got.Base); err != nil {
			return nil, err
		}
	}
	if err := createJournal(paths.Journal, first); err != nil {
		return nil, err
	}
	return n.enter(ctx, entry, old, func(m *folder.Manifest) {
		m.Name, m.Seed, m.NextSeed = n.Name(), n.key.Seed(), nil
		m.Spent = append(m.Spent, invitation.ID())
	})
}
