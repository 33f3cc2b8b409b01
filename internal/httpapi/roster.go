package httpapi

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/skip2/go-qrcode"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// joinTimeout allows for copying a cluster's data.
const joinTimeout = 10 * time.Minute

// transact runs an act that makes a transaction other than SQL, and answers with its outcome.
func (rq *request) transact(act func(context.Context) (*canvass.Txn, error)) error {
	timeout := rq.q.wait("timeout", defaultTimeout)
	if rq.q.err != nil {
		return rq.q.err
	}
	ctx, cancel := rq.writeContext(timeout)
	defer cancel()
	return rq.answerOutcome(act(ctx))
}

// onRoster makes the handler of an act on the member or invitation that the path names.
func onRoster(act func(*canvass.Cluster, context.Context, string) (*canvass.Txn, error)) func(*request) error {
	return func(rq *request) error {
		return rq.transact(func(ctx context.Context) (*canvass.Txn, error) { return act(rq.c, ctx, rq.arg) })
	}
}

func (rq *request) listMembers() error { return list(rq, "members", rq.c.Status().Members) }

func (rq *request) listInvitations() error { return list(rq, "invitations", rq.c.Invitations()) }

func (rq *request) invite() error {
	var in wire.InviteRequest
	timeout := rq.q.wait("timeout", defaultTimeout)
	if err := rq.decode(&in); err != nil {
		return err
	}
	ctx, cancel := rq.writeContext(timeout)
	defer cancel()
	inv, err := rq.c.Invite(ctx, canvass.InviteOptions{Uses: in.Uses, TTL: time.Duration(in.TTL), NoVote: in.NoVote, Role: in.Role})
	if err != nil {
		return err
	}
	out := struct {
		*canvass.Invitation
		QR string `json:"qr,omitempty"`
	}{Invitation: inv}
	if rq.q.flag("qr") {
		const pixelsPerModule = -6
		// The invitation stands even if it is too long to draw.
		if png, err := qrcode.Encode(inv.Token, qrcode.Low, pixelsPerModule); err == nil {
			out.QR = "data:image/png;base64," + base64.StdEncoding.EncodeToString(png)
		}
	}
	return rq.reply(out, nil)
}

// revoke takes the invitation in the body, since a URL may be logged on its way.
func (rq *request) revoke() error {
	var in wire.ClusterRequest
	if err := rq.decode(&in); err != nil {
		return err
	}
	return rq.transact(func(ctx context.Context) (*canvass.Txn, error) { return rq.c.Revoke(ctx, in.Invitation) })
}

func (rq *request) listClusters() error {
	if rq.q.flag("nearby") {
		nearby, err := rq.node.Nearby(rq.r.Context())
		if err != nil {
			return err
		}
		return list(rq, "nearby", nearby)
	}
	out := wire.Node{Name: rq.node.Name(), Addr: rq.node.Addr(), Clusters: []canvass.Status{}}
	for _, c := range rq.node.Clusters() {
		out.Clusters = append(out.Clusters, c.Status())
	}
	return rq.reply(out, nil)
}

func (rq *request) showCluster() error { return rq.replyStatus(rq.node.Cluster(rq.arg)) }

func (rq *request) replyStatus(c *canvass.Cluster, err error) error {
	if err != nil {
		return err
	}
	return rq.reply(c.Status(), nil)
}

func (rq *request) enterCluster() error {
	var in wire.ClusterRequest
	timeout := rq.q.wait("timeout", joinTimeout)
	if err := rq.decode(&in); err != nil {
		return err
	}
	if (in.Name == "") == (in.Invitation == "") {
		return wire.Invalid(`give either "name", to create a cluster, or "invitation", to join one`)
	}
	ctx, cancel := rq.waitContext(timeout)
	defer cancel()
	if in.Name != "" {
		return rq.replyStatus(rq.node.Create(ctx, in.Name))
	}
	return rq.replyStatus(rq.node.Join(ctx, in.Invitation))
}

func (rq *request) leaveCluster() error {
	timeout := rq.q.wait("timeout", defaultTimeout)
	if rq.q.err != nil {
		return rq.q.err
	}
	ctx, cancel := rq.writeContext(timeout)
	defer cancel()
	return rq.reply(rq.node.Leave(ctx, rq.arg))
}
