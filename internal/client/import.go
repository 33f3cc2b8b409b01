package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"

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
	file := &upload{r: r}
	err := c.timed(ctx, call{method: http.MethodPost, path: "/db/load", query: q, body: file, stores: true}, "timeout", maxWait, &a)
	if err != nil {
		return nil, file.explain(ctx, c, err)
	}
	t, err := c.settle(ctx, &a)
	if a.Import == nil {
		return nil, err
	}
	i := a.Import
	return &canvass.Imported{Format: i.Format, Table: i.Table, Statements: i.Statements, Rows: i.Rows, Notes: i.Notes, Txn: t}, err
}

// upload notes how reading a file ended. A node imports nothing of a file whose end it has not seen.
type upload struct {
	r   io.Reader
	end atomic.Pointer[error]
}

func (u *upload) Read(p []byte) (int, error) {
	if end := u.end.Load(); end != nil {
		return 0, *end
	}
	n, err := u.r.Read(p)
	if err != nil && !u.end.CompareAndSwap(nil, new(err)) {
		return 0, *u.end.Load()
	}
	return n, err
}

// explain settles an unknown outcome if the file was not sent whole, and sees to it that it never will be.
func (u *upload) explain(ctx context.Context, c *Client, err error) error {
	if !errors.Is(err, ErrUnknownOutcome) {
		return err
	}
	u.end.CompareAndSwap(nil, new(cmp.Or(ctx.Err(), fmt.Errorf("lost the connection to %s", c.base))))
	if end := *u.end.Load(); !errors.Is(end, io.EOF) {
		return fmt.Errorf("nothing was imported: %w", end)
	}
	return err
}
