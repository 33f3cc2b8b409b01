package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

// serve starts the demo without its story.
func serve(t *testing.T) (*world, *httptest.Server) {
	w, err := newWorld()
	apitest.Check(t, err)
	t.Cleanup(func() { apitest.Check(t, w.close()) })
	apitest.Check(t, w.found(t.Context()))
	apitest.Check(t, w.openRamp(t.Context()))
	server := httptest.NewServer(newSite(w))
	t.Cleanup(server.Close)
	return w, server
}

func TestScenes(t *testing.T) {
	w, server := serve(t)
	call := func(method, path, body string, wantStatus int, want string) {
		t.Helper()
		req, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(body))
		apitest.Check(t, err)
		resp, err := server.Client().Do(req)
		apitest.Check(t, err)
		defer resp.Body.Close()
		answer, _ := io.ReadAll(resp.Body)
		if resp.StatusCode != wantStatus || !strings.Contains(string(answer), want) {
			t.Fatalf("%s %s gave %d %s", path, body, resp.StatusCode, answer)
		}
	}
	play := func(control, body string) { t.Helper(); call("POST", "/demo/"+control, body, 200, "note") }
	commits := func(device, where, want string) {
		t.Helper()
		db, err := w.db(device)
		apitest.Check(t, err)
		apitest.Eventually(t, device+" commits "+want, func() bool {
			r, err := db.Query(context.Background(), canvass.Local, "SELECT code FROM flights WHERE "+where)
			return err == nil && fmt.Sprint(r.Values) == "[["+want+"]]"
		})
	}

	play("clash", "{}")
	play("walk", `{"side": "apron"}`)
	commits(gateB, "gate = 'A3'", "CV588")
	play("walk", `{"side": "terminal"}`)
	commits(gateA, "gate = 'A3'", "CV588")

	play("emergency", "{}")
	play("restore", "{}")
	commits(gateA, "tug = 'T3'", "CV588")

	leads := func(holder string, names []string) {
		t.Helper()
		apitest.Check(t, w.await(t.Context(), holder+" to be elected", names, func(s canvass.Status) bool { return s.LightServer == holder }))
	}
	leads(office, devices())
	call("POST", "/demo/kill", "{}", 200, "office was the light server")
	leads(gateA, devices()[1:])
	call("GET", "/demo/devices/office/status", "", 503, "office is switched off")
	call("GET", "/console/", "", 200, "<title>Canvass")
	play("power", `{"device": "office", "on": true}`)
	call("GET", "/clusters/crews/db/query?q=SELECT+name+FROM+crews", "", 200, "Blue")

	call("POST", "/demo/link", `{"device": "office", "peer": "tower"}`, 400, "there is no device")
	call("POST", "/demo/walk", `{"side": "roof"}`, 400, "there is no side")
	call("POST", "/demo/power", `on`, 400, "JSON")
}
