package roster

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// ErrRemoved is wrapped by the errors for a member that was removed.
var ErrRemoved = errors.New("was removed from the cluster")

// Vouch signs that a key's admission to a cluster has committed under this number.
func Vouch(sponsor ed25519.PrivateKey, cluster, key []byte, number uint32) *pb.Admission {
	a := &pb.Admission{Key: key, Number: number, Sponsor: sponsor.Public().(ed25519.PublicKey)}
	a.Signature = ed25519.Sign(sponsor, statement(cluster, a))
	return a
}

func statement(cluster []byte, a *pb.Admission) []byte {
	text := append(append([]byte("canvass admission 1\x00"), cluster...), a.Key...)
	return binary.BigEndian.AppendUint32(text, a.Number)
}

// Verify checks a key's claim to be the member with this number. One admitted
// after this roster proves it by a chain of admissions, its own last, that
// leads back to a present member. The number is part of the claim because a
// key that was removed may be admitted again under a new one.
func (r *Roster) Verify(cluster, key []byte, number uint32, chain []*pb.Admission) error {
	switch m := r.Member(number); {
	case m != nil && bytes.Equal(m.Key, key) && m.Removed:
		return fmt.Errorf("%s %w", m.Name, ErrRemoved)
	case m != nil && bytes.Equal(m.Key, key):
		return nil
	case m == nil && r.vouchedFor(cluster, key, chain) && chain[len(chain)-1].Number == number:
		return nil
	}
	return errors.New("this key is not a member's, and no member has vouched for it")
}

func (r *Roster) vouchedFor(cluster, key []byte, chain []*pb.Admission) bool {
	// Only numbers beyond this roster can be news, and each sponsor came earlier.
	before := uint32(lane.MaxLane + 1)
	for i := len(chain) - 1; i >= max(0, len(chain)-MaxMembers); i-- {
		a := chain[i]
		if !bytes.Equal(a.GetKey(), key) || a.GetNumber() == 0 || a.Number >= before || r.Member(a.Number) != nil ||
			len(a.Key) != ed25519.PublicKeySize {
			return false
		}
		if sponsor := r.ByKey(a.Sponsor); sponsor != nil && !sponsor.Removed {
			// From the known end, so that a stranger's long chain costs one signature check.
			return !slices.ContainsFunc(chain[i:], func(a *pb.Admission) bool {
				return !ed25519.Verify(a.Sponsor, statement(cluster, a), a.Signature)
			})
		}
		key, before = a.Sponsor, a.Number
	}
	return false
}
