package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// Status is canvass.Cluster.Status.
func (c *Client) Status(ctx context.Context) (canvass.Status, error) {
	var a struct{ Canvass canvass.Status }
	err := c.do(ctx, get("/status", nil), &a)
	if err == nil && a.Canvass.Name == "" {
		err = fmt.Errorf("%s does not answer like a Canvass node", c.base)
	}
	return a.Canvass, err
}

// Ready is canvass.Cluster.Ready.
func (c *Client) Ready(ctx context.Context) error {
	resp, err := c.open(ctx, get("/readyz", nil))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// Stats is canvass.Cluster.Stats.
func (c *Client) Stats(ctx context.Context) (canvass.Stats, error) {
	var s wire.Stats
	err := c.do(ctx, get("/stats", nil), &s)
	return s.Decode(), err
}

// Members lists the cluster's members, this node included.
func (c *Client) Members(ctx context.Context) ([]canvass.Member, error) {
	var a struct{ Members []canvass.Member }
	err := c.do(ctx, get("/members", nil), &a)
	return a.Members, err
}

// Remove is canvass.Cluster.Remove.
func (c *Client) Remove(ctx context.Context, member string) (*canvass.Txn, error) {
	return c.transact(ctx, change(http.MethodDelete, "/members/"+url.PathEscape(member), nil))
}

// Promote is canvass.Cluster.Promote.
func (c *Client) Promote(ctx context.Context, member string) (*canvass.Txn, error) {
	return c.transact(ctx, change(http.MethodPost, "/members/"+url.PathEscape(member)+"/promote", nil))
}

// Demote is canvass.Cluster.Demote.
func (c *Client) Demote(ctx context.Context, member string) (*canvass.Txn, error) {
	return c.transact(ctx, change(http.MethodPost, "/members/"+url.PathEscape(member)+"/demote", nil))
}

// Invite is canvass.Cluster.Invite.
func (c *Client) Invite(ctx context.Context, o canvass.InviteOptions) (*canvass.Invitation, error) {
	r := change(http.MethodPost, "/invitations", wire.InviteRequest{Uses: o.Uses, TTL: wire.Duration(o.TTL), NoVote: o.NoVote, Role: o.Role})
	var inv canvass.Invitation
	if err := c.timed(ctx, r, "timeout", maxWait, &inv); err != nil {
		return nil, err
	}
	return &inv, nil
}

// Invitations is canvass.Cluster.Invitations.
func (c *Client) Invitations(ctx context.Context) ([]canvass.Invitation, error) {
	var a struct{ Invitations []canvass.Invitation }
	err := c.do(ctx, get("/invitations", nil), &a)
	return a.Invitations, err
}

// Revoke is canvass.Cluster.Revoke.
func (c *Client) Revoke(ctx context.Context, invitation string) (*canvass.Txn, error) {
	return c.transact(ctx, change(http.MethodPost, "/invitations/revoke", wire.ClusterRequest{Invitation: invitation}))
}

// Clusters gives the status of each of the node's clusters, in the order entered.
func (c *Client) Clusters(ctx context.Context) ([]canvass.Status, error) {
	var n wire.Node
	err := c.Cluster("").do(ctx, get("/clusters", nil), &n)
	return n.Clusters, err
}

// Nearby is canvass.Node.Nearby.
func (c *Client) Nearby(ctx context.Context) ([]canvass.NearbyCluster, error) {
	var a struct{ Nearby []canvass.NearbyCluster }
	err := c.Cluster("").do(ctx, get("/clusters", url.Values{"nearby": {""}}), &a)
	return a.Nearby, err
}

// Create is canvass.Node.Create. It gives the new cluster's status.
func (c *Client) Create(ctx context.Context, name string) (canvass.Status, error) {
	return c.enter(ctx, wire.ClusterRequest{Name: name})
}

// Join is canvass.Node.Join. It gives the joined cluster's status.
func (c *Client) Join(ctx context.Context, invitation string) (canvass.Status, error) {
	return c.enter(ctx, wire.ClusterRequest{Invitation: invitation})
}

func (c *Client) enter(ctx context.Context, r wire.ClusterRequest) (canvass.Status, error) {
	var s canvass.Status
	err := c.Cluster("").timed(ctx, change(http.MethodPost, "/clusters", r), "timeout", maxWait, &s)
	return s, err
}

// Leave is canvass.Node.Leave.
func (c *Client) Leave(ctx context.Context, name string) (left canvass.Departure, err error) {
	err = c.Cluster("").timed(ctx, change(http.MethodDelete, "/clusters/"+url.PathEscape(name), nil), "timeout", maxWait, &left)
	return left, err
}
