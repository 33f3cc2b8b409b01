package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

const (
	// openingWait is how long a stream with nothing to say holds back its
	// headers, so that a refusal at its start can still be an error status.
	openingWait = 50 * time.Millisecond
	// heartbeat keeps proxies from closing a quiet stream, and finds dead listeners.
	heartbeat = 15 * time.Second
)

func (rq *request) watch() error {
	level, form := rq.q.level(), rq.q.form()
	stmts, err := rq.statements()
	if err = errors.Join(err, rq.q.err); err != nil {
		return err
	}
	if len(stmts) > 1 {
		return wire.Invalid("watch takes one statement, not %d", len(stmts))
	}
	source := func(ctx context.Context) iter.Seq2[*canvass.Result, error] {
		return rq.c.Watch(ctx, level, stmts[0].SQL, stmts[0].Args...)
	}
	// Its first result, or the reason for none, is sure to come.
	return stream(rq, nil, heartbeat, source, func(r *canvass.Result) []byte {
		return form.AppendResult([]byte("data: "), r)
	})
}

func (rq *request) changes() error {
	form := rq.q.form()
	round := func() uint64 { return rq.c.Status().Round }
	since, preamble := rq.resumeFrom("since", round)
	rq.refuseBeyond("since", since, round)
	if rq.q.err != nil {
		return rq.q.err
	}
	source := func(ctx context.Context) iter.Seq2[canvass.RoundChanges, error] { return rq.c.Changes(ctx, since) }
	return stream(rq, preamble, openingWait, source, func(rc canvass.RoundChanges) []byte {
		return form.AppendChanges(fmt.Appendf(nil, "id: %d\ndata: ", rc.Round), rc)
	})
}

func (rq *request) follow(filter canvass.TxnFilter) error {
	form := rq.q.form()
	after, preamble := rq.resumeFrom("after", rq.c.Cursor)
	rq.refuseBeyond("after", after, rq.c.Cursor)
	if filter.State == canvass.Pending {
		rq.q.refuse("state", "committed, rejected or partial with follow, which reports transactions as they are decided")
	}
	if rq.q.err != nil {
		return rq.q.err
	}
	source := func(ctx context.Context) iter.Seq2[*canvass.Txn, error] { return rq.c.Follow(ctx, after, filter) }
	return stream(rq, preamble, openingWait, source, func(t *canvass.Txn) []byte {
		data, _ := json.Marshal(form.Txn(t)) // It holds nothing that JSON cannot.
		return fmt.Appendf(nil, "id: %d\ndata: %s", t.Cursor, data)
	})
}

// refuseBeyond refuses a place that the log has not reached on any member. One
// that is only ahead of this member, or may be, is waited for.
func (rq *request) refuseBeyond(param string, from uint64, now func() uint64) {
	if rq.q.err == nil && from > now() && rq.catchUp(2*time.Second) == nil && from > now() {
		rq.q.refuse(param, fmt.Sprintf("a place in this cluster's log, which ends at %d", now()))
	}
}

// resumeFrom returns where a stream starts. If that is now, the preamble tells
// the listener, so that it misses nothing should it reconnect before any event.
func (rq *request) resumeFrom(param string, now func() uint64) (from uint64, preamble []byte) {
	if last := rq.header("Last-Event-Id"); last != "" {
		from, err := strconv.ParseUint(last, 10, 64)
		if err != nil {
			rq.q.refuse("Last-Event-ID", "the id of an event of this stream")
		}
		return from, nil
	}
	if rq.q.flag(param) {
		return rq.q.number(param, 0), nil
	}
	from = now()
	return from, fmt.Appendf(nil, "id: %d\n\n", from)
}

// stream sends what source yields as server-sent events, until either side ends.
// A slow listener holds up only its own loop over source.
func stream[T any](rq *request, preamble []byte, patience time.Duration, source func(context.Context) iter.Seq2[T, error], encode func(T) []byte) error {
	ctx, cancel := rq.waitContext(0)
	events := make(chan []byte)
	end := context.Canceled
	go func() {
		defer close(events)
		for v, err := range source(ctx) {
			if err != nil {
				end = err
				return
			}
			select {
			case events <- append(encode(v), "\n\n"...):
			case <-ctx.Done():
				return
			}
		}
	}()
	defer func() {
		cancel()
		for range events { // The goroutine uses rq, which is about to be reused.
		}
	}()

	out := eventWriter{rq: rq, body: rq.download(), preamble: preamble}
	quiet := time.NewTimer(patience)
	defer quiet.Stop()
	for {
		event, more := []byte(": waiting\n\n"), true
		select {
		case event, more = <-events:
		case <-quiet.C:
		}
		if !more {
			return out.finish(end)
		}
		if !out.send(event) {
			return nil
		}
		quiet.Reset(heartbeat)
	}
}

type eventWriter struct {
	rq       *request
	body     *download
	preamble []byte
}

// send reports whether the listener is still there.
func (w *eventWriter) send(event []byte) bool {
	if !w.body.began {
		h := w.rq.w.Header()
		h.Set("Content-Type", "text/event-stream")
		h.Set("Cache-Control", "no-store")
		h.Set("X-Accel-Buffering", "no")
		event = append(w.preamble, event...)
	}
	_, err := w.body.Write(event)
	return err == nil
}

// finish tells the listener why the stream ends. Having missed something is
// always an event, since a browser's EventSource cannot read an error status.
func (w *eventWriter) finish(cause error) error {
	name := "error"
	if errors.Is(cause, canvass.ErrMissed) {
		name = "missed"
	} else if !w.body.began {
		return cause
	}
	_, reason := w.rq.explain(cause)
	data, _ := json.Marshal(reason)
	w.send(fmt.Appendf(nil, "event: %s\ndata: %s\n\n", name, data))
	return nil
}
