package httpapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

type description struct {
	Paths      map[string]map[string]any
	Components struct {
		Schemas map[string]struct{ Properties map[string]any }
	}
}

func describe(t *testing.T) (d description) {
	if err := json.Unmarshal([]byte(openAPI), &d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestOpenAPIListsExactlyTheRoutes(t *testing.T) {
	paths := describe(t).Paths
	for _, rt := range routes() {
		method := strings.ToLower(rt.method)
		if paths[rt.path][method] == nil {
			t.Errorf("%s %s is not described", rt.method, rt.path)
		}
		delete(paths[rt.path], method)
	}
	for path, methods := range paths {
		for method := range methods {
			t.Errorf("%s %s is described but not served", method, path)
		}
	}
}

func TestOpenAPISchemasHaveTheFieldsOfTheTypes(t *testing.T) {
	schemas := describe(t).Components.Schemas
	for _, v := range []any{
		canvass.Status{}, canvass.Member{}, canvass.OpenRound{}, canvass.Agent{}, canvass.Ballot{}, canvass.Decision{},
		canvass.Carried{}, canvass.NearbyCluster{}, canvass.Invitation{}, wire.Txn{}, wire.TxnPage{}, wire.Answer{}, wire.Import{},
		wire.Lock{}, wire.LockRequest{}, wire.InviteRequest{}, wire.Stats{}, wire.Histogram{}, wire.Error{}, wire.Result{},
	} {
		typ := reflect.TypeOf(v)
		described := schemas[typ.Name()].Properties
		for _, field := range reflect.VisibleFields(typ) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && name != "-" && described[name] == nil {
				t.Errorf("%s lacks %q; it has %v", typ.Name(), name, slices.Sorted(maps.Keys(described)))
			}
		}
	}
}

func TestWriteOptions(t *testing.T) {
	call, err := parseWrite(&params{raw: "priority=9&id=a%26b+c&id=second&requires=2-5&expires=48h&lock=7&force=false&migrate&timeout=2s&queued"}, false)
	want := writeCall{timeout: 2 * time.Second, write: canvass.Write{
		Separate: true, Priority: 9, Key: "a&b c", Requires: "2-5", Expires: 48 * time.Hour, Lock: 7, Force: true, Migrate: true,
	}}
	if err != nil || !reflect.DeepEqual(call, want) {
		t.Errorf("got %+v, %v", call, err)
	}
	for _, raw := range []string{"priority=10", "priority=-1", "timeout=5", "timeout=25h", "expires=-1s", "expires=0s", "lock=", "lock=0", "id", "id=%zz", "requires="} {
		name, _, _ := strings.Cut(raw, "=")
		if _, err := parseWrite(&params{raw: raw}, false); err == nil || !strings.HasPrefix(err.Error(), name+" must be") {
			t.Errorf("%s: got %v", raw, err)
		}
	}
}

func TestAnswersHaveTheSlotsThatStockClientsNeed(t *testing.T) {
	const dontResend = `{"error":"transaction 3-17 is stored but still pending; do not resend it; GET /txns/3-17 gives its outcome"}`
	pending := &canvass.Txn{ID: "3-17", State: canvass.Pending}
	late := &canvass.PendingError{Txn: pending, Cause: canvass.ErrClosed}
	expired := &canvass.Txn{ID: "3-17", State: canvass.Rejected, Round: 4, Error: "expired"}
	refused := &canvass.Txn{State: canvass.Rejected, Error: "no", Results: []canvass.Result{{RowsAffected: 1}, {Error: "no"}}}
	for _, c := range []struct {
		query string
		txn   *canvass.Txn
		err   error
		want  string
	}{
		{"", pending, late, `[` + dontResend + `,` + dontResend + `],"txn":{"id":"3-17","state":"pending","round":0},"timed_out":true`},
		{"queue&wait", pending, late, `[{},{}],"txn":{"id":"3-17","state":"pending","round":0},"sequence_number":17,"timed_out":true`},
		{"", expired, nil, `[{"error":"expired"},{"error":"expired"}],"txn":{"id":"3-17","state":"rejected","round":4,"error":"expired"}`},
		{"queue", refused, nil, `[{"rows_affected":1},{"error":"no"}],"error":"no","sequence_number":0`},
	} {
		call, _ := parseWrite(&params{raw: c.query}, false)
		call.write.Statements = make([]canvass.Statement, 2)
		if got := string(call.appendAnswer(nil, c.txn, c.err)); got != `{"results":`+c.want {
			t.Errorf("?%s gave %s", c.query, got)
		}
	}
}

func TestBadAuthFilesNameTheCauseAndNoSecret(t *testing.T) {
	for file, want := range map[string]string{
		`[]`: "should look like",
		`{"username": "a", "password": "hunter2"}`:                     "should look like",
		"[\n{\"username\": \"a\", \"password\": hunter2}]":             "line 2",
		`[{"username": "a", "password": "hunter2"}]`:                   "perms",
		`[{"username": "a", "perms": ["read"]}]`:                       "password",
		`[{"password": "hunter2", "perms": ["read"]}]`:                 "username",
		`[{"token": "hunter2", "perms": ["root"]}]`:                    `unknown right "root"`,
		`[{"username": "*", "password": "hunter2", "perms": ["all"]}]`: "everyone",
	} {
		_, err := parseAuth([]byte(file))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

// BenchmarkWriteCodec is all that a write costs in this package, net/http apart.
func BenchmarkWriteCodec(b *testing.B) {
	body := fmt.Appendf(nil, `[["INSERT INTO kv VALUES(?, ?) ON CONFLICT(k) DO UPDATE SET v = excluded.v", "key-123456", %q]]`, strings.Repeat("v", 256))
	txn := &canvass.Txn{ID: "3-123456", State: canvass.Committed, Round: 4321, Results: []canvass.Result{{RowsAffected: 1, LastInsertID: 99}}}
	var parser wire.Parser
	var out []byte
	table := routes()
	b.ReportAllocs()
	for b.Loop() {
		_, path := splitCluster("/db/execute")
		if rt, _, _ := match(table, "POST", path); rt == nil {
			b.Fatal("no route")
		}
		call, err := parseWrite(&params{raw: "transaction"}, false)
		if err == nil {
			call.write.Statements, err = parser.Statements(body, false)
		}
		if err != nil {
			b.Fatal(err)
		}
		out = call.appendAnswer(out[:0], txn, nil)
	}
}
