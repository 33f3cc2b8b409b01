package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// Import is canvass.Cluster.Import. It sends r as it reads it.
func (c *Client) Import(ctx context.Context, r io.Reader, o canvass.ImportOptions) (*canvass.Imported, error) {
	q := url.Values{
		"name": {o.Name}, "format": {o.Format}, "table": {o.Table}, "encoding": {o.Encoding}, "separator": {o.Separator},
		"header_line": {strconv.Itoa(o.HeaderLine)}, "date_order": {o.DateOrder}, "decimal": {o.Decimal}, "null": {o.Null},
	}
	if o.NoHeader {
		q.Set("no_header", "")
	}
	var a wire.Answer
	req := call{method: http.MethodPost, path: "/db/load", query: q, body: io.NopCloser(r), stores: true}
	if err := c.timed(ctx, req, "timeout", maxWait, &a); err != nil {
		return nil, err
	}
	t, err := c.settle(ctx, &a)
	if a.Import == nil {
		return nil, err
	}
	i := a.Import
	return &canvass.Imported{Format: i.Format, Table: i.Table, Statements: i.Statements, Rows: i.Rows, Notes: i.Notes, Txn: t}, err
}
