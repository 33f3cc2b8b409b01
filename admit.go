package canvass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/canvassdb/canvass/internal/invite"
	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/roster"
)

// admit answers a joiner. Any member may: the invitation is the authority, and
// the log judges its uses and its expiry.
func (n *Node) admit(link *mesh.Link, req *pb.JoinRequest) *pb.JoinReply {
	c := n.clusterByID(req.Cluster)
	if c == nil {
		return &pb.JoinReply{Error: n.Name() + " is not in the cluster that the invitation is for", Final: true}
	}
	ctx, cancel := context.WithTimeout(c.ctx, askPatience)
	defer cancel()
	joiner := link.Key()
	inv := findInvitation(c.roster(), req.Invitation)
	if inv == nil || !invite.Signed(inv.Key, c.entry.ID, joiner[:], req.Signature) {
		c.log.Debug("refused a joiner with an unknown invitation", "from", link.Remote())
		return &pb.JoinReply{Error: "the cluster does not know this invitation", Final: true}
	}
	link.Trust()
	defer n.hold(link)()
	reply := &pb.JoinReply{Proof: invite.Proof(inv.Key, joiner[:], n.publicKey())}
	member, final, err := c.enrol(ctx, inv, &pb.Member{Key: joiner[:], Name: req.Name, Rank: req.Rank, Addrs: mergeAddrs([]string{link.Remote()}, req.Addrs)})
	if err != nil {
		reply.Error, reply.Final = err.Error(), final
		return reply
	}
	c.log.Info("admitted a member", "member", member.Name)
	reply.Number, reply.Round = member.Number, member.Since
	reply.Chain = append(slices.Clone(c.claim.Chain), roster.Vouch(n.key, c.entry.ID, member.Key, member.Number))
	return reply
}

// enrol commits a joiner's admission, unless an earlier attempt did.
func (c *Cluster) enrol(ctx context.Context, inv *pb.Invitation, joiner *pb.Member) (member *pb.Member, final bool, err error) {
	was, err := c.enrolment(ctx, joiner.Key)
	switch {
	case was.wrote:
		return nil, true, fmt.Errorf("this node's key has already voted or written as %s, so its folder is an old copy; use an empty folder", was.member.Name)
	case was.member != nil || err != nil:
		return was.member, false, err
	}
	change := &pb.RosterChange{Kind: pb.RosterChange_ADMIT, Invitation: &pb.Invitation{Key: inv.Key}, Member: joiner}
	// Trying it first keeps a bearer of a spent invitation from filling the log. On a
	// later roster, the use may have gone to this joiner's own earlier attempt.
	if _, err := was.roster.Apply(change, roster.At{Origin: c.entry.Number, Time: time.Now().UnixMilli()}); err != nil {
		return nil, true, err
	}
	txn, err := c.changeRoster(ctx, change, true)
	now, unsure := c.enrolment(ctx, joiner.Key)
	switch {
	case now.member != nil:
		return now.member, false, nil
	case unsure == nil && txn != nil && txn.State == Rejected:
		return nil, true, errors.New(txn.Error)
	}
	return nil, false, cmp.Or(unsure, err, fmt.Errorf("%s cannot admit anyone just now", c.node.Name()))
}

// enrolment is how a key stands on a roster.
type enrolment struct {
	roster *roster.Roster
	// member is nil unless the key is a present member's.
	member *pb.Member
	wrote  bool
}

// enrolment gives only what is on disk, since the joiner will act on it.
func (c *Cluster) enrolment(ctx context.Context, key []byte) (e enrolment, err error) {
	err = c.driver.Settle(ctx, func(r *replica.Replica) error {
		e.roster = r.Roster()
		if m := e.roster.ByKey(key); m != nil && !m.Removed {
			e.member, e.wrote = m, m.Voter || r.Log().Head(m.Number).Seq > 0
		}
		return nil
	})
	if err != nil {
		return enrolment{}, err
	}
	return e, nil
}
