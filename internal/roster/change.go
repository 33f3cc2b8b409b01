package roster

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// At is where in the log a change falls.
type At struct {
	Origin uint32
	Round  uint64
	// Time is the round's, in Unix milliseconds.
	Time int64
}

// Apply returns the roster after a change, or why the change is rejected.
func (r *Roster) Apply(c *pb.RosterChange, at At) (*Roster, error) {
	if err := r.Allows(at.Origin, c); err != nil {
		return r, err
	}
	next := &draft{old: r, rec: &pb.Roster{
		Version:     r.rec.Version + 1,
		Members:     slices.Clone(r.rec.Members),
		Invitations: slices.Clone(r.rec.Invitations),
		Engine:      r.rec.Engine,
	}}
	if err := next.apply(c, at); err != nil {
		return r, err
	}
	after := index(next.rec)
	switch {
	case len(after.voters) == 0:
		return r, errors.New("the last voter cannot be removed or demoted; promote another member first")
	case !slices.ContainsFunc(after.members, func(m *pb.Member) bool { return m.Role == pb.Role_ADMIN }):
		return r, errors.New("the last admin cannot be removed or leave, since nobody could invite again; admit another admin first")
	case len(after.voters) > MaxVoters:
		return r, fmt.Errorf("a cluster has at most %d voters", MaxVoters)
	}
	return after, nil
}

// Allows says why the origin's role does not allow a change, if it does not.
// Any member may admit the bearer of an invitation, be light server, or leave.
func (r *Roster) Allows(origin uint32, c *pb.RosterChange) error {
	by := r.Member(origin)
	if by == nil {
		return fmt.Errorf("member %d is not on the roster", origin)
	}
	if by.Removed && c.Kind != pb.RosterChange_RECOVER {
		return fmt.Errorf("%s %w", by.Name, ErrRemoved)
	}
	switch c.Kind {
	case pb.RosterChange_ADMIT, pb.RosterChange_RANK, pb.RosterChange_VOTERS, pb.RosterChange_RECOVER:
		return nil
	case pb.RosterChange_REMOVE:
		if c.Member.GetNumber() == origin {
			return nil
		}
	}
	if by.Role != pb.Role_ADMIN {
		return fmt.Errorf("%s is a %s, and only an admin may change the roster", by.Name, RoleName(by.Role))
	}
	return nil
}

// draft is a roster being changed. Its records are shared with the old one
// until edit copies them.
type draft struct {
	old *Roster
	rec *pb.Roster
}

func (d *draft) edit(number uint32) *pb.Member {
	m := d.rec.Members[number-1].CloneVT()
	d.rec.Members[number-1] = m
	return m
}

func (d *draft) editInvitation(inv *pb.Invitation) *pb.Invitation {
	i := slices.Index(d.rec.Invitations, inv)
	d.rec.Invitations[i] = inv.CloneVT()
	return d.rec.Invitations[i]
}

func (d *draft) apply(c *pb.RosterChange, at At) error {
	switch c.Kind {
	case pb.RosterChange_INVITE:
		return d.invite(c.Invitation, at)
	case pb.RosterChange_REVOKE:
		inv := d.old.Invitation(c.Invitation.GetKey())
		if inv == nil {
			return errors.New("there is no such invitation")
		}
		d.editInvitation(inv).Revoked = true
	case pb.RosterChange_ADMIT:
		return d.admit(c, at)
	case pb.RosterChange_REMOVE, pb.RosterChange_PROMOTE, pb.RosterChange_DEMOTE:
		return d.byHand(c.Kind, c.Member.GetNumber())
	case pb.RosterChange_RANK:
		d.edit(at.Origin).Rank = c.Member.GetRank()
	case pb.RosterChange_VOTERS:
		return d.setVoters(c)
	case pb.RosterChange_RECOVER:
		for _, m := range d.old.members {
			d.remove(m.Number)
		}
		m := d.edit(at.Origin)
		m.Removed, m.Voter, m.NoVote, m.Pinned, m.Role = false, true, false, false, pb.Role_ADMIN
		d.rec.Invitations = nil
	default:
		return fmt.Errorf("unknown roster change %d", c.Kind)
	}
	return nil
}

func (d *draft) invite(inv *pb.Invitation, at At) error {
	if len(inv.GetKey()) != ed25519.PublicKeySize || inv.Uses == 0 || d.old.Invitation(inv.Key) != nil ||
		inv.Role < pb.Role_ADMIN || inv.Role > pb.Role_READER {
		return errors.New("the invitation is malformed")
	}
	// Spent invitations stay while there is room, so that their bearers get the reason.
	if len(d.rec.Invitations) >= MaxInvitations {
		i := slices.IndexFunc(d.rec.Invitations, func(old *pb.Invitation) bool { return Usable(old, at.Time) != nil })
		if i < 0 {
			return fmt.Errorf("a cluster has at most %d open invitations; revoke one", MaxInvitations)
		}
		d.rec.Invitations = slices.Delete(d.rec.Invitations, i, i+1)
	}
	inv = inv.CloneVT()
	inv.By = at.Origin
	d.rec.Invitations = append(d.rec.Invitations, inv)
	return nil
}

// Usable says why an invitation admits nobody at this time, if so.
func Usable(inv *pb.Invitation, now int64) error {
	switch {
	case inv == nil:
		return errors.New("this cluster does not know the invitation")
	case inv.Revoked:
		return errors.New("the invitation was revoked")
	case inv.Used >= inv.Uses:
		return errors.New("the invitation is used up")
	case now > inv.Expires:
		return fmt.Errorf("the invitation expired at %s", time.UnixMilli(inv.Expires).UTC().Format(time.RFC3339))
	}
	return nil
}

func (d *draft) admit(c *pb.RosterChange, at At) error {
	inv, m := d.old.Invitation(c.Invitation.GetKey()), c.Member
	if err := errors.Join(Usable(inv, at.Time), CheckName(m.GetName())); err != nil {
		return err
	}
	switch known := d.old.ByKey(m.Key); {
	case len(m.Key) != ed25519.PublicKeySize:
		return errors.New("the admission is malformed")
	case len(m.Addrs) > MaxAddrs || slices.ContainsFunc(m.Addrs, func(a string) bool { return len(a) > MaxAddrBytes }):
		return fmt.Errorf("a member has at most %d addresses, of %d bytes each", MaxAddrs, MaxAddrBytes)
	case known != nil && !known.Removed:
		return fmt.Errorf("this node is a member already, as %s", known.Name)
	case d.old.ByName(m.Name) != nil:
		return fmt.Errorf("the name %q is taken: choose another, or remove that member first", m.Name)
	case len(d.old.members) >= MaxMembers:
		return fmt.Errorf("a cluster has at most %d members", MaxMembers)
	case len(d.rec.Members) >= lane.MaxLane:
		return fmt.Errorf("a cluster admits at most %d members in its life", lane.MaxLane)
	}
	d.editInvitation(inv).Used++
	joiner := m.CloneVT()
	d.rec.Members = append(d.rec.Members, &pb.Member{
		Number: uint32(len(d.rec.Members) + 1),
		Key:    joiner.Key, Name: joiner.Name, Rank: joiner.Rank, Addrs: joiner.Addrs,
		Role: inv.Role, NoVote: inv.NoVote, Since: at.Round,
	})
	return nil
}

func (d *draft) byHand(kind pb.RosterChange_Kind, number uint32) error {
	if m := d.old.Member(number); m == nil || m.Removed {
		return fmt.Errorf("%s is not a member", d.old.Name(number))
	}
	if kind == pb.RosterChange_REMOVE {
		d.remove(number)
		// Whoever has the device may have its invitations too.
		for _, inv := range d.old.rec.Invitations {
			if inv.By == number {
				d.editInvitation(inv).Revoked = true
			}
		}
		return nil
	}
	m, promote := d.edit(number), kind == pb.RosterChange_PROMOTE
	m.Voter, m.Pinned, m.NoVote = promote, promote, !promote
	return nil
}

func (d *draft) remove(number uint32) {
	m := d.edit(number)
	m.Removed, m.Voter, m.Addrs = true, false, nil
}

func (d *draft) setVoters(c *pb.RosterChange) error {
	if c.Expect != d.old.Version() {
		return errors.New("the roster changed before the light server's act was decided")
	}
	for _, m := range d.old.members {
		if voter := slices.Contains(c.Voters, m.Number); voter != m.Voter {
			d.edit(m.Number).Voter = voter
		}
	}
	return nil
}

// Describe puts a change into words.
func (r *Roster) Describe(c *pb.RosterChange) string {
	switch c.Kind {
	case pb.RosterChange_INVITE, pb.RosterChange_REVOKE:
		return strings.ToLower(c.Kind.String()) + " " + InvitationID(c.Invitation.GetKey())
	case pb.RosterChange_ADMIT:
		return "admit " + c.Member.GetName()
	case pb.RosterChange_REMOVE, pb.RosterChange_PROMOTE, pb.RosterChange_DEMOTE:
		return strings.ToLower(c.Kind.String()) + " " + r.Name(c.Member.GetNumber())
	case pb.RosterChange_RANK:
		return fmt.Sprintf("set rank %d", c.Member.GetRank())
	case pb.RosterChange_VOTERS:
		names := make([]string, len(c.Voters))
		for i, n := range c.Voters {
			names[i] = r.Name(n)
		}
		return "set voters " + strings.Join(names, ", ")
	case pb.RosterChange_RECOVER:
		return "recover as the only member"
	}
	return "change the roster"
}

// InvitationID is the public name of the invitation with this key.
func InvitationID(key []byte) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:6])
}

// RoleName is a role as users write it.
func RoleName(role pb.Role) string { return strings.ToLower(role.String()) }
