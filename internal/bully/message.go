package bully

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// Kind says what a Message is for. A receiver ignores kinds that it does not know.
type Kind uint32

// The kinds of message. They are sent between releases: never renumber one.
const (
	// Ask finds out whether a member is there, and whom it takes for the holder.
	Ask Kind = iota + 1
	// Offer is an Ask that adds: nobody above you answered, so take the role.
	Offer
	// Answer replies to an Ask or an Offer.
	Answer
	// Appoint gives the role to the highest member of a batch that answered.
	Appoint
	// Announce says that the sender holds the role.
	Announce
)

func (k Kind) String() string {
	if k < Ask || k > Announce {
		return fmt.Sprintf("kind %d", uint32(k))
	}
	return [...]string{"ask", "offer", "answer", "appoint", "announce"}[k-Ask]
}

// Message is one step of an election.
type Message struct {
	Kind Kind
	// Holder, in an Answer, is whom the sender takes for the holder, or 0.
	Holder uint32
	// Silent is the holder whose silence began this election, or 0. Only a
	// message that names the receiver's own holder here can unseat it in favour
	// of a lower member.
	Silent uint32
}

// Send is a message for the caller to deliver. It may be lost, repeated or late.
type Send struct {
	To      uint32
	Message Message
}

// Encode gives the fields in order, as varints.
func (m Message) Encode() []byte {
	b := make([]byte, 0, 8)
	for _, field := range [...]uint32{uint32(m.Kind), m.Holder, m.Silent} {
		b = binary.AppendUvarint(b, uint64(field))
	}
	return b
}

// Decode reads an encoded message. It skips whatever follows the fields that
// it knows, which leaves a later release free to append more.
func Decode(b []byte) (Message, error) {
	var fields [3]uint32
	for i := range fields {
		v, n := binary.Uvarint(b)
		if n <= 0 || v > math.MaxUint32 {
			return Message{}, errors.New("election message is cut short or damaged")
		}
		fields[i], b = uint32(v), b[n:]
	}
	return Message{Kind: Kind(fields[0]), Holder: fields[1], Silent: fields[2]}, nil
}
