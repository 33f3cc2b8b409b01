package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/httpapi"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func (a *app) serveCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Runs a node until Ctrl-C or SIGTERM. An empty folder with no --join founds the cluster
"main". Repeating the same command is safe: a member ignores its --join.

Each flag also comes from the environment: --dir from CANVASS_DIR, --no-discovery from
CANVASS_NO_DISCOVERY=true, and so on. Separate the items of a list with commas.`,
		Example: `  canvass serve --name till-1
  canvass serve --name till-2 --join INVITATION
  canvass serve --http 0.0.0.0:4001 --auth auth.json --tls-cert node.crt --tls-key node.key`,
		Args:              arguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			relaxTimers()
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.serve(ctx, &o)
		},
	}
	o.flags(cmd)
	return cmd
}

func (a *app) serve(ctx context.Context, o *serveOptions) error {
	// All that can be refused is refused before the folder is touched.
	if err := o.complete(a.err, a.version); err != nil {
		return err
	}
	server, err := httpapi.Listen(o.http, o.listen)
	if err != nil {
		return err
	}
	door := &door{opened: make(chan struct{})}
	served := make(chan error, 1)
	go func() { served <- server.Serve(door) }()
	shutdown := func() error { return server.Shutdown(context.WithoutCancel(ctx)) }

	node, err := a.open(ctx, o)
	if err != nil {
		return errors.Join(endedByUser(ctx, err), shutdown())
	}
	handler, err := httpapi.New(node, o.api)
	if err == nil {
		door.open(handler)
		a.greet(node, server.URL(), o)
		select {
		case <-ctx.Done():
			o.node.Logger.Info("stopping")
		case err = <-served:
		}
	}
	// Stored writes get their answers before the node goes.
	return errors.Join(err, shutdown(), node.Close())
}

// open opens the node, and says what it is waiting for if a join takes long.
func (a *app) open(ctx context.Context, o *serveOptions) (*canvass.Node, error) {
	if o.node.Join == "" {
		return canvass.Open(ctx, o.node)
	}
	defer every(10*time.Second, func(waited time.Duration) {
		o.node.Logger.Warn("still joining: waiting for a member to admit this node and send the data", "waited", waited)
	})()
	ctx, cancel := within(ctx, o.joinTimeout)
	defer cancel()
	node, err := canvass.Open(ctx, o.node)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("gave up joining after %v (--join-timeout): %w", o.joinTimeout, err)
	}
	return node, err
}

// greet prints the node's real addresses and the next steps, in one write.
func (a *app) greet(node *canvass.Node, url string, o *serveOptions) {
	var clusters []string
	for _, c := range node.Clusters() {
		clusters = append(clusters, fmt.Sprintf("%s (%s)", c.Name(), text.Count(len(c.Status().Members), "member")))
	}
	dir, err := filepath.Abs(o.node.Dir)
	if err != nil {
		dir = o.node.Dir
	}
	facts := text.Table{Margin: "  "}
	facts.Add("Cluster", strings.Join(clusters, ", "))
	facts.Add("Data", dir)
	facts.Add("Links", node.Addr()+" (UDP)")
	facts.Add("HTTP", url)
	facts.Add("Console", url+"/console/")
	here := remote{url: url}
	steps := text.Table{Margin: "  "}
	steps.Add(here.command("sql"), "read and write")
	steps.Add(here.command("invite"), "add a device")
	steps.Add(here.command("status"), "see who is in reach")

	var b strings.Builder
	fmt.Fprintf(&b, "Canvass is running as %s. Ctrl-C stops it.\n\n", text.Line(node.Name()))
	_ = facts.Write(&b)
	b.WriteString("\nNext, in another terminal:\n\n")
	_ = steps.Write(&b)
	fmt.Fprintln(a.out, b.String())
}

// door answers HTTP while the node is opening, which a join can make long.
type door struct {
	handler atomic.Pointer[http.Handler]
	opened  chan struct{}
}

// startGrace is how long an early request is held, so that an ordinary start refuses none.
const startGrace = 2 * time.Second

func (d *door) open(h http.Handler) {
	d.handler.Store(&h)
	close(d.opened)
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if d.handler.Load() == nil {
		select {
		case <-d.opened:
		case <-time.After(startGrace):
			status, body := wire.ErrorOf(wire.Errorf(canvass.ErrUnavailable, "this node is still starting or joining; try again shortly"))
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
			return
		}
	}
	(*d.handler.Load()).ServeHTTP(w, r)
}
