package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// defaultTimeout ends a wait before stock clients give up, at 10 s, and resend.
const defaultTimeout = 8 * time.Second

// writeCall is what a request's parameters ask of a write. Nothing in it
// depends on net/http.
type writeCall struct {
	write canvass.Write
	// queue is set if pending is an answer that the caller expects.
	queue, wait bool
	timeout     time.Duration
	form        wire.Form
	// start is set if timings were asked for.
	start time.Time
}

func parseWrite(q *params, queueAll bool) (writeCall, error) {
	call := writeCall{queue: q.flag("queue"), wait: q.flag("wait"), timeout: q.wait("timeout", defaultTimeout), form: q.form(), start: q.timings()}
	if !call.queue && queueAll {
		call.queue, call.wait = true, true
	}
	call.write = canvass.Write{
		Separate: !q.flag("transaction") && (!call.queue || q.flag("separate")),
		Priority: q.upTo("priority", canvass.MaxPriority),
		Key:      q.given("id"),
		Requires: q.given("requires"),
		Expires:  q.duration("expires", 0),
		Lock:     q.number("lock", 0),
		Force:    q.flag("force"),
		Migrate:  q.flag("migrate"),
	}
	// The library reads a zero as no guard at all.
	if call.write.Lock == 0 && q.flag("lock") {
		q.refuse("lock", "the token of a granted lock")
	}
	if call.write.Expires == 0 && q.flag("expires") {
		q.refuse("expires", "longer than zero")
	}
	return call, q.err
}

func (p *params) timings() time.Time {
	if p.flag("timings") {
		return time.Now()
	}
	return time.Time{}
}

func (call *writeCall) run(ctx context.Context, c *canvass.Cluster) (*canvass.Txn, error) {
	switch {
	case !call.queue:
		return c.Execute(ctx, call.write)
	case call.wait:
		return c.Submit(ctx, call.write)
	default:
		return c.Queue(ctx, call.write)
	}
}

// appendAnswer appends the answer to a write that was stored, or was refused on
// the tentative view, without its closing brace. err is what came with t.
func (call *writeCall) appendAnswer(dst []byte, t *canvass.Txn, err error) []byte {
	dst = call.form.AppendResults(append(dst, `{"results":`...), call.slots(t))
	if t.ID == "" {
		dst = wire.AppendString(append(dst, `,"error":`...), t.Error)
	} else {
		dst = call.appendTxn(append(dst, `,"txn":`...), t)
	}
	if call.queue {
		// gorqlite panics without one. Ours is the origin's own count.
		_, count, _ := strings.Cut(t.ID, "-")
		n, _ := strconv.ParseUint("0"+count, 10, 64)
		dst = strconv.AppendUint(append(dst, `,"sequence_number":`...), n, 10)
	}
	if timedOut(err) {
		dst = append(dst, `,"timed_out":true`...)
	}
	return appendTime(dst, call.start)
}

func (call *writeCall) appendTxn(dst []byte, t *canvass.Txn) []byte {
	if call.form.Exact {
		head, _ := json.Marshal(wire.TxnHead(t)) // It holds nothing that JSON cannot.
		return append(dst, head...)
	}
	dst = wire.AppendString(append(dst, `{"id":`...), t.ID)
	dst = wire.AppendString(append(dst, `,"state":`...), string(t.State))
	dst = strconv.AppendUint(append(dst, `,"round":`...), t.Round, 10)
	if t.Error != "" {
		dst = wire.AppendString(append(dst, `,"error":`...), t.Error)
	}
	if t.Repeats != "" {
		dst = wire.AppendString(append(dst, `,"repeats":`...), t.Repeats)
	}
	return append(dst, '}')
}

// slots returns the results as stock clients need them: they index the first
// without looking, and see a failure only if it is in a slot.
func (call *writeCall) slots(t *canvass.Txn) []canvass.Result {
	fill := func(message string) []canvass.Result { return failAll(call.write.Statements, message) }
	switch {
	case call.form.Exact:
		return t.Results
	case t.State == canvass.Pending && t.ID != "" && !call.queue:
		return fill(fmt.Sprintf("transaction %s is stored but still pending; do not resend it; GET /txns/%[1]s gives its outcome", t.ID))
	case t.Error != "" && !slices.ContainsFunc(t.Results, func(r canvass.Result) bool { return r.Error != "" }):
		return fill(t.Error)
	case len(t.Results) == 0:
		return fill("")
	default:
		return t.Results
	}
}

func timedOut(err error) bool {
	if err == nil {
		return false
	}
	pending, ok := errors.AsType[*canvass.PendingError](err)
	return ok && pending.Cause != nil
}

func appendTime(dst []byte, start time.Time) []byte {
	if start.IsZero() {
		return dst
	}
	return strconv.AppendFloat(append(dst, `,"time":`...), time.Since(start).Seconds(), 'f', -1, 64)
}

func (rq *request) execute() error {
	stmts, err := rq.statements()
	if err != nil {
		return err
	}
	return rq.store(stmts)
}

func (rq *request) store(stmts []canvass.Statement) error {
	call, err := parseWrite(&rq.q, rq.QueueWrites)
	if err != nil {
		return err
	}
	call.write.Statements = stmts
	ctx, cancel := rq.writeContext(call.timeout)
	defer cancel()
	t, err := call.run(ctx, rq.c)
	return rq.answerWrite(&call, t, err)
}

func (rq *request) answerWrite(call *writeCall, t *canvass.Txn, err error) error {
	switch {
	case t != nil:
		rq.out = append(call.appendAnswer(rq.out[:0], t, err), "}\n"...)
		rq.send(http.StatusOK, rq.out)
		return nil
	case errors.Is(err, canvass.ErrNoMajority):
		return fmt.Errorf("%w; nothing was stored; add ?queue to store the write until a majority can decide it", err)
	default:
		return err
	}
}

// answerOutcome answers a request that makes a transaction other than SQL.
func (rq *request) answerOutcome(t *canvass.Txn, err error) error {
	if t == nil {
		t = wire.TxnIn(err)
	}
	if t == nil || t.ID == "" {
		return rq.reply(wire.Answer{}, err)
	}
	answer := wire.Answer{Txn: rq.q.form().Txn(t), TimedOut: timedOut(err)}
	if err != nil {
		answer.Error = err.Error()
	}
	return rq.reply(answer, nil)
}
