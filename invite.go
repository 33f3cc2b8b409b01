package canvass

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/invite"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

// InviteOptions says whom an invitation admits.
type InviteOptions struct {
	// Uses is how many nodes may join by it. The default is 1.
	Uses int
	// TTL is how long it lasts. The default is DefaultInvitationTTL.
	TTL time.Duration
	// NoVote keeps the light server from making its joiners voters.
	NoVote bool
	// Role is its joiners'. The default is Admin.
	Role Role
}

// Invitation lets nodes join a cluster.
type Invitation struct {
	ID string `json:"id"`
	// Token is the secret to give to the joiner. Only Invite returns it.
	Token   string    `json:"token,omitempty"`
	Uses    int       `json:"uses"`
	Used    int       `json:"used"`
	Expires time.Time `json:"expires"`
	Role    Role      `json:"role"`
	NoVote  bool      `json:"no_vote"`
	// By is the member that made it. Removing that member revokes it.
	By string `json:"by"`
}

// Invite makes an invitation. It needs a majority in reach.
func (c *Cluster) Invite(ctx context.Context, o InviteOptions) (*Invitation, error) {
	role := slices.Index([]Role{Admin, Writer, Reader}, cmp.Or(o.Role, Admin))
	switch {
	case role < 0:
		return nil, errorOf(ErrInvalid, "%q is not a role: use admin, writer or reader", o.Role)
	case o.Uses < 0 || o.Uses > roster.MaxMembers:
		return nil, errorOf(ErrInvalid, "an invitation has 1 to %d uses", roster.MaxMembers)
	case o.TTL < 0:
		return nil, errorOf(ErrInvalid, "an invitation's time to live cannot be negative")
	}
	secret := invite.New(&pb.Token{Cluster: c.entry.ID, Name: c.Name(), Former: c.entry.Former, Contacts: c.contacts()})
	token, err := secret.Text()
	if err != nil {
		return nil, err
	}
	rec := &pb.Invitation{
		Key: secret.Key(), Uses: uint32(cmp.Or(o.Uses, 1)), Role: pb.Role(role), NoVote: o.NoVote, By: c.entry.Number,
		Expires: time.Now().Add(cmp.Or(o.TTL, DefaultInvitationTTL)).UnixMilli(),
	}
	if _, err := c.changeRoster(ctx, &pb.RosterChange{Kind: pb.RosterChange_INVITE, Invitation: rec}, true); err != nil {
		return nil, err
	}
	shown := showInvitation(c.roster(), rec)
	shown.Token = token
	return &shown, nil
}

// contacts is whom a joiner may ask: this node and, in case it is gone by then,
// a few voters in reach. Any other member will do if the joiner finds it.
func (c *Cluster) contacts() []*pb.Contact {
	const others, addrsEach = 4, 3
	own := c.node.addrs()
	contacts := []*pb.Contact{{Key: c.node.publicKey(), Addrs: own[:min(len(own), 2*addrsEach)]}}
	members, _, _ := c.survey(own)
	slices.SortStableFunc(members, func(a, b whereabouts) int { return cmp.Compare(btoi(b.Voter), btoi(a.Voter)) })
	for _, w := range members {
		if addrs := c.node.finder.locate(w); w.reachable && len(addrs) > 0 && len(contacts) <= others {
			contacts = append(contacts, &pb.Contact{Key: w.Key, Addrs: addrs[:min(len(addrs), addrsEach)]})
		}
	}
	return contacts
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func showInvitation(r *roster.Roster, inv *pb.Invitation) Invitation {
	return Invitation{
		ID: roster.InvitationID(inv.Key), Uses: int(inv.Uses), Used: int(inv.Used), Expires: time.UnixMilli(inv.Expires).UTC(),
		Role: Role(roster.RoleName(inv.Role)), NoVote: inv.NoVote, By: r.Name(inv.By),
	}
}

// Invitations lists those that can still be used.
func (c *Cluster) Invitations() []Invitation {
	r, list := c.roster(), []Invitation{}
	for _, inv := range r.Invitations() {
		if roster.Usable(inv, time.Now().UnixMilli()) == nil {
			list = append(list, showInvitation(r, inv))
		}
	}
	return list
}

func findInvitation(r *roster.Roster, id string) *pb.Invitation {
	for _, inv := range r.Invitations() {
		if roster.InvitationID(inv.Key) == id {
			return inv
		}
	}
	return nil
}

// Revoke ends an invitation, named by its ID or its token. It is stored even
// when cut off, and returns as Submit does.
func (c *Cluster) Revoke(ctx context.Context, invitation string) (*Txn, error) {
	if token, err := invite.Parse(invitation); err == nil {
		invitation = token.ID()
	}
	inv := findInvitation(c.roster(), invitation)
	if inv == nil {
		return nil, errorOf(ErrNotFound, "this cluster has no such invitation")
	}
	return c.changeRoster(ctx, &pb.RosterChange{Kind: pb.RosterChange_REVOKE, Invitation: &pb.Invitation{Key: inv.Key}}, false)
}

func parseInvitation(text string) (*invite.Invitation, error) {
	invitation, err := invite.Parse(text)
	if err != nil {
		return nil, &kindError{ErrInvalid, err}
	}
	return invitation, checkClusterName(invitation.Name)
}
