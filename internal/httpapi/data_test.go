package httpapi_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func TestWriteAndRead(t *testing.T) {
	n := apitest.One(t)
	send(t, n, "POST /db/execute", stockSchema, "Content-Type", "text/plain; charset=utf-8").ok(`"state":"committed"`)
	send(t, n, "POST /db/execute?timings", "\ufeff"+`[["INSERT INTO stock VALUES(:item, :n)", {"item": "jam", "n": 9007199254740993}], "CREATE TABLE t(x)", ""]`).
		ok(`{"results":[{"last_insert_id":2,"rows_affected":1},{}],"txn":{"id":"1-`, `"time":`)
	send(t, n, "GET /db/query?q=SELECT * FROM stock ORDER BY item", "").
		ok(`{"results":[{"columns":["item","qty"],"types":["text","integer"],"values":[["jam",9007199254740993],["tea",5]]}]}`)
	send(t, n, "POST /clusters/main/db/query?associative&level=STRONG", `[["SELECT qty FROM stock WHERE item = ?", "tea"]]`).
		ok(`{"types":{"qty":"integer"},"rows":[{"qty":5}]}`)
	send(t, n, "POST /db/query", `["SELECT * FROM nowhere", "SELECT x FROM t", "DELETE FROM stock"]`).
		ok(`[{"error":"no such table: nowhere"},{"columns":["x"],"types":[""]},{"error":"`)
	send(t, n, "POST /db/query", `[""]`).ok(`[{"columns":[],"types":[]}]`)
	send(t, n, "GET /db/query?pretty&q=SELECT 1", "").ok("{\n    \"results\": [")
	send(t, n, "POST /db/execute", `["UPDATE stock SET qty = 4 WHERE item = 'tea' RETURNING qty"]`).ok(`"values":[[4]]`)

	send(t, n, "POST /db/request", `["SELECT 7"]`).ok(`[[7]]`).lacks(`"txn"`)
	send(t, n, "POST /db/request?transaction", `["INSERT INTO t VALUES(8)", "SELECT x FROM t"]`).ok(`"rows_affected":1`, `[[8]]`, `"committed"`)
	send(t, n, "POST /db/classify", `["SELECT 1", "DELETE FROM t"]`).ok(`{"read_only":[true,false]}`)

	const endless = `["WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c) SELECT count(*) FROM c"]`
	send(t, n, "POST /db/query?db_timeout=20ms", endless).ok(`{"results":[{"error":"`)
}

func TestAtomicOnlyWhenAsked(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, stockSchema)
	const body = `["INSERT INTO stock VALUES('tea', 1) RETURNING item", "INSERT INTO stock VALUES('jam', 1)"]`
	for _, flags := range []string{"transaction", "queue&wait"} {
		send(t, n, "POST /db/execute?"+flags, body).ok(`"results":[{"error":"UNIQUE constraint failed`, `"state":"rejected"`)
		send(t, n, "GET /db/query?q=SELECT count(*) FROM stock", "").ok(`[[1]]`)
	}
	send(t, n, "POST /db/execute", body).ok(`"results":[{"error":"UNIQUE constraint failed`, `"rows_affected":1`, `"state":"partial"`)
	send(t, n, "GET /db/query?q=SELECT count(*) FROM stock", "").ok(`[[2]]`)

	n.Exec(t, "CREATE TABLE sale(item REFERENCES stock DEFERRABLE INITIALLY DEFERRED)")
	orphan := send(t, n, "POST /db/execute?transaction", `["INSERT INTO sale VALUES('none')"]`).ok(`"state":"rejected"`)
	if !strings.Contains(orphan.field("results"), "FOREIGN KEY") {
		t.Errorf("a failure at commit is in no slot: %s", orphan.body)
	}
}

func TestBlobsComeBackExactly(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, "CREATE TABLE b(v BLOB) STRICT")
	all, numbers := make([]byte, 256), make([]int, 256)
	for i := range all {
		all[i], numbers[i] = byte(i), i
	}
	array, _ := json.Marshal(numbers)
	send(t, n, "POST /db/execute", fmt.Sprintf(`[["INSERT INTO b VALUES(?), (?), (?), (?)", %s, "x'%x'", [], "x''"]]`, array, all)).ok(`"committed"`)
	send(t, n, "GET /db/query?blob_array&q=SELECT v FROM b", "").ok(fmt.Sprintf(`"values":[[%s],[%[1]s],[[]],[[]]]`, array))
	send(t, n, "GET /db/query?q=SELECT v FROM b", "").ok(fmt.Sprintf(`"values":[[%q],[%[1]q],[""],[""]]`, base64.StdEncoding.EncodeToString(all)))
}

func TestSizeLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("moves 100 MB")
	}
	n := apitest.One(t)
	n.Exec(t, "CREATE TABLE b(v)")
	send(t, n, "POST /db/execute?timeout=5m", `[["INSERT INTO b VALUES(?)", "x'`+strings.Repeat("ab", 16<<20)+`'"]]`).ok(`"committed"`)
	send(t, n, "POST /db/execute?timeout=5m", `["INSERT INTO b VALUES('`+strings.Repeat("a", 16<<20)+`')"]`).ok(`"committed"`)
	send(t, n, "POST /db/execute", `[["INSERT INTO b VALUES(?)", "`+strings.Repeat("a", canvass.MaxTxnBytes)+`"]]`).is(413, `"kind":"limit"`)
	send(t, n, "GET /db/query?q=SELECT length(v) FROM b", "").ok(`[[16777216],[16777216]]`)
}

func TestBadRequestsChangeNothing(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, stockSchema)
	const wipe = `["DELETE FROM stock"]`
	for _, c := range []struct {
		request, body string
		status        int
		says          string
	}{
		{"POST /db/execute", `["DELETE FROM stock"`, 400, "invalid JSON"},
		{"POST /db/execute", `DELETE FROM stock`, 400, "text/plain"},
		{"POST /db/execute", `[]`, 400, "no statements"},
		{"POST /db/execute?priority=high", wipe, 400, "priority"},
		{"POST /db/execute?lock=", wipe, 400, "lock"},
		{"GET /db/execute", wipe, 405, "POST"},
		{"POST /db/exec", wipe, 404, "no such route"},
		{"POST /clusters/other/db/execute", wipe, 404, "other"},
		{"GET /db/query", "", 400, "q="},
		{"GET /db/query?q=SELECT 1&level=linearisable", "", 400, "level"},
		{"GET /db/backup?fmt=csv", "", 400, "fmt"},
		{"GET /txns?state=done", "", 400, "state"},
		{"GET /txns?limit=1001", "", 400, "limit"},
		{"GET /txns/1-999", "", 404, "not_found"},
		{"GET /txns/1-999?wait=10ms", "", 404, "not_found"},
		{"GET /watch?q=SELECT * FROM nowhere", "", 400, "no such table"},
		{"GET /changes?since=x", "", 400, "since"},
		{"POST /locks", `{"item": ["a"]}`, 400, "item"},
		{"POST /locks", `{"items": ["a"], "ttl": 30}`, 400, "ttl"},
		{"DELETE /locks/abc", "", 400, "token"},
		{"DELETE /members/nobody", "", 404, "nobody"},
		{"POST /clusters", `{}`, 400, "either"},
		{"POST /clusters", `{"invitation": "nonsense"}`, 400, "invitation"},
		{"POST /carry", "nonsense", 400, `"kind":"invalid"`},
	} {
		t.Run(c.request, func(t *testing.T) { send(t, n, c.request, c.body).is(c.status, c.says) })
	}
	send(t, n, "GET /db/query?q=SELECT * FROM stock", "").ok(`[["tea",5]]`)
}

func TestCutOff(t *testing.T) {
	nodes := apitest.Cluster(t, 3)
	near, far := nodes[0], nodes[2]
	near.Exec(t, stockSchema)
	far.CutOff(t)
	const sell = `[["UPDATE stock SET qty = qty - ?", 2]]`

	send(t, far, "POST /db/execute", sell).is(503, `"kind":"no_majority"`, `"in_reach":1`, `"voters":3`, "?queue")
	send(t, far, "GET /db/query?level=linearizable&q=SELECT 1", "").is(503, "no_majority")
	send(t, far, "GET /db/query?level=none&freshness=1s&q=SELECT 1", "").ok("stale read")
	send(t, far, "GET /readyz", "").ok("[+]node ok")

	first := send(t, far, "POST /db/execute?queue", sell).ok(`"results":[{"rows_affected":1}]`, `"pending"`, `"sequence_number":`).field("txn.id")
	queueing := far.Serve(t, httpapi.Options{QueueWrites: true}, httpapi.ListenOptions{})
	second := send(t, queueing, "POST /db/execute", sell).ok(`"results":[{"rows_affected":1}]`, `"pending"`).lacks("timed_out").field("txn.id")
	send(t, far, "POST /db/execute?queue&wait", sell).ok(`"results":[{"error":"CHECK`).lacks(`"txn"`)

	send(t, far, "GET /db/query?q=SELECT qty FROM stock", "").ok(`[[5]]`)
	send(t, far, "GET /db/query?level=tentative&q=SELECT qty FROM stock", "").ok(`[[1]]`)
	send(t, far, "GET /txns?state=pending", "").ok(`"id":"`+first+`"`, `"id":"`+second+`"`)
	send(t, far, "GET /txns/"+first+"?wait=10ms", "").ok(`"state":"pending"`, `"statements":[["UPDATE stock SET qty = qty - ?",2]]`)
	send(t, far, "GET /metrics", "").ok(`canvass_pending_own_transactions{cluster="main"} 2`, `canvass_majority{cluster="main"} 0`)
	send(t, far, "POST /sync?timeout=50ms", "").is(504, `"kind":"not_synced"`, `"n1"`)

	send(t, near, "POST /db/execute?id=once", sell).ok(`"committed"`)
	far.Restore(t)
	send(t, far, "GET /txns/"+first+"?wait=1m", "").ok(`"state":"committed"`, `"changed":false`, `"won_by"`)
	send(t, far, "GET /txns/"+second+"?wait=1m", "").ok(`"state":"rejected"`, `"error":"CHECK`, `"origin":"n3"`)
	send(t, far, "POST /db/execute?id=once", sell).ok(`"committed"`, `"repeats":"1-`)
	send(t, nodes[1], "POST /sync?timeout=1m", "").ok(`"synced":true`)
	send(t, nodes[1], "GET /db/query?q=SELECT qty FROM stock", "").ok(`[[1]]`)

	near.Exec(t, "UPDATE stock SET qty = 2")
	send(t, far, "POST /txns/"+second+"/retry", "").ok(`"committed"`)
	send(t, far, "GET /db/query?q=SELECT qty FROM stock", "").ok(`[[0]]`)
}
