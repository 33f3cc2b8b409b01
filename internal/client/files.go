package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// Backup is canvass.Cluster.Backup.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	_, err := c.download(ctx, get("/db/backup", nil), w)
	return err
}

// Dump writes a backup as SQL text.
func (c *Client) Dump(ctx context.Context, w io.Writer) error {
	_, err := c.download(ctx, get("/db/backup", url.Values{"fmt": {"sql"}}), w)
	return err
}

// CarryOut is canvass.Cluster.CarryOut.
func (c *Client) CarryOut(ctx context.Context, w io.Writer, member string) (canvass.Carried, error) {
	var carried canvass.Carried
	header, err := c.download(ctx, get("/carry", url.Values{"for": {member}}), w)
	if err == nil {
		err = json.Unmarshal([]byte(header.Get(wire.CarriedHeader)), &carried)
	}
	return carried, err
}

// CarryIn is canvass.Cluster.CarryIn.
func (c *Client) CarryIn(ctx context.Context, r io.Reader) (canvass.Carried, error) {
	var carried canvass.Carried
	err := c.do(ctx, call{method: http.MethodPost, path: "/carry", body: io.NopCloser(r)}, &carried)
	return carried, err
}

func (c *Client) download(ctx context.Context, r call, w io.Writer) (http.Header, error) {
	resp, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(w, resp.Body); err != nil {
		return nil, fmt.Errorf("the file from %s is incomplete: %w", c.base, err)
	}
	return resp.Header, nil
}
