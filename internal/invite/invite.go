// Package invite makes and reads invitations, and the proofs that a joiner and
// a member exchange. The secret never crosses the network: it seeds a key whose
// public half is on the roster, and so is known only to members and the bearer.
package invite

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

const (
	// prefix carries the format's version.
	family      = "canvass"
	prefix      = family + "1"
	secretBytes = 16
	maxLength   = 4096
	// wrapping is what editors, chats and sentences put round a word.
	wrapping = "\"'`<>.,\ufeff\u200b\u2018\u2019\u201c\u201d"
)

// Invitation is a token that has been made or read.
type Invitation struct {
	*pb.Token
	key ed25519.PrivateKey
}

// New gives a token a fresh secret.
func New(t *pb.Token) *Invitation {
	t.Secret = make([]byte, secretBytes)
	_, _ = rand.Read(t.Secret) // never fails
	return fromToken(t)
}

func fromToken(t *pb.Token) *Invitation {
	seed := sha256.Sum256(slices.Concat([]byte("canvass invitation 1\x00"), t.Secret))
	return &Invitation{t, ed25519.NewKeyFromSeed(seed[:])}
}

func encoding() *base32.Encoding { return base32.StdEncoding.WithPadding(base32.NoPadding) }

// Text returns the invitation as one word of letters and digits.
func (i *Invitation) Text() (string, error) {
	raw, err := i.MarshalVT()
	raw = binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return prefix + strings.ToLower(encoding().EncodeToString(raw)), err
}

// Parse reads Text's result, in any case, and however it was wrapped or quoted on the way.
func Parse(text string) (*Invitation, error) {
	if len(text) > maxLength {
		return nil, errors.New("that is too long to be an invitation")
	}
	text = strings.Trim(strings.ToLower(strings.Join(strings.Fields(text), "")), wrapping)
	body, ok := strings.CutPrefix(text, prefix)
	switch {
	case !strings.HasPrefix(text, family):
		return nil, errors.New("that is not an invitation: one starts with " + prefix + ", and comes from `canvass invite` on a member")
	case !ok:
		return nil, errors.New("the invitation is damaged, or was made by a newer release")
	}
	damaged := errors.New("the invitation is damaged or cut short; copy all of it again")
	raw, err := encoding().DecodeString(strings.ToUpper(body))
	if err != nil || len(raw) < crc32.Size || !strings.EqualFold(encoding().EncodeToString(raw), body) {
		return nil, damaged
	}
	raw, sum := raw[:len(raw)-crc32.Size], raw[len(raw)-crc32.Size:]
	var t pb.Token
	if crc32.ChecksumIEEE(raw) != binary.BigEndian.Uint32(sum) || t.UnmarshalVT(raw) != nil ||
		len(t.Cluster) != 16 || len(t.Secret) != secretBytes ||
		slices.ContainsFunc(t.Contacts, func(c *pb.Contact) bool { return len(c.Key) != ed25519.PublicKeySize }) {
		return nil, damaged
	}
	return fromToken(&t), nil
}

// Key is what the roster keeps of the invitation.
func (i *Invitation) Key() []byte { return i.key.Public().(ed25519.PublicKey) }

// ID is the invitation's public name.
func (i *Invitation) ID() string { return roster.InvitationID(i.Key()) }

// Replaces reports whether the invitation is to this cluster, or to one recovered from it.
func (i *Invitation) Replaces(cluster []byte) bool {
	return bytes.Equal(i.Cluster, cluster) ||
		slices.ContainsFunc(i.Former, func(id []byte) bool { return bytes.Equal(id, cluster) })
}

// Sign shows that the holder of the joiner's key bears the invitation.
func (i *Invitation) Sign(joiner []byte) []byte { return ed25519.Sign(i.key, plea(i.Cluster, joiner)) }

// Signed checks Sign's result against the key on the roster.
func Signed(key, cluster, joiner, signature []byte) bool {
	return ed25519.Verify(key, plea(cluster, joiner), signature)
}

func plea(cluster, joiner []byte) []byte {
	return slices.Concat([]byte("canvass join 1\x00"), cluster, joiner)
}

// Proof shows a joiner that the holder of the member's key knows the invitation's key.
func Proof(key, joiner, member []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(slices.Concat([]byte("canvass welcome 1\x00"), joiner, member))
	return mac.Sum(nil)
}

// Proven checks a Proof.
func (i *Invitation) Proven(joiner, member, proof []byte) bool {
	return hmac.Equal(proof, Proof(i.Key(), joiner, member))
}
