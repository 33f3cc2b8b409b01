//go:build browser

package demo

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/console/browsertest"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func TestBrowserConflictIsRejected(t *testing.T) {
	_, server := serve(t)
	p := browsertest.Open(t, server.URL+"/console/")
	links := func(verb string) {
		for _, peer := range devices()[:4] {
			p.Press(".edge", fmt.Sprintf("%s the link between %s and handheld", verb, peer))
			p.Until(fmt.Sprintf(`!document.querySelector('[aria-label="%s the link between %s and handheld"], [aria-disabled]')`, verb, peer))
		}
	}
	links("Cut")
	p.Fill("[aria-label='gate of CV472']", "A3")
	p.See(".notice.good", "committed")

	p.Press(".device", "View handheld")
	p.See("h2", "as handheld has them")
	p.See(".banner", "Cut off")
	p.Fill("[aria-label='gate of CV588']", "A3")
	p.See("tr.tentative", "CV588")
	p.See(".banner.wait", "1 transaction pending")

	links("Restore")
	p.See(".notice.bad", "rejected: UNIQUE constraint failed: flights.gate")
	p.See(".notice.bad", "A write made here was rejected")
	p.Inspect("rejected-Ramp")
	p.Until(`document.querySelector('[aria-label="gate of CV472"]').value === 'A3' && !document.querySelector('tr.tentative')`)

	p.RunSQL("UPDATE flights SET gate = 'B2' WHERE code = 'CV472'")
	p.See(".notice.good", "committed")
	p.Tab("Transactions")
	p.Press("li.rejected .txn", "UNIQUE constraint failed")
	p.See(".decision", "agent won")
	p.Press("button", "Retry")
	p.See(".txn-body .notice.good", "committed")
	p.See(".txn-body", "Retried as transaction")
	p.Until("!document.querySelector('.txn-body button')")

	p.Fill("select[name=cluster]", "crews")
	p.Tab("SQL")
	p.Press(".tables button", "crews")
	p.See(".grid td", "Green")
}

func TestBrowserViewsFit(t *testing.T) {
	w, server := serve(t)
	apitest.Check(t, tell(t.Context(), w, io.Discard))
	apitest.Check(t, w.reunite(t.Context()))
	db, err := w.db(hangar)
	apitest.Check(t, err)
	_, err = db.Acquire(t.Context(), canvass.LockRequest{Items: []string{"gate/A1", "tug/T1"}, Owner: "pushback of CV101", Priority: 3, TTL: time.Hour})
	apitest.Check(t, err)

	p := browsertest.Open(t, server.URL+"/console/")
	p.See("h2", "as office has them")
	p.Inspect("busy-Ramp")
	p.Tab("Invite")
	p.Press("button", "Make an invitation")
	p.See(".secret", "--join")
	p.Tab("SQL")
	p.Press(".tables button", "flights")
	p.Tab("Transactions")
	p.Press("li.rejected .txn", "CHECK")
	p.See(".decision", "agent won")
	p.Tour("busy")

	p.Tab("Ramp")
	p.Press("button", "One gate, two flights")
	p.See(".device", "votes for")
	p.See(".banner.wait", "one more vote")
	p.See("tr.tentative", "CV472")
	p.Eval("document.activeElement.blur()")
	p.Inspect("cut-Ramp")
	p.Tab("SQL")
	p.See(".grid tr.tentative", "CV472")
	p.Tour("cut")

	p.Tab("Ramp")
	p.Press(".switch", "office")
	p.See(".banner.bad", "is switched off")
	p.Inspect("off-Ramp")
	p.Tab("Cluster")
	p.Inspect("off-Cluster")
}
