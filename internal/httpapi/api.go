// Package httpapi serves a node over HTTP: rqlite's data routes, and Canvass's
// own for transactions, streams, locks, members and files.
//
// A request passes the gate (origin.go, auth.go), is matched against the table
// in routes.go, and is handled with a pooled *request. One rule shapes every
// handler that writes: once a transaction is stored the status is 200, because
// stock clients resend on any other.
package httpapi

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// Options configures the handler. The zero value serves loopback without credentials.
type Options struct {
	// QueueWrites treats every write without ?queue as ?queue&wait.
	QueueWrites bool
	// Auth, if set, is the credentials that requests must show.
	Auth *Auth
	// AllowOrigins lists the web origins, such as https://app.example, whose pages
	// may call the node. Their host names are accepted in Host too. "*" allows all.
	AllowOrigins []string
	// Hosts lists further names, with or without a port, to accept in Host.
	Hosts []string
	// Version is shown in /status.
	Version string
	// Logger gets unexpected failures. Nil discards them.
	Logger *slog.Logger
	// Console is mounted at /console/ and Extra at /demo/. Both see the full path.
	Console, Extra http.Handler
}

type api struct {
	Options
	node    *canvass.Node
	origins *origins
	routes  []route
	metrics http.Handler
	started time.Time
	// version is the value of a header in every answer, shared and never changed.
	version []string
	pool    sync.Pool
	// buffered counts the bytes of large bodies that are held in memory.
	buffered atomic.Int64
}

// New returns the handler of node's HTTP API.
func New(node *canvass.Node, o Options) (http.Handler, error) {
	origins, err := newOrigins(o.AllowOrigins, o.Hosts)
	if err != nil {
		return nil, err
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	a := &api{Options: o, node: node, origins: origins, routes: routes(), metrics: newMetrics(node), started: time.Now()}
	a.version = []string{"canvass " + o.Version}
	a.pool.New = func() any { return &request{api: a} }
	return a, nil
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rq := a.pool.Get().(*request)
	rq.w, rq.r, rq.q = w, r, params{raw: r.URL.RawQuery}
	defer rq.recycle()
	w.Header()["X-Rqlite-Version"] = a.version
	if err := rq.serve(); err != nil {
		rq.fail(err)
	}
}

func (rq *request) serve() error {
	if done, err := rq.admit(); done || err != nil {
		return err
	}
	path := rq.r.URL.EscapedPath()
	if page, needs := rq.page(path); page != nil {
		if err := rq.require(needs); err != nil {
			return err
		}
		page.ServeHTTP(rq.w, rq.r)
		return nil
	}
	cluster, path := splitCluster(path)
	rt, arg, allowed := match(rq.routes, rq.r.Method, path)
	if rt == nil {
		return rq.noRoute(path, allowed)
	}
	if err := rq.require(rt.needs); err != nil {
		return err
	}
	rq.arg = arg
	if !rt.nodeWide || cluster != "" {
		var err error
		if rq.c, err = rq.node.Cluster(cluster); err != nil {
			return rq.noCluster(rt, cluster, err)
		}
	}
	return rt.handle(rq)
}

// page returns the handler of a path that is for browsers, if it is one.
func (a *api) page(path string) (http.Handler, rights) {
	switch {
	case a.Console != nil && (path == "/" || path == "/console"):
		return http.RedirectHandler("/console/", http.StatusFound), 0
	case a.Console != nil && strings.HasPrefix(path, "/console/"):
		return a.Console, 0 // Its files hold no data, and a browser needs them in order to sign in.
	case a.Extra != nil && strings.HasPrefix(path, "/demo/"):
		return a.Extra, mayAdmin
	default:
		return nil, 0
	}
}

func (rq *request) noRoute(path string, allowed []string) error {
	if len(allowed) == 0 {
		return wire.Errorf(canvass.ErrNotFound, "no such route; /openapi.json lists them")
	}
	rt, _, _ := match(rq.routes, allowed[0], path)
	if err := rq.require(rt.needs); err != nil {
		return err
	}
	methods := strings.Join(allowed, ", ")
	rq.w.Header().Set("Allow", methods)
	rq.sendJSON(http.StatusMethodNotAllowed, wire.Error{Kind: "invalid", Message: "this route takes " + methods})
	return nil
}

func (rq *request) noCluster(rt *route, name string, err error) error {
	if rt.path == "/readyz" && name == "" {
		return wire.Errorf(canvass.ErrUnavailable, "this node is not a member of any cluster")
	}
	if !rq.rights.has(mayStatus) {
		return rq.require(mayStatus)
	}
	return err
}
