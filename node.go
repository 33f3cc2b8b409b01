package canvass

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/invite"
	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/roster"
)

// Node is one running Canvass. Its methods, and those of its clusters, are
// safe for concurrent use.
type Node struct {
	cfg  Config
	log  *slog.Logger
	key  ed25519.PrivateKey
	mesh *mesh.Mesh
	// finder keeps the links.
	finder *finder
	// held has the links that a join or a snapshot is using, as values.
	held sync.Map

	// entering is held while the list of clusters, and so the manifest, changes.
	entering sync.Mutex
	folder   *folder.Folder
	clusters atomic.Pointer[[]*Cluster]

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	closing func() error
}

// Open starts a node. ctx bounds only the start, which with Config.Join lasts
// until the node is admitted and has the data.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	invitation, err := checkConfig(&cfg)
	if err != nil {
		return nil, err
	}
	n := &Node{cfg: cfg, log: cfg.Logger}
	n.clusters.Store(new([]*Cluster))
	if n.folder, err = folder.Open(cfg.Dir); err != nil {
		return nil, err
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.closing = sync.OnceValue(n.shutDown)
	if err := n.start(ctx, invitation); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func checkConfig(cfg *Config) (*invite.Invitation, error) {
	cfg.Listen = cmp.Or(cfg.Listen, ":4002")
	cfg.HistoryBytes = cmp.Or(cfg.HistoryBytes, DefaultHistoryBytes)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	switch {
	case cfg.Dir == "":
		return nil, errorOf(ErrInvalid, "no data folder was named")
	case cfg.HistoryBytes < 0 || cfg.HistoryBytes > MaxHistoryBytes:
		return nil, errorOf(ErrInvalid, "the history size must be between 1 byte and %d MiB", MaxHistoryBytes>>20)
	case cfg.Rank != int(int16(cfg.Rank)):
		return nil, errorOf(ErrInvalid, "the rank must be between -32768 and 32767")
	case len(cfg.Advertise) > maxAddrs:
		return nil, errorOf(ErrLimit, "at most %d addresses can be advertised", maxAddrs)
	}
	if err := roster.CheckName(cfg.Name); cfg.Name != "" && err != nil {
		return nil, errorOf(ErrInvalid, "%w", err)
	}
	addrs := slices.Clone(cfg.Advertise)
	for _, addr := range cfg.Peers {
		addrs = append(addrs, addr)
	}
	for _, addr := range addrs {
		if host, port, err := net.SplitHostPort(addr); err != nil || host == "" || port == "" {
			return nil, errorOf(ErrInvalid, "%q is not an address of the form HOST:PORT", addr)
		}
	}
	if cfg.Join == "" {
		return nil, nil
	}
	return parseInvitation(cfg.Join)
}

func (n *Node) start(ctx context.Context, invitation *invite.Invitation) error {
	manifest := n.folder.Manifest
	n.key = ed25519.NewKeyFromSeed(manifest.Seed)
	n.finder = newFinder(n)
	for _, entry := range manifest.Clusters {
		c, err := n.openCluster(ctx, entry)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", entry.Name, err)
		}
		n.setClusters(append(n.Clusters(), c))
	}
	invitation, rekey, err := n.planJoin(invitation)
	if err != nil {
		return err
	}
	if err := n.chooseName(rekey); err != nil {
		return err
	}
	if rekey {
		if err := n.takeNextKey(); err != nil {
			return err
		}
	}

	n.mesh, err = mesh.Listen(mesh.Config{
		Key: n.key, Listen: n.cfg.Listen, Conn: n.cfg.Conn, ResetKey: [32]byte(manifest.ResetKey),
		Handler: links{n}, Logger: n.log,
	})
	if err != nil {
		return err
	}
	if err := n.finder.start(); err != nil {
		return err
	}
	n.mesh.Start()
	for _, c := range n.Clusters() {
		c.start()
	}
	switch {
	case invitation != nil:
		_, err = n.join(ctx, invitation)
	case manifest.Joining != "" && !manifest.Entered:
		err = fmt.Errorf("this folder was joining the cluster %s; start it with the invitation again, or use an empty folder", manifest.Joining)
	case !manifest.Entered:
		_, err = n.Create(ctx, "main")
	}
	return err
}

// chooseName settles n.cfg.Name. It is fixed for as long as the key is in use.
func (n *Node) chooseName(rekey bool) error {
	stored := n.folder.Manifest.Name
	if !rekey && len(n.Clusters()) > 0 && n.cfg.Name != "" && n.cfg.Name != stored {
		return errorOf(ErrInvalid, "data folder %s belongs to the node %q, not %q; leave the name out, or use another folder",
			n.cfg.Dir, stored, n.cfg.Name)
	}
	if n.cfg.Name = cmp.Or(n.cfg.Name, stored); n.cfg.Name != "" {
		return nil
	}
	// Several nodes may run on one host, and cloned devices share a host name.
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	suffix := strings.ToLower(rand.Text()[:4])
	if n.cfg.Name = host + "-" + suffix; host == "" || roster.CheckName(n.cfg.Name) != nil {
		n.cfg.Name = "node-" + suffix
	}
	return nil
}

// Close stops the node, and leaves no goroutine. All that was stored stays stored.
func (n *Node) Close() error { return n.closing() }

func (n *Node) shutDown() error {
	n.stop()
	n.entering.Lock()
	defer n.entering.Unlock()
	n.running.Wait()
	var errs []error
	for _, c := range n.Clusters() {
		errs = append(errs, c.close())
	}
	if n.mesh != nil {
		errs = append(errs, n.mesh.Close(), n.finder.close())
	}
	if m := n.folder.Manifest; !m.Entered && m.Joining == "" {
		return errors.Join(append(errs, n.folder.Discard())...)
	}
	return errors.Join(append(errs, n.folder.Close())...)
}

// Name is what other members call this node.
func (n *Node) Name() string { return n.cfg.Name }

// Addr is the UDP address that the node listens on.
func (n *Node) Addr() string { return n.mesh.Addr().String() }

// Traffic is the bytes sent to and received from other nodes.
func (n *Node) Traffic() (sent, received uint64) { return n.mesh.Traffic() }

func (n *Node) publicKey() []byte { return n.key.Public().(ed25519.PublicKey) }

// bound returns a context that also ends when the node closes.
func (n *Node) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return either(ctx, n.ctx)
}

// either returns a context that ends with ctx, or with life and the cause ErrClosed.
func either(ctx, life context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(life, func() { cancel(ErrClosed) })
	return ctx, func() { stop(); cancel(nil) }
}
