package httpapi

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

//go:embed openapi.json
var openAPI string

type object = map[string]any

// status names this node as rqlite's leader, at the address that the client
// used. Any member takes writes, and a client that discovers the cluster then
// stays with the address that it is known to reach.
func (rq *request) status() error {
	s := rq.c.Status()
	auth := "disabled"
	if rq.Auth != nil {
		auth = "enabled"
	}
	all := object{
		"canvass": s,
		"store": object{
			"node_id":  s.Name,
			"addr":     rq.node.Addr(),
			"ready":    rq.c.Ready() == nil,
			"leader":   object{"node_id": s.Name, "addr": rq.node.Addr()},
			"metadata": object{s.Name: object{"api_addr": rq.r.Host}},
		},
		"build":   object{"version": rq.Version, "product": "canvass"},
		"http":    object{"auth": auth, "queue_writes": rq.QueueWrites},
		"node":    object{"start_time": rq.started, "current_time": time.Now(), "uptime": time.Since(rq.started).Round(time.Millisecond).String()},
		"os":      object{"pid": os.Getpid()},
		"runtime": object{"GOOS": runtime.GOOS, "GOARCH": runtime.GOARCH, "version": runtime.Version(), "num_goroutine": runtime.NumGoroutine()},
	}
	if key := rq.q.text("key"); key != "" {
		return rq.reply(subtree(all, key))
	}
	return rq.reply(all, nil)
}

// subtree follows a path such as "a.b" through v's JSON. What is missing is {}.
func subtree(v any, path string) (json.RawMessage, error) {
	data, err := json.Marshal(v)
	for key := range strings.SplitSeq(path, ".") {
		var fields map[string]json.RawMessage
		if json.Unmarshal(data, &fields) != nil || fields[key] == nil {
			return json.RawMessage("{}"), err
		}
		data = fields[key]
	}
	return data, err
}

// rqliteNode is a member as rqlite's /nodes gives it. Members do not learn each
// other's HTTP addresses, so only this node has one.
type rqliteNode struct {
	ID        string `json:"id"`
	APIAddr   string `json:"api_addr,omitempty"`
	Addr      string `json:"addr,omitempty"`
	Version   string `json:"version"`
	Voter     bool   `json:"voter"`
	Reachable bool   `json:"reachable"`
	Leader    bool   `json:"leader"`
}

func (rq *request) nodes() error {
	var nodes []rqliteNode
	byID := map[string]rqliteNode{}
	for _, m := range rq.c.Status().Members {
		if !m.Voter && !m.Self && !rq.q.flag("nonvoters") {
			continue
		}
		n := rqliteNode{ID: m.Name, Voter: m.Voter, Reachable: m.Reachable, Leader: m.Self}
		if len(m.Addrs) > 0 {
			n.Addr = m.Addrs[0]
		}
		if m.Self {
			n.APIAddr, n.Version = "http://"+rq.r.Host, rq.Version
			if rq.r.TLS != nil {
				n.APIAddr = "https://" + rq.r.Host
			}
		}
		nodes, byID[n.ID] = append(nodes, n), n
	}
	if rq.q.text("ver") == "2" {
		return list(rq, "nodes", nodes)
	}
	return rq.reply(byID, nil)
}

func (rq *request) ready() error {
	lines := "[+]node ok\n"
	if !rq.q.flag("noleader") {
		if err := rq.checkReady(); err != nil {
			return err
		}
		lines += "[+]leader ok\n[+]store ok\n[+]db ok\n"
		if rq.q.flag("sync") {
			lines += "[+]sync ok\n"
		}
	}
	rq.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(rq.w, lines)
	return nil
}

// checkReady needs no credentials, so it gives the reason for a fault only to those who have some.
func (rq *request) checkReady() error {
	switch err := rq.c.Ready(); {
	case err != nil && !rq.rights.has(mayStatus):
		return wire.Errorf(canvass.ErrUnavailable, "not ready; /status says why")
	case err != nil || !rq.q.flag("sync"):
		return err
	}
	// It spends a round, which a stranger may not.
	timeout := rq.q.wait("timeout", defaultTimeout)
	if err := cmp.Or(rq.require(mayStatus), rq.q.err); err != nil {
		return err
	}
	if err := rq.catchUp(timeout); err != nil {
		return wire.Errorf(canvass.ErrUnavailable, "not in sync: %v", err)
	}
	return nil
}

// catchUp waits until this node has all that was committed anywhere before now.
func (rq *request) catchUp(timeout time.Duration) error {
	ctx, cancel := rq.waitContext(timeout)
	defer cancel()
	_, err := rq.c.Query(ctx, canvass.Linearizable, "SELECT 1")
	return err
}

func (rq *request) stats() error { return rq.reply(wire.StatsOf(rq.c.Stats()), nil) }

func (rq *request) serveMetrics() error {
	rq.metrics.ServeHTTP(rq.w, rq.r)
	return nil
}

func (rq *request) openAPI() error {
	rq.send(http.StatusOK, []byte(openAPI))
	return nil
}
