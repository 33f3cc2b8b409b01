package httpapi_test

import (
	"testing"

	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func TestRqliteDetails(t *testing.T) {
	n := apitest.One(t)
	guarded := withAuth(t, n, `[{"token": "w", "perms": ["write"]}]`)
	for _, a := range []answer{
		send(t, guarded, "GET /db/execute", "").is(401),
		send(t, guarded, "GET /db/execute", "", "Authorization", "Bearer w").is(405),
		send(t, guarded, "GET /readyz?sync", "").is(401),
		send(t, n, "GET /readyz?sync", "").ok("[+]db ok\n[+]sync ok"),
		send(t, n, "GET /readyz?noleader", "").ok("[+]node ok").lacks("leader"),
		send(t, n, "GET /db/query?q=SELECT 1&freshness_strict", "").is(400, "with freshness"),
		send(t, n, "POST /db/execute", `["SELECT 1"]`).ok(),
	} {
		if a.header.Get("X-RQLITE-VERSION") == "" {
			t.Errorf("%s: no version", a.asked)
		}
	}
}

func TestAPlaceBeyondTheLogIsRefused(t *testing.T) {
	n := apitest.One(t)
	send(t, n, "GET /changes?since=99999", "").is(400, "ends at")
	send(t, n, "GET /txns?follow&after=99999", "").is(400, "ends at")
	send(t, n, "GET /txns/1-1", "").ok("empty, for a linearizable read")
}

func TestDurationsAreThoseOfTheCommand(t *testing.T) {
	n := apitest.One(t)
	send(t, n, "POST /db/execute?expires=7d", `["SELECT 1"]`).ok("committed")
	send(t, n, "POST /invitations", `{"ttl": "7d"}`).ok()
	send(t, n, "POST /locks", `{"items": ["z"], "ttl": 30}`).is(400, "such as 500ms").lacks("Go struct")
}

func TestARejectedRenewalIsListed(t *testing.T) {
	n := apitest.One(t)
	send(t, n, "POST /locks/999/renew", "")
	send(t, n, "GET /txns?state=rejected", "").ok("lock renew 999")
}
