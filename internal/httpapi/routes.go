package httpapi

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/canvassdb/canvass"
)

type route struct {
	method string
	// path may have one {segment}, whose value the handler finds in request.arg.
	path   string
	needs  rights
	handle func(*request) error
	// nodeWide routes also work on a node that is in no cluster.
	nodeWide bool
}

// routes is searched in order, so the busiest come first.
func routes() []route {
	const get, post, del = http.MethodGet, http.MethodPost, http.MethodDelete
	return []route{
		{post, "/db/execute", mayExecute, (*request).execute, false},
		{post, "/db/query", mayQuery, (*request).query, false},
		{get, "/db/query", mayQuery, (*request).query, false},
		{post, "/db/request", mayQuery, (*request).unified, false},
		{post, "/db/classify", mayQuery, (*request).classify, false},
		{get, "/db/backup", mayBackup, (*request).backup, false},
		{post, "/db/load", mayLoad, (*request).load, false},

		{get, "/txns", mayQuery, (*request).listTxns, false},
		{get, "/txns/{id}", mayQuery, (*request).showTxn, false},
		{post, "/txns/{id}/retry", mayExecute, (*request).retryTxn, false},
		{post, "/sync", mayQuery, (*request).sync, false},
		{get, "/watch", mayQuery, (*request).watch, false},
		{post, "/watch", mayQuery, (*request).watch, false},
		{get, "/changes", mayQuery, (*request).changes, false},

		{get, "/locks", mayQuery, (*request).listLocks, false},
		{post, "/locks", mayExecute, (*request).acquire, false},
		{post, "/locks/{token}/renew", mayExecute, onLock((*canvass.Cluster).Renew), false},
		{del, "/locks/{token}", mayExecute, onLock((*canvass.Cluster).Release), false},

		{get, "/members", mayStatus, (*request).listMembers, false},
		{del, "/members/{name}", mayAdmin, onRoster((*canvass.Cluster).Remove), false},
		{post, "/members/{name}/promote", mayAdmin, onRoster((*canvass.Cluster).Promote), false},
		{post, "/members/{name}/demote", mayAdmin, onRoster((*canvass.Cluster).Demote), false},
		{get, "/invitations", mayAdmin, (*request).listInvitations, false},
		{post, "/invitations", mayAdmin, (*request).invite, false},
		{post, "/invitations/revoke", mayAdmin, (*request).revoke, false},
		{del, "/invitations/{id}", mayAdmin, onRoster((*canvass.Cluster).Revoke), false},

		{get, "/clusters", mayStatus, (*request).listClusters, true},
		{post, "/clusters", mayAdmin, (*request).enterCluster, true},
		{get, "/clusters/{name}", mayStatus, (*request).showCluster, true},
		{del, "/clusters/{name}", mayAdmin, (*request).leaveCluster, true},

		{get, "/carry", mayBackup, (*request).carryOut, false},
		{post, "/carry", mayExecute, (*request).carryIn, false},

		{get, "/status", mayStatus, (*request).status, false},
		{get, "/nodes", mayStatus, (*request).nodes, false},
		{get, "/readyz", 0, (*request).ready, false},
		{get, "/stats", mayStatus, (*request).stats, false},
		{get, "/metrics", mayStatus, (*request).serveMetrics, true},
		{get, "/openapi.json", mayStatus, (*request).openAPI, true},
	}
}

// splitCluster takes /clusters/NAME off the front of a longer escaped path.
func splitCluster(path string) (cluster, rest string) {
	if len(path) > 1 {
		path = strings.TrimSuffix(path, "/")
	}
	tail, ok := strings.CutPrefix(path, "/clusters/")
	end := strings.IndexByte(tail, '/')
	if !ok || end <= 0 {
		return "", path
	}
	return unescape(tail[:end]), tail[end:]
}

// match finds the route of a request, or else the methods that its path takes.
// It stands in for http.ServeMux, which allocates on every request.
func match(table []route, method, path string) (found *route, arg string, allowed []string) {
	if method == http.MethodHead && path == "/readyz" {
		method = http.MethodGet // As health checks ask.
	}
	for i := range table {
		rt := &table[i]
		arg, ok := rt.matches(path)
		if ok && rt.method == method {
			return rt, arg, nil
		}
		if ok {
			allowed = append(allowed, rt.method)
		}
	}
	return nil, "", allowed
}

func (rt *route) matches(path string) (arg string, ok bool) {
	before, rest, variable := strings.Cut(rt.path, "{")
	if !variable {
		return "", path == rt.path
	}
	_, after, _ := strings.Cut(rest, "}")
	if arg, ok = strings.CutPrefix(path, before); ok {
		arg, ok = strings.CutSuffix(arg, after)
	}
	if !ok || arg == "" || strings.Contains(arg, "/") {
		return "", false
	}
	return unescape(arg), true
}

// unescape decodes a segment of a path that net/url has already checked.
func unescape(segment string) string {
	text, _ := url.PathUnescape(segment)
	return text
}
