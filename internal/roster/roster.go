// Package roster is who belongs to a cluster, with what role and vote, as the
// log has it. The package is pure: no goroutine, clock, random source, file or
// socket.
package roster

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/canvassdb/canvass/internal/pb"
)

// Limits.
const (
	MaxMembers     = 1000
	MaxVoters      = 15
	MaxInvitations = 1024
	MaxNameBytes   = 64
	MaxAddrs       = 16
	MaxAddrBytes   = 300
	// AutoVoters is the most voters that the light server keeps by itself.
	AutoVoters = 5
)

// Roster is the roster at one point of the log. It never changes, and neither
// do the records that it returns.
type Roster struct {
	rec     *pb.Roster
	members []*pb.Member // those not removed
	voters  []uint32
}

// Found returns the roster of a new cluster, whose founder is its one voter.
func Found(founder *pb.Member, engine uint32) *Roster {
	m := founder.CloneVT()
	m.Number, m.Voter, m.NoVote, m.Role = 1, true, false, pb.Role_ADMIN
	return index(&pb.Roster{Version: 1, Members: []*pb.Member{m}, Engine: engine})
}

// Decode checks a stored roster, and keeps it.
func Decode(rec *pb.Roster) (*Roster, error) {
	for i, m := range rec.GetMembers() {
		if m.GetNumber() != uint32(i+1) || len(m.Key) != ed25519.PublicKeySize {
			return nil, fmt.Errorf("roster entry %d is malformed", i+1)
		}
	}
	r := index(rec)
	if len(r.voters) == 0 {
		return nil, errors.New("roster has no voter")
	}
	return r, nil
}

func index(rec *pb.Roster) *Roster {
	r := &Roster{rec: rec}
	for _, m := range rec.GetMembers() {
		if m.Removed {
			continue
		}
		r.members = append(r.members, m)
		if m.Voter {
			r.voters = append(r.voters, m.Number)
		}
	}
	return r
}

// Encode returns the roster as it is stored and sent.
func (r *Roster) Encode() *pb.Roster { return r.rec }

// Version rises with each change.
func (r *Roster) Version() uint64 { return r.rec.Version }

// Engine is the SQL engine version in force.
func (r *Roster) Engine() uint32 { return r.rec.Engine }

// Members returns those not removed, in order of number.
func (r *Roster) Members() []*pb.Member { return r.members }

// Voters returns the voters' numbers, ascending.
func (r *Roster) Voters() []uint32 { return r.voters }

// Invitations returns the invitations remembered, usable or not.
func (r *Roster) Invitations() []*pb.Invitation { return r.rec.Invitations }

// Member returns a member, removed or not, or nil if the number is not given out yet.
func (r *Roster) Member(number uint32) *pb.Member {
	if number == 0 || uint64(number) > uint64(len(r.rec.Members)) {
		return nil
	}
	return r.rec.Members[number-1]
}

// Name returns a member's name, or a stand-in for one not heard of yet.
func (r *Roster) Name(number uint32) string {
	if m := r.Member(number); m != nil {
		return m.Name
	}
	return fmt.Sprintf("member %d", number)
}

// ByKey returns the latest member with this key, removed or not, or nil.
func (r *Roster) ByKey(key []byte) *pb.Member {
	for _, m := range slices.Backward(r.rec.Members) {
		if bytes.Equal(m.Key, key) {
			return m
		}
	}
	return nil
}

// ByName returns the present member with this name, or nil.
func (r *Roster) ByName(name string) *pb.Member {
	for _, m := range r.members {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// Invitation returns the invitation with this key, or nil.
func (r *Roster) Invitation(key []byte) *pb.Invitation {
	for _, inv := range r.rec.Invitations {
		if bytes.Equal(inv.Key, key) {
			return inv
		}
	}
	return nil
}

// Rank returns those of the numbers that are present members, in the election's
// order: by (voter, rank, number), highest first.
func (r *Roster) Rank(numbers []uint32) []uint32 {
	ranked := slices.DeleteFunc(slices.Clone(numbers), func(n uint32) bool {
		m := r.Member(n)
		return m == nil || m.Removed
	})
	slices.SortFunc(ranked, func(a, b uint32) int {
		x, y := r.Member(a), r.Member(b)
		if x.Voter != y.Voter {
			if x.Voter {
				return -1
			}
			return 1
		}
		return cmp.Or(cmp.Compare(y.Rank, x.Rank), cmp.Compare(b, a))
	})
	return ranked
}

// CheckName says what is wrong with a member's name, if anything. The rule is
// part of the log's meaning, so it uses no table that changes with Unicode.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case len(name) > MaxNameBytes:
		return fmt.Errorf("the name is longer than %d bytes", MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name %q has a control character or is not UTF-8", name)
	case strings.Trim(name, " ") != name:
		return fmt.Errorf("the name %q starts or ends with a space", name)
	}
	return nil
}
