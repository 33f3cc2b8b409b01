package demo

import (
	"embed"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/console"
	"github.com/canvassdb/canvass/internal/httpapi"
)

const maxOrderBytes = 1 << 10

//go:embed web
var web embed.FS

// site serves the whole demo on one port. The root is the office's API, which
// guards the console and /demo/ as it does its own routes, also while the office
// is off. Each device's API is under /demo/devices/NAME.
type site struct {
	director
	options httpapi.Options

	apisMu sync.Mutex
	apis   map[string]deviceAPI
}

// deviceAPI is the handler of a device's latest node.
type deviceAPI struct {
	node *canvass.Node
	http.Handler
}

// newSite needs the office to be on.
func newSite(w *world) *site {
	s := &site{director: director{world: w}, apis: map[string]deviceAPI{}}

	page := http.NewServeMux()
	page.Handle("/", console.Handler())
	page.Handle(console.ExtensionPath, http.RedirectHandler("/demo/web/extension.js", http.StatusFound))

	extra := http.NewServeMux()
	extra.Handle("GET /demo/web/", console.Files("/demo/web/", web))
	extra.HandleFunc("GET /demo/world", s.showWorld)
	extra.HandleFunc("/demo/devices/{name}/", s.forward)
	for name, play := range s.scenes() {
		extra.Handle("POST /demo/"+name, s.control(play))
	}

	s.options = httpapi.Options{Console: page, Extra: extra, Version: "demo"}
	s.api(office)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.api(office).ServeHTTP(w, r) }

// api returns a device's handler, which is made afresh after each restart.
func (s *site) api(name string) http.Handler {
	s.apisMu.Lock()
	defer s.apisMu.Unlock()
	if node := s.node(name); node != nil && node != s.apis[name].node {
		handler, _ := httpapi.New(node, s.options) // Only a list of origins can be wrong, and there is none.
		s.apis[name] = deviceAPI{node, handler}
	}
	return s.apis[name].Handler
}

func (s *site) forward(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if err := checkDevices(name); err != nil {
		refuse(w, http.StatusNotFound, "not_found", err.Error())
		return
	}
	api := s.api(name)
	if api == nil || s.node(name) == nil {
		refuse(w, http.StatusServiceUnavailable, "closed", name+" is switched off")
		return
	}
	http.StripPrefix("/demo/devices/"+name, api).ServeHTTP(w, r)
}

func (s *site) control(play scene) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var o order
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrderBytes)).Decode(&o); err != nil {
			refuse(w, http.StatusBadRequest, "invalid", "the body should be a JSON object: "+err.Error())
			return
		}
		s.playing.Lock()
		defer s.playing.Unlock()
		note, err := play(r.Context(), o)
		if err != nil {
			refuse(w, http.StatusBadRequest, "invalid", err.Error())
			return
		}
		reply(w, http.StatusOK, map[string]string{"note": note})
	}
}

// showWorld gives what no one device knows: each one's own view, and who is in range of whom.
func (s *site) showWorld(w http.ResponseWriter, _ *http.Request) {
	type device struct {
		Name    string         `json:"name"`
		On      bool           `json:"on"`
		InRange []string       `json:"in_range"`
		Status  canvass.Status `json:"status"`
	}
	var all []device
	links := s.links()
	for _, name := range devices() {
		d := device{Name: name, InRange: []string{}, Status: s.status(name)}
		d.On = d.Status.Name != ""
		for _, peer := range devices() {
			if links[between(name, peer)] {
				d.InRange = append(d.InRange, peer)
			}
		}
		all = append(all, d)
	}
	reply(w, http.StatusOK, map[string]any{"devices": all})
}

func refuse(w http.ResponseWriter, status int, kind, message string) {
	reply(w, status, map[string]string{"kind": kind, "error": message})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
