package httpapi_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func TestWatch(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, stockSchema)
	l := listen(t, n, "GET /watch?q=SELECT item, qty FROM stock")
	l.next().ok(`[["tea",5]]`)
	n.Exec(t, "UPDATE stock SET item = ?", "two\n\ndata: lines")
	l.next().ok(`[["two\n\ndata: lines",5]]`)
	n.Exec(t, "DROP TABLE stock")
	if l.next().ok("no such table", `"kind":"query"`); l.event != "error" {
		t.Errorf("the last event is of type %q", l.event)
	}
}

func TestStreamsResume(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, stockSchema)
	for request, part := range map[string]string{"GET /changes": `"new":["tea",%d]`, "GET /txns?follow&state=committed": `"UPDATE stock SET qty = ?",%d]`} {
		l := listen(t, n, request)
		n.Exec(t, "UPDATE stock SET qty = ?", 1)
		l.next().ok(fmt.Sprintf(part, 1))
		_ = l.body.Close()

		send(t, n, "POST /db/execute", `["UPDATE stock SET qty = -1"]`).ok("CHECK")
		n.Exec(t, "UPDATE stock SET qty = ?", 2)
		n.Exec(t, "UPDATE stock SET qty = ?", 3)
		l = listen(t, n, request, "Last-Event-ID", l.lastID)
		l.next().ok(fmt.Sprintf(part, 2))
		l.next().ok(fmt.Sprintf(part, 3))
	}
}

func TestListingPages(t *testing.T) {
	n := apitest.One(t)
	first, second := n.Exec(t, stockSchema), n.Exec(t, "DELETE FROM stock")
	page := send(t, n, "GET /txns?newest&limit=1", "").ok(`"id":"` + second.ID + `"`).lacks("CREATE TABLE")
	send(t, n, "GET /txns?newest&limit=1&page="+page.field("next"), "").ok(`"id":"` + first.ID + `"`)
	send(t, n, "GET /txns?state=rejected", "").ok(`{"txns":[]`)
}

// The rounds that came in a snapshot have no row changes on the node that took it.
func TestAListenerIsToldWhatItMissed(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, stockSchema)
	inv, err := n.Main.Invite(t.Context(), canvass.InviteOptions{})
	apitest.Check(t, err)
	l := listen(t, apitest.Join(t, "late", inv.Token), "GET /changes?since=0")
	if a := l.next(); l.event != "missed" || !strings.Contains(a.body, `"kind":"missed"`) {
		t.Errorf("got event %q: %s", l.event, a.body)
	}
}

func TestOneListenerTooManyIsRefused(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, stockSchema)
	for range canvass.MaxListeners {
		next, stop := iter.Pull2(n.Main.Follow(t.Context(), 0, canvass.TxnFilter{}))
		defer stop()
		_, err, _ := next()
		apitest.Check(t, err)
	}
	send(t, n, "GET /watch?q=SELECT 1", "").is(413, "listeners")
}
