package roster

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// ErrRemoved is wrapped by Identify's error for a member that was removed.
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

// Identify returns the member number of a key. One admitted after this roster
// proves it by a chain of admissions, its own last, that leads back to a present member.
func (r *Roster) Identify(cluster, key []byte, chain []*pb.Admission) (uint32, error) {
	known := r.ByKey(key)
	if known != nil && !known.Removed {
		return known.Number, nil
	}
	if r.vouchedFor(cluster, key, chain) {
		return chain[len(chain)-1].Number, nil
	}
	if known != nil {
		return 0, fmt.Errorf("%s %w", known.Name, ErrRemoved)
	}
	return 0, errors.New("this key is not a member's, and no member has vouched for it")
}

func (r *Roster) vouchedFor(cluster, key []byte, chain []*pb.Admission) bool {
	// Only numbers beyond this roster can be news, and each sponsor came earlier.
	before := uint32(lane.MaxLane + 1)
	for i := len(chain) - 1; i >= max(0, len(chain)-MaxMembers); i-- {
		a := chain[i]
		if !bytes.Equal(a.GetKey(), key) || a.Number == 0 || a.Number >= before || r.Member(a.Number) != nil ||
			len(a.Sponsor) != ed25519.PublicKeySize || !ed25519.Verify(a.Sponsor, statement(cluster, a), a.Signature) {
			return false
		}
		if sponsor := r.ByKey(a.Sponsor); sponsor != nil && !sponsor.Removed {
			return true
		}
		key, before = a.Sponsor, a.Number
	}
	return false
}
