package roster

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

const expiry = 1000

func secret(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func key(name string) []byte { return secret(name).Public().(ed25519.PublicKey) }

func invite(name string, uses uint32, role pb.Role) *pb.RosterChange {
	return &pb.RosterChange{Kind: pb.RosterChange_INVITE, Invitation: &pb.Invitation{Key: key(name), Uses: uses, Expires: expiry, Role: role}}
}

func revoke(name string) *pb.RosterChange {
	return &pb.RosterChange{Kind: pb.RosterChange_REVOKE, Invitation: &pb.Invitation{Key: key(name)}}
}

func admit(invitation, name string) *pb.RosterChange {
	return &pb.RosterChange{
		Kind: pb.RosterChange_ADMIT, Invitation: &pb.Invitation{Key: key(invitation)},
		Member: &pb.Member{Key: key(name), Name: name},
	}
}

func byHand(kind pb.RosterChange_Kind, number uint32) *pb.RosterChange {
	return &pb.RosterChange{Kind: kind, Member: &pb.Member{Number: number}}
}

func remove(n uint32) *pb.RosterChange  { return byHand(pb.RosterChange_REMOVE, n) }
func promote(n uint32) *pb.RosterChange { return byHand(pb.RosterChange_PROMOTE, n) }
func demote(n uint32) *pb.RosterChange  { return byHand(pb.RosterChange_DEMOTE, n) }

// cluster is a roster under test.
type cluster struct {
	*Roster
	t   *testing.T
	now int64
}

// newCluster has admins m1 to mN, admitted by the invitation "open".
func newCluster(t *testing.T, n int, voters ...uint32) *cluster {
	c := &cluster{Roster: Found(&pb.Member{Key: key("m1"), Name: "m1"}, 1), t: t}
	c.do(1, invite("open", 2*MaxMembers, pb.Role_ADMIN))
	for i := 2; i <= n; i++ {
		c.do(1, admit("open", fmt.Sprint("m", i)))
	}
	if len(voters) > 0 {
		c.do(1, c.setVoters(voters...))
	}
	return c
}

func (c *cluster) setVoters(voters ...uint32) *pb.RosterChange {
	return &pb.RosterChange{Kind: pb.RosterChange_VOTERS, Voters: voters, Expect: c.Version()}
}

// try applies a change, and checks that the old roster is left as it was.
func (c *cluster) try(origin uint32, change *pb.RosterChange) (*Roster, error) {
	c.t.Helper()
	before := c.Encode().CloneVT()
	next, err := c.Apply(change, At{Origin: origin, Round: 7, Time: c.now})
	if !before.EqualVT(c.Encode()) {
		c.t.Fatalf("%s changed the old roster", c.Describe(change))
	}
	return next, err
}

func (c *cluster) do(origin uint32, change *pb.RosterChange) {
	c.t.Helper()
	next, err := c.try(origin, change)
	if err != nil || next.Version() != c.Version()+1 {
		c.t.Fatalf("%s: version %d after %d, %v", c.Describe(change), next.Version(), c.Version(), err)
	}
	c.Roster = next
}

func (c *cluster) refuse(origin uint32, change *pb.RosterChange, reason string) {
	c.t.Helper()
	if next, err := c.try(origin, change); err == nil || !strings.Contains(err.Error(), reason) || next != c.Roster {
		c.t.Errorf("%s: %v, want a refusal with %q", c.Describe(change), err, reason)
	}
}

func TestFounderIsAnEligibleVoter(t *testing.T) {
	r := Found(&pb.Member{Key: key("m1"), Name: "m1", NoVote: true}, 1)
	if !slices.Equal(r.Voters(), []uint32{1}) || r.Target() != 1 {
		t.Errorf("voters %v, target %d", r.Voters(), r.Target())
	}
}

func TestJoinerGetsWhatTheInvitationGives(t *testing.T) {
	c := newCluster(t, 1)
	inv := invite("till", 1, pb.Role_READER)
	inv.Invitation.NoVote = true
	c.do(1, inv)
	greedy := admit("till", "a")
	greedy.Member.Voter, greedy.Member.Pinned, greedy.Member.Number, greedy.Member.Rank = true, true, 9, 3
	c.do(1, greedy)
	want := &pb.Member{Number: 2, Key: key("a"), Name: "a", Role: pb.Role_READER, Rank: 3, NoVote: true, Since: 7}
	if got := c.ByName("a"); !got.EqualVT(want) {
		t.Errorf("admitted %v, want %v", got, want)
	}
}

func TestInvitationsRunOut(t *testing.T) {
	c := newCluster(t, 2)
	c.refuse(1, admit("unheard", "a"), "does not know")
	c.refuse(1, revoke("unheard"), "no such invitation")
	c.refuse(1, invite("open", 1, pb.Role_ADMIN), "malformed")
	c.refuse(1, invite("useless", 0, pb.Role_ADMIN), "malformed")
	c.refuse(1, invite("odd", 1, 7), "malformed")

	c.do(1, invite("once", 1, pb.Role_WRITER))
	c.refuse(1, admit("once", "m2"), "member already")
	c.do(2, admit("once", "a"))
	c.refuse(1, admit("once", "b"), "used up")

	c.do(1, invite("regretted", 1, pb.Role_WRITER))
	c.do(2, revoke("regretted"))
	c.refuse(1, admit("regretted", "b"), "revoked")

	c.do(2, invite("stolen", 1, pb.Role_ADMIN))
	c.do(1, remove(2))
	c.refuse(1, admit("stolen", "b"), "revoked")

	c.now = expiry
	c.do(1, admit("open", "b"))
	c.now++
	c.refuse(1, admit("open", "c"), "expired")
}

func TestBadAdmissions(t *testing.T) {
	c := newCluster(t, 2)
	for reason, spoil := range map[string]func(*pb.Member){
		"empty":          func(m *pb.Member) { m.Name = "" },
		"longer":         func(m *pb.Member) { m.Name = strings.Repeat("x", MaxNameBytes+1) },
		"control":        func(m *pb.Member) { m.Name = "a\x1b[0m" },
		"UTF-8":          func(m *pb.Member) { m.Name = "a\xff" },
		"space":          func(m *pb.Member) { m.Name = "a " },
		"taken":          func(m *pb.Member) { m.Name = "m2" },
		"malformed":      func(m *pb.Member) { m.Key = m.Key[1:] },
		"16 addresses":   func(m *pb.Member) { m.Addrs = make([]string, MaxAddrs+1) },
		"300 bytes each": func(m *pb.Member) { m.Addrs = []string{strings.Repeat("x", MaxAddrBytes+1)} },
	} {
		change := admit("open", "a")
		spoil(change.Member)
		c.refuse(1, change, reason)
	}
}

func TestChangesWithNoFieldsAreRefused(t *testing.T) {
	c := newCluster(t, 2)
	for kind := range pb.RosterChange_RECOVER + 2 {
		if kind != pb.RosterChange_RANK && kind != pb.RosterChange_RECOVER {
			c.refuse(1, &pb.RosterChange{Kind: kind}, "")
		}
	}
	c.refuse(9, remove(2), "not on the roster")
}

func TestOnlyAdminsChangeOthers(t *testing.T) {
	for _, role := range []pb.Role{pb.Role_WRITER, pb.Role_READER} {
		c := newCluster(t, 2)
		c.do(1, invite("limited", 2, role))
		c.do(1, admit("limited", "a"))
		for _, change := range []*pb.RosterChange{invite("x", 1, role), revoke("open"), remove(2), promote(3), demote(2)} {
			c.refuse(3, change, "is a "+RoleName(role))
		}
		c.do(3, admit("limited", "b"))
		c.do(3, &pb.RosterChange{Kind: pb.RosterChange_RANK, Member: &pb.Member{Number: 1, Rank: 5}})
		if c.Member(1).Rank != 0 || c.Member(3).Rank != 5 {
			t.Error("a member must set its own rank and no other")
		}
		c.do(3, c.setVoters(1, 2, 3))
		c.do(3, remove(3))
	}
}

func TestRemoval(t *testing.T) {
	c := newCluster(t, 3, 1, 2)
	c.do(1, remove(2))
	c.refuse(1, remove(2), "not a member")
	c.refuse(1, promote(2), "not a member")
	c.refuse(2, remove(3), ErrRemoved.Error())
	for _, change := range []*pb.RosterChange{remove(1), demote(1), c.setVoters(2)} {
		c.refuse(3, change, "last voter")
	}
	c.do(1, admit("open", "m2"))
	if m := c.ByKey(key("m2")); m.Number != 4 || m.Voter || !c.Member(2).Removed {
		t.Errorf("came back as %v", m)
	}
}

func TestLastAdminStays(t *testing.T) {
	c := newCluster(t, 2)
	c.do(1, invite("limited", 1, pb.Role_WRITER))
	c.do(1, admit("limited", "w"))
	c.do(1, promote(3))
	c.do(1, remove(1))
	c.refuse(2, remove(2), "last admin")
}

func TestStaleActIsRefused(t *testing.T) {
	c := newCluster(t, 3)
	act := c.setVoters(1, 2, 3)
	c.do(1, demote(3))
	c.refuse(1, act, "roster changed")
}

func TestRecoverLeavesOneAdminVoter(t *testing.T) {
	c := newCluster(t, 3, 1, 2, 3)
	c.do(1, remove(3))
	c.do(3, &pb.RosterChange{Kind: pb.RosterChange_RECOVER})
	if len(c.Members()) != 1 || !slices.Equal(c.Voters(), []uint32{3}) || len(c.Invitations()) > 0 {
		t.Errorf("recovered as %v", c.Encode())
	}
	c.do(3, invite("new", 1, pb.Role_ADMIN))
}

func TestLimits(t *testing.T) {
	c := newCluster(t, MaxMembers)
	c.refuse(1, admit("open", "a"), "at most 1000 members")

	c = newCluster(t, MaxVoters+1)
	for n := range uint32(MaxVoters) {
		c.do(1, promote(n+1))
	}
	c.refuse(1, promote(MaxVoters+1), "at most 15 voters")

	for i := 1; i < MaxInvitations; i++ {
		c.do(1, invite(fmt.Sprint(i), 1, pb.Role_WRITER))
	}
	c.refuse(1, invite("more", 1, pb.Role_WRITER), "revoke one")
	c.do(1, revoke("5"))
	c.do(1, invite("more", 1, pb.Role_WRITER))
	if len(c.Invitations()) != MaxInvitations || c.Invitation(key("5")) != nil {
		t.Error("the spent invitation did not make room")
	}
}

func TestDecode(t *testing.T) {
	c := newCluster(t, 3, 2, 3)
	if r, err := Decode(c.Encode()); err != nil || !slices.Equal(r.Voters(), c.Voters()) {
		t.Fatalf("decoded %v, %v", r, err)
	}
	members := c.Encode().Members
	for _, rec := range []*pb.Roster{nil, {Members: members[:1]}, {Members: members[1:]}, {Members: []*pb.Member{nil}}} {
		if _, err := Decode(rec); err == nil {
			t.Errorf("took %v", rec)
		}
	}
}
