package httpapi

import (
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// importTimeout covers the upload as well as the wait for the outcome.
const importTimeout = time.Hour

func (rq *request) load() error {
	q := &rq.q
	options := canvass.ImportOptions{
		Name: q.text("name"), Format: q.text("format"), Table: q.text("table"), Encoding: q.text("encoding"),
		Separator: q.text("separator"), NoHeader: q.flag("no_header"), HeaderLine: q.upTo("header_line", math.MaxInt32),
		DateOrder: q.text("date_order"), Decimal: q.text("decimal"), Null: q.text("null"),
	}
	call := writeCall{timeout: q.wait("timeout", importTimeout), form: q.form(), start: q.timings()}
	if q.err != nil {
		return q.err
	}
	ctx, cancel := rq.writeContext(call.timeout)
	defer cancel()
	body := rq.upload()
	imported, err := rq.c.Import(ctx, body, options)
	discard(body)

	t := wire.TxnIn(err)
	if imported == nil {
		return rq.answerWrite(&call, t, err)
	}
	if t == nil {
		t = imported.Txn
	}
	if t == nil {
		return err
	}
	summary, _ := json.Marshal(wire.Import{ // It holds only strings and numbers.
		Format: imported.Format, Table: imported.Table, Statements: imported.Statements, Rows: imported.Rows, Notes: imported.Notes,
	})
	rq.out = append(call.appendAnswer(rq.out[:0], t, err), `,"import":`...)
	rq.send(http.StatusOK, append(append(rq.out, summary...), "}\n"...))
	return nil
}
