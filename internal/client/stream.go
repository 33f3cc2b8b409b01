package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"net/url"
	"strconv"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// Watch is canvass.Cluster.Watch. Like the other streams it does not reconnect:
// it ends by yielding the reason.
func (c *Client) Watch(ctx context.Context, level canvass.Level, sql string, args ...any) iter.Seq2[*canvass.Result, error] {
	request := func() (call, error) {
		return statements("/watch", url.Values{"level": {string(level)}}, []canvass.Statement{{SQL: sql, Args: args}})
	}
	return stream(ctx, c, request, func(data []byte) (*canvass.Result, error) {
		var r wire.Result
		err := json.Unmarshal(data, &r)
		return new(r.Decode()), err
	})
}

// Changes is canvass.Cluster.Changes.
func (c *Client) Changes(ctx context.Context, since uint64) iter.Seq2[canvass.RoundChanges, error] {
	r := get("/changes", url.Values{"since": {strconv.FormatUint(since, 10)}})
	return stream(ctx, c, func() (call, error) { return r, nil }, wire.DecodeChanges)
}

// Follow is canvass.Cluster.Follow.
func (c *Client) Follow(ctx context.Context, after uint64, f canvass.TxnFilter) iter.Seq2[*canvass.Txn, error] {
	r := get("/txns", filterQuery(f))
	r.query.Set("follow", "")
	r.query.Set("after", strconv.FormatUint(after, 10))
	return stream(ctx, c, func() (call, error) { return r, nil }, func(data []byte) (*canvass.Txn, error) {
		var t wire.Txn
		if err := json.Unmarshal(data, &t); err != nil {
			return nil, err
		}
		return t.Decode()
	})
}

func stream[T any](ctx context.Context, c *Client, request func() (call, error), decode func([]byte) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r, err := request()
		if err == nil {
			err = c.events(ctx, r, func(data []byte) (bool, error) {
				v, err := decode(data)
				return err == nil && yield(v, nil), err
			})
		}
		if err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

// events passes each event's data to each, until that says to stop. A node
// writes an event's data on one line, and names only the event that ends a stream.
func (c *Client) events(ctx context.Context, r call, each func(data []byte) (more bool, err error)) error {
	resp, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	lines, last := bufio.NewReader(resp.Body), false
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return c.lost(ctx, r, err)
		}
		last = last || bytes.HasPrefix(line, []byte("event: "))
		data, ok := bytes.CutPrefix(line, []byte("data: "))
		if !ok {
			continue
		}
		if last {
			var e wire.Error
			if err := json.Unmarshal(data, &e); err != nil {
				return err
			}
			return e.Decode()
		}
		if more, err := each(data); !more {
			return err
		}
	}
}
