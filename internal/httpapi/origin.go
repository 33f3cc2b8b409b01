package httpapi

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// origins keeps web pages from using a visitor's browser to reach the node. A
// page on another site gives itself away by Origin; one whose own name was
// pointed at this machine (DNS rebinding) does so by Host.
type origins struct {
	all     bool
	allowed map[string]bool
	hosts   map[string]bool
}

func newOrigins(allow, hosts []string) (*origins, error) {
	o := &origins{allowed: map[string]bool{}, hosts: map[string]bool{"localhost": true}}
	if name, err := os.Hostname(); err == nil {
		o.hosts[hostName(name)], o.hosts[hostName(name)+".local"] = true, true
	}
	for _, host := range hosts {
		o.hosts[hostName(host)] = true
	}
	for _, origin := range allow {
		if origin == "*" {
			o.all = true
			continue
		}
		forms := []string{origin}
		if !strings.Contains(origin, "://") {
			forms = []string{"http://" + origin, "https://" + origin}
		}
		for _, form := range forms {
			u, err := url.Parse(strings.ToLower(form))
			if err != nil || u.Host == "" || u.User != nil || len(u.Path) > 1 || u.RawQuery != "" || strings.Contains(u.Host, "*") {
				return nil, fmt.Errorf("%q is not an origin; give one like https://app.example or http://localhost:3000, or *", origin)
			}
			// Browsers leave out the default port.
			host := strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
			o.allowed[u.Scheme+"://"+host], o.hosts[hostName(host)] = true, true
		}
	}
	return o, nil
}

// hostName drops the port, which a port forward changes, and the spelling.
func hostName(hostport string) string {
	u := url.URL{Host: hostport}
	return strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
}

// knowsHost accepts any IP address, since rebinding needs a name.
func (o *origins) knowsHost(hostport string) bool {
	name := hostName(hostport)
	if o.all || name == "" || o.hosts[name] || strings.HasSuffix(name, ".localhost") {
		return true
	}
	_, err := netip.ParseAddr(name)
	return err == nil
}

// admit checks where a request comes from and sets its rights. It answers a
// CORS preflight itself, and then reports done.
func (rq *request) admit() (done bool, err error) {
	if origin := rq.header("Origin"); origin != "" {
		if err := rq.admitOrigin(origin); err != nil {
			return false, err
		}
	}
	if rq.r.Method == http.MethodOptions {
		h := rq.w.Header()
		h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
		h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Last-Event-ID")
		h.Set("Access-Control-Max-Age", "600")
		return true, nil
	}
	ownHost := rq.origins.knowsHost(rq.r.Host)
	if rq.Auth == nil {
		if !ownHost {
			return false, wire.Errorf(canvass.ErrForbidden, "the Host %.100q is foreign; if it names this node, add it with --allow-host", rq.r.Host)
		}
		rq.rights = adminRights
		return false, nil
	}
	// A rebinding page has no credentials, so those who do may call the node by any name.
	granted, known := rq.Auth.check(rq.header("Authorization"))
	if known || ownHost {
		rq.rights = granted | rq.Auth.everyone
	}
	return false, nil
}

func (rq *request) admitOrigin(origin string) error {
	h := rq.w.Header()
	h.Set("Vary", "Origin")
	_, host, _ := strings.Cut(origin, "://")
	switch {
	case host != "" && strings.EqualFold(host, rq.r.Host):
		return nil
	case rq.origins.allowed[strings.ToLower(origin)]:
		h.Set("Access-Control-Allow-Origin", origin)
		h.Set("Access-Control-Allow-Credentials", "true")
	case rq.origins.all:
		h.Set("Access-Control-Allow-Origin", "*")
	default:
		return wire.Errorf(canvass.ErrForbidden, "the Origin %.100q is foreign; to let its pages call this node, add it with --allow-origin", origin)
	}
	h.Set("Access-Control-Expose-Headers", "Content-Disposition, "+wire.CarriedHeader)
	return nil
}
