package httpapi

import (
	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func (rq *request) listTxns() error {
	filter, form := rq.q.filter(), rq.q.form()
	if rq.q.flag("follow") {
		return rq.follow(filter)
	}
	if rq.q.err != nil {
		return rq.q.err
	}
	// Read first, so that following on from it may repeat a transaction but never skips one.
	out := wire.TxnPage{Txns: []*wire.Txn{}, Cursor: rq.c.Cursor()}
	page, err := rq.c.Txns(rq.r.Context(), filter)
	if err != nil {
		return err
	}
	out.Next = page.Next
	for _, t := range page.Txns {
		out.Txns = append(out.Txns, form.Txn(t))
	}
	return rq.reply(out, nil)
}

func (rq *request) showTxn() error {
	t, err := rq.findTxn()
	if t == nil {
		return err
	}
	return rq.reply(rq.q.form().Txn(t), nil)
}

func (rq *request) findTxn() (*canvass.Txn, error) {
	wait := rq.q.wait("timeout", defaultTimeout)
	if rq.q.text("wait") != "" {
		wait = rq.q.wait("wait", 0)
	}
	if rq.q.err != nil {
		return nil, rq.q.err
	}
	if !rq.q.flag("wait") || wait == 0 {
		return rq.c.Txn(rq.r.Context(), rq.arg)
	}
	ctx, cancel := rq.waitContext(wait)
	defer cancel()
	return rq.c.Wait(ctx, rq.arg)
}

func (rq *request) retryTxn() error {
	call := writeCall{queue: true, wait: true, timeout: rq.q.wait("timeout", defaultTimeout), form: rq.q.form()}
	if rq.q.err != nil {
		return rq.q.err
	}
	ctx, cancel := rq.writeContext(call.timeout)
	defer cancel()
	t, err := rq.c.Retry(ctx, rq.arg)
	return rq.answerWrite(&call, t, err)
}

func (rq *request) sync() error {
	timeout := rq.q.wait("timeout", defaultTimeout)
	if rq.q.err != nil {
		return rq.q.err
	}
	ctx, cancel := rq.waitContext(timeout)
	defer cancel()
	return rq.reply(map[string]bool{"synced": true}, rq.c.Sync(ctx))
}
