package httpapi_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/canvassdb/canvass/internal/httpapi"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func withAuth(t *testing.T, n *apitest.Node, file string) *apitest.Node {
	path := filepath.Join(t.TempDir(), "auth.json")
	apitest.Check(t, os.WriteFile(path, []byte(file), 0o600))
	auth, err := httpapi.LoadAuth(path)
	apitest.Check(t, err)
	return n.Serve(t, httpapi.Options{Auth: auth}, httpapi.ListenOptions{Auth: auth})
}

func basic(userPassword string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(userPassword))
}

func TestRights(t *testing.T) {
	n := withAuth(t, apitest.One(t), `[
		{"token": "r", "perms": ["read"]},
		{"username": "till", "password": "p:w", "perms": ["write"]},
		{"username": "boss", "password": "b", "perms": ["admin"]},
		{"username": "old", "password": "o", "perms": ["status", "join"]}]`)
	n.Exec(t, stockSchema)
	// Each request needs more than the one before.
	requests := [][2]string{
		{"GET /readyz"}, {"GET /status"}, {"GET /db/backup"}, {"POST /db/request", `["SELECT 1"]`},
		{"POST /db/request", `["SELECT 1", "DELETE FROM stock"]`}, {"POST /clusters/main/db/execute", `["DELETE FROM stock"]`},
		{"POST /invitations"},
	}
	for credentials, allowed := range map[string]int{
		"": 1, "Bearer wrong": 1, "Bearer": 1, "Basic !": 1, basic("boss:p:w"): 1, basic(":r"): 1, "Bearer boss:b": 1,
		basic("old:o"): 2, "bearer r": 4, basic("till:p:w"): 6, basic("boss:b"): 7,
	} {
		for i, r := range requests {
			a := send(t, n, r[0], r[1], "Authorization", credentials)
			if want := map[bool]int{true: 200, false: 401}[i < allowed]; a.status != want {
				t.Errorf("%s with %q: status %d, want %d", r, credentials, a.status, want)
			}
			if a.status == 401 && a.header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s: no challenge", r)
			}
		}
	}
	send(t, n, "POST /db/execute", `["DELETE FROM stock"]`, "Authorization", "Bearer r").is(401, "lack the write right")
}

func TestAReaderCannotWriteThroughAQuery(t *testing.T) {
	n := withAuth(t, apitest.One(t), `[{"username": "*", "perms": ["read"]}]`)
	n.Exec(t, stockSchema)
	for _, route := range []string{"/db/query", "/db/query?level=tentative", "/db/query?level=strong"} {
		send(t, n, "POST "+route, `["SELECT 1; DELETE FROM stock RETURNING 1"]`).ok(`"error"`)
	}
	send(t, n, "POST /db/request", `["SELECT 1; DELETE FROM stock"]`).is(401)
	send(t, n, "GET /db/query?level=tentative&q=SELECT * FROM stock", "").ok(`[["tea",5]]`)
}

func TestOriginsAndHosts(t *testing.T) {
	plain := apitest.One(t)
	n := plain.Serve(t, httpapi.Options{AllowOrigins: []string{"https://App.example:443/"}, Hosts: []string{"till.lan:4001"}}, httpapi.ListenOptions{})
	for origin, status := range map[string]int{
		n.URL: 200, "https://app.example": 200,
		"http://app.example": 403, "https://app.example.other.example": 403, "null": 403, "http://127.0.0.1:1": 403,
	} {
		send(t, n, "POST /db/execute", `["SELECT 1"]`, "Origin", origin).is(status)
	}
	for host, status := range map[string]int{
		"localhost:9999": 200, "[::1]:80": 200, "192.0.2.7": 200, "TILL.lan:14001": 200, "app.example": 200,
		"other.example": 403, "localhost.other.example:4001": 403,
	} {
		send(t, n, "GET /status", "", "Host", host).is(status)
	}
	// After rebinding, a page's Origin and Host agree.
	send(t, n, "GET /status", "", "Host", "other.example", "Origin", "http://other.example").is(403, "--allow-host")

	preflight := send(t, n, "OPTIONS /db/execute", "", "Origin", "https://app.example").ok().header
	if preflight.Get("Access-Control-Allow-Origin") != "https://app.example" || preflight.Get("Access-Control-Allow-Headers") == "" {
		t.Errorf("preflight: %v", preflight)
	}

	guarded := withAuth(t, plain, `[{"token": "t", "perms": ["read"]}, {"username": "*", "perms": ["status"]}]`)
	send(t, guarded, "GET /status", "").ok()
	send(t, guarded, "GET /status", "", "Host", "any.lan").is(401)
	send(t, guarded, "GET /status", "", "Host", "any.lan", "Authorization", "Bearer t").ok()
	send(t, guarded, "GET /status", "", "Origin", "https://other.example", "Authorization", "Bearer t").is(403)

	if _, err := httpapi.New(plain.Node, httpapi.Options{AllowOrigins: []string{"https://app.example/page"}}); err == nil {
		t.Error("took a URL for an origin")
	}
}
