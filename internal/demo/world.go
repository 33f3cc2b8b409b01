package demo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/canvassdb/canvass"
)

// The devices, from the highest rank to the lowest.
const (
	office   = "office"
	gateA    = "gate-a"
	gateB    = "gate-b"
	hangar   = "hangar"
	handheld = "handheld"
)

func devices() []string { return []string{office, gateA, gateB, hangar, handheld} }

// patience bounds any one wait. It is far more than a loaded machine needs.
const patience = time.Minute

// link is two devices' names, in sorted order.
type link [2]string

func between(a, b string) link { return link{min(a, b), max(a, b)} }

// world is the five devices and the radio range between them.
type world struct {
	dir string

	mu sync.Mutex
	// nodes holds the devices that are on.
	nodes map[string]*canvass.Node
	// addrs lets a device come back on the port that the others know.
	addrs map[string]string
	// inRange is replaced and never changed, since link filters read it unlocked.
	inRange map[link]bool
}

func newWorld() (*world, error) {
	dir, err := os.MkdirTemp("", "canvass-demo-")
	if err != nil {
		return nil, fmt.Errorf("the demo needs a temporary folder: %w", err)
	}
	w := &world{dir: dir, nodes: map[string]*canvass.Node{}, addrs: map[string]string{}}
	w.group(devices())
	return w, nil
}

func (w *world) close() error {
	var err error
	for _, name := range devices() {
		err = errors.Join(err, w.switchOff(name))
	}
	return errors.Join(err, os.RemoveAll(w.dir))
}

// node returns a device's node, or nil while it is off.
func (w *world) node(name string) *canvass.Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.nodes[name]
}

// db returns a device's copy of the main cluster.
func (w *world) db(name string) (*canvass.Cluster, error) {
	node := w.node(name)
	if node == nil {
		return nil, fmt.Errorf("%s is switched off", name)
	}
	return node.Cluster("")
}

// status is a device's view of the main cluster, which is empty while it is off.
func (w *world) status(name string) canvass.Status {
	db, err := w.db(name)
	if err != nil {
		return canvass.Status{}
	}
	return db.Status()
}

func (w *world) switchOn(ctx context.Context, name, invitation string) error {
	if w.node(name) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	w.mu.Lock()
	addr, known := w.addrs[name]
	w.mu.Unlock()
	if !known {
		addr = "127.0.0.1:0"
	}
	node, err := canvass.Open(ctx, canvass.Config{
		Dir: filepath.Join(w.dir, name), Name: name, Listen: addr, Join: invitation, NoDiscovery: true,
		Rank: len(devices()) - slices.Index(devices(), name),
	})
	if err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodes[name], w.addrs[name] = node, node.Addr()
	w.filter()
	return nil
}

func (w *world) switchOff(name string) error {
	w.mu.Lock()
	node := w.nodes[name]
	delete(w.nodes, name)
	w.mu.Unlock()
	if node == nil {
		return nil
	}
	return node.Close()
}

// group puts the devices of each group in range of each other, and of nobody else.
func (w *world) group(groups ...[]string) {
	inRange := map[link]bool{}
	for _, group := range groups {
		for i, a := range group {
			for _, b := range group[:i] {
				inRange[between(a, b)] = true
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inRange = inRange
	w.filter()
}

func (w *world) setLink(l link, up bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inRange = maps.Clone(w.inRange)
	w.inRange[l] = up
	w.filter()
}

func (w *world) links() map[link]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.inRange
}

// filter tells every node whom it can reach. The caller holds mu.
func (w *world) filter() {
	inRange := w.inRange
	for name, node := range w.nodes {
		node.SetLinkFilter(func(peer string) bool { return inRange[between(name, peer)] })
	}
}

// await waits until ok holds of every one of the named devices.
func (w *world) await(ctx context.Context, what string, names []string, ok func(canvass.Status) bool) error {
	return until(ctx, what, func() bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !ok(w.status(name)) })
	})
}

func until(ctx context.Context, what string, ok func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("gave up after %v waiting for %s", patience, what))
	defer cancel()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for !ok() {
		select {
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return context.Cause(ctx)
		case <-tick.C:
		}
	}
	return nil
}

// reunite switches everything on, restores every link, and waits until nothing is undecided.
func (w *world) reunite(ctx context.Context) error {
	w.group(devices())
	for _, name := range devices() {
		if err := w.switchOn(ctx, name, ""); err != nil {
			return err
		}
	}
	return w.await(ctx, "all five to vote and catch up", devices(), func(s canvass.Status) bool {
		return s.VotersInReach == len(devices()) && s.Pending == 0 && s.Round == w.status(office).Round
	})
}

// isolate cuts every link, and waits until every device has noticed.
func (w *world) isolate(ctx context.Context) error {
	w.group()
	return w.await(ctx, "the links to close", devices(), func(s canvass.Status) bool { return s.VotersInReach <= 1 })
}
