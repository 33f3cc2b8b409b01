package canvass

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"slices"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/journal"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
	"github.com/canvassdb/canvass/internal/sqlstate"
)

// Clusters lists the node's clusters in the order entered.
func (n *Node) Clusters() []*Cluster { return slices.Clone(*n.clusters.Load()) }

func (n *Node) setClusters(list []*Cluster) {
	n.clusters.Store(&list)
	n.finder.wake()
}

// Cluster returns a cluster by name; "" is the one that the node entered first.
// A rejoin replaces the *Cluster, and closes the old one.
func (n *Node) Cluster(name string) (*Cluster, error) {
	list := *n.clusters.Load()
	for _, c := range list {
		if name == "" || c.Name() == name {
			return c, nil
		}
	}
	if len(list) == 0 {
		return nil, errorOf(ErrNotFound, "this node is in no cluster; create or join one")
	}
	names := make([]string, len(list))
	for i, c := range list {
		names[i] = c.Name()
	}
	return nil, errorOf(ErrNotFound, "this node is in no cluster named %q, only in %s", name, joinNames(names, "and"))
}

func (n *Node) clusterByID(id []byte) *Cluster {
	for _, c := range *n.clusters.Load() {
		if bytes.Equal(c.entry.ID, id) {
			return c
		}
	}
	return nil
}

func newClusterID() []byte {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // never fails
	return id
}

// checkClusterName keeps names fit for a URL path and a command line.
func checkClusterName(name string) error {
	if ok, _ := regexp.MatchString(`^[A-Za-z0-9][A-Za-z0-9._-]{0,47}$`, name); !ok {
		return errorOf(ErrInvalid, "%q is no name for a cluster: use up to 48 letters, digits, '.', '_' and '-', starting with a letter or digit", name)
	}
	return nil
}

// roomForCluster says why the node cannot enter one more cluster, if so.
func (n *Node) roomForCluster() error {
	switch {
	case n.ctx.Err() != nil:
		return ErrClosed
	case len(n.Clusters()) >= MaxClusters:
		return errorOf(ErrLimit, "a node is in at most %d clusters", MaxClusters)
	}
	return nil
}

// Create founds a cluster, with this node as its one member.
func (n *Node) Create(ctx context.Context, name string) (*Cluster, error) {
	n.entering.Lock()
	defer n.entering.Unlock()
	if err := errors.Join(checkClusterName(name), n.roomForCluster()); err != nil {
		return nil, err
	}
	if _, err := n.Cluster(name); err == nil {
		return nil, errorOf(ErrInvalid, "this node is in a cluster named %q already", name)
	}
	// The manifest comes first, or a crash would leave a folder that looks foreign.
	if err := n.folder.Update(func(m *folder.Manifest) { m.Name = n.Name() }); err != nil {
		return nil, err
	}
	id := newClusterID()
	entry := folder.Cluster{Name: name, ID: id, Number: 1, Dir: folder.DirName(id, 1)}
	founder := &pb.Member{Key: n.publicKey(), Name: n.Name(), Rank: int32(n.cfg.Rank), Addrs: n.addrs()}
	paths := n.folder.Paths(entry)
	if err := paths.Prepare(); err != nil {
		return nil, err
	}
	if err := createJournal(paths.Journal, replica.Genesis(roster.Found(founder, sqlstate.Engine))); err != nil {
		return nil, err
	}
	return n.enter(ctx, entry, nil, func(*folder.Manifest) {})
}

// createJournal starts a journal, in place of any that a broken attempt left.
func createJournal(dir string, first *pb.Batch) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	j, err := journal.Create(dir, first)
	if err != nil {
		return err
	}
	return j.Close()
}

// enter takes up a membership whose files are ready, in place of old if there is one.
func (n *Node) enter(ctx context.Context, entry folder.Cluster, old *Cluster, also func(*folder.Manifest)) (*Cluster, error) {
	c, err := n.openCluster(ctx, entry)
	if err != nil {
		return nil, err
	}
	list := n.Clusters()
	i := slices.Index(list, old)
	if i < 0 {
		i, list = len(list), append(list, nil)
	}
	list[i] = c
	err = n.folder.Update(func(m *folder.Manifest) {
		m.Clusters, m.Entered, m.Joining = entriesOf(list), true, ""
		also(m)
	})
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	n.setClusters(list)
	if old != nil {
		n.retire(old)
	}
	c.start()
	return c, nil
}

func entriesOf(list []*Cluster) []folder.Cluster {
	entries := make([]folder.Cluster, len(list))
	for i, c := range list {
		entries[i] = c.entry
	}
	return entries
}

func (n *Node) retire(c *Cluster) {
	if err := errors.Join(c.close(), n.folder.Retire(c.entry)); err != nil {
		c.log.Warn("cannot set the old copy aside", "error", err)
	}
}
