package httpapi_test

import (
	"compress/gzip"
	"encoding/base64"
	"image/png"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/httpapi"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func TestStatusRoutes(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, stockSchema)
	send(t, n, "GET /status", "").ok(`"canvass":{"name":"n1","cluster":"main"`, `"majority":true`, `"node_id":"n1"`)
	send(t, n, "GET /status?key=canvass.name", "").ok(`"n1"`).lacks("{")
	send(t, n, "GET /status?key=no.such", "").ok(`{}`)
	send(t, n, "GET /nodes", "").ok(`{"n1":{"id":"n1","api_addr":"`+n.URL+`"`, `"leader":true`)
	send(t, n, "GET /nodes?ver=2", "").ok(`{"nodes":[{"id":"n1"`)
	send(t, n, "GET /stats", "").ok(`"commit_delay":{"count":`).lacks(`"committed":0`)
	send(t, n, "HEAD /readyz", "").ok()
	send(t, n, "GET /openapi.json", "").ok(`"openapi"`)
	send(t, n, "GET /metrics", "").ok("canvass_pending_age_seconds{", "canvass_rounds_total{", "canvass_ballots_total{",
		"canvass_commit_delay_seconds_bucket{", "canvass_links{", "canvass_elections_total{")

	apitest.Check(t, n.Close())
	send(t, n, "GET /readyz", "").is(503)
}

func TestPagesAreMounted(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) })
	plain := apitest.One(t)
	send(t, plain, "POST /demo/cut", "").is(404)
	n := plain.Serve(t, httpapi.Options{Console: echo, Extra: echo}, httpapi.ListenOptions{})
	if to := send(t, n, "GET /", "").is(302).header.Get("Location"); to != "/console/" {
		t.Errorf("redirected to %q", to)
	}
	send(t, n, "GET /console/app.js", "").ok("/console/app.js")
	send(t, n, "POST /demo/cut", "").ok("/demo/cut")
}

func TestLocks(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, stockSchema)
	token := send(t, n, "POST /locks", `{"items": ["tug"], "ttl": "10m", "priority": 3}`).ok(`"ttl_s":600`).field("token")
	send(t, n, "POST /locks?timeout=100ms", `{"items": ["tug"]}`).is(504, "withdrawn")
	send(t, n, "GET /locks", "").ok(`"token":` + token)
	send(t, n, "POST /locks/"+token+"/renew", "").ok().lacks("error")
	send(t, n, "POST /db/execute?lock="+token, `["UPDATE stock SET qty = 1"]`).ok(`"committed"`)
	send(t, n, "DELETE /locks/"+token, "").ok().lacks("error")
	send(t, n, "POST /db/execute?lock="+token, `["UPDATE stock SET qty = 2"]`).ok(`"results":[{"error":`, `"rejected"`)
	send(t, n, "POST /locks", `{"items": ["tug"]}`).ok()
}

func TestInvitationsMembersAndClusters(t *testing.T) {
	host, guest := apitest.One(t), apitest.Join(t, "guest", "")
	send(t, host, "POST /clusters", `{"name": "ramp"}`).ok(`"cluster":"ramp"`)
	send(t, host, "POST /clusters/ramp/db/execute", `["CREATE TABLE gates AS SELECT 12 AS n"]`).ok(`"committed"`)
	send(t, host, "GET /db/query?q=SELECT n FROM gates", "").ok("no such table")

	spare := send(t, host, "POST /clusters/ramp/invitations?qr", "").ok()
	qr := strings.TrimPrefix(spare.field("qr"), "data:image/png;base64,")
	_, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(qr)))
	apitest.Check(t, err)
	send(t, host, "GET /clusters/ramp/invitations", "").ok(spare.field("id")).lacks(spare.field("token"))
	send(t, host, "DELETE /clusters/ramp/invitations/"+spare.field("id"), "").ok(`"committed"`)
	send(t, host, "GET /clusters/ramp/invitations", "").ok(`{"invitations":[]}`)

	token := send(t, host, "POST /clusters/ramp/invitations", `{"role": "reader", "ttl": "1h", "no_vote": true}`).ok().field("token")
	send(t, guest, "POST /clusters", `{"invitation": "`+token+`"}`).ok(`"cluster":"ramp"`)
	send(t, guest, "GET /clusters", "").ok(`"node":"guest"`, `"cluster":"main"`, `"cluster":"ramp"`)
	send(t, guest, "GET /clusters/ramp/db/query?q=SELECT n FROM gates", "").ok(`[[12]]`)
	send(t, guest, "POST /clusters/ramp/db/execute", `["DELETE FROM gates"]`).is(403, `"kind":"forbidden"`)
	send(t, host, "GET /clusters/ramp/members", "").ok(`"name":"guest"`, `"role":"reader"`)

	send(t, host, "DELETE /clusters/ramp/members/guest", "").ok(`"committed"`)
	send(t, host, "GET /clusters/ramp", "").ok().lacks(`"name":"guest"`)
	send(t, host, "DELETE /clusters/ramp", "").ok()
	send(t, host, "GET /clusters/ramp", "").is(404)
}

func TestBackupAndLoad(t *testing.T) {
	from := apitest.One(t)
	from.Exec(t, stockSchema+`; CREATE TABLE log(item);
		CREATE TRIGGER logged AFTER INSERT ON stock BEGIN INSERT INTO log VALUES(new.item); END`)
	dump := send(t, from, "GET /db/backup?fmt=sql", "").ok("CREATE TRIGGER").lacks("_canvass_").body
	send(t, from, "GET /db/backup?fmt=sql&tables=log", "").ok("CREATE TABLE log").lacks("'tea'")
	zipped, err := gzip.NewReader(strings.NewReader(send(t, from, "GET /db/backup?compress", "").ok().body))
	apitest.Check(t, err)
	file, err := io.ReadAll(zipped)
	apitest.Check(t, err)

	for format, body := range map[string]string{"sql": dump, "sqlite": string(file)} {
		to := apitest.One(t)
		send(t, to, "POST /db/load", body).ok(`"committed"`, `"format":"`+format+`"`)
		send(t, to, "POST /db/load?table=stock&format=csv", "item;qty\r\n007;2\r\n").ok(`"committed"`, `"rows":1`)
		send(t, to, "POST /db/query", `["SELECT * FROM stock ORDER BY 1", "SELECT * FROM log"]`).ok(`[["007",2],["tea",5]]`, `[["007"]]`)
	}

	send(t, from, "POST /db/load", "INSERT INTO stock VALUES('jam', 1);\nINSERT INTO stock VALUES('tea', 1);").ok(`"error":"`, "UNIQUE", `"rejected"`)
	send(t, from, "GET /db/query?q=SELECT count(*) FROM stock", "").ok(`[[1]]`)
}

func TestCarry(t *testing.T) {
	nodes := apitest.Cluster(t, 3)
	nodes[0].Exec(t, stockSchema)
	nodes[2].CutOff(t)
	id := send(t, nodes[2], "POST /db/execute?queue", `["UPDATE stock SET qty = 1"]`).ok().field("txn.id")
	file := send(t, nodes[2], "GET /carry?for=n1", "").ok()
	if summary := file.header.Get("Canvass-Carried"); !strings.Contains(summary, `"from":"n3"`) {
		t.Errorf("summary: %s", summary)
	}
	send(t, nodes[2], "GET /carry?for=nobody", "").is(404)
	send(t, nodes[0], "POST /carry", file.body).ok(`"new_txns":1`)
	send(t, nodes[0], "GET /txns/"+id+"?wait=1m", "").ok(`"state":"committed"`)
}
