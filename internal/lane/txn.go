// Package lane holds each member's transactions, numbered without gaps and
// hash-chained, and puts the transactions between two cuts in commit order.
// It is pure: no goroutine, clock, random source, file or socket.
package lane

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/canvassdb/canvass/internal/pb"
)

const (
	// MaxLane is the highest member number, and so the highest lane.
	MaxLane = 1<<16 - 1
	// MaxPriority is the most urgent priority.
	MaxPriority = 9
)

// Hash is half of a SHA-256. It tells forks and damage apart from the real
// record; members are trusted not to search for collisions.
type Hash [16]byte

// ID names a transaction, or the position in a lane just after it.
type ID struct {
	Lane uint32
	Seq  uint64
}

func (id ID) String() string { return fmt.Sprintf("%d-%d", id.Lane, id.Seq) }

// Txn is a transaction. It never changes once made.
type Txn struct {
	ID
	// Stamp is a hybrid logical clock, above that of everything it comes after.
	Stamp uint64
	Prev  Hash
	Hash  Hash
	// After is the positions in other lanes that moved since the lane's previous
	// transaction. It comes after those, and after that transaction.
	After    []ID
	Priority uint8
	Body     []byte
	Roster   *pb.RosterChange
	// Raw is the encoded record, which Body points into.
	Raw []byte
}

// Barrier reports whether the transaction is empty, and only marks a place in the order.
func (t *Txn) Barrier() bool { return len(t.Body) == 0 && t.Roster == nil }

// Parse reads an encoded transaction, and keeps raw.
func Parse(raw []byte) (*Txn, error) {
	var rec pb.Txn
	if err := rec.UnmarshalVTUnsafe(raw); err != nil {
		return nil, fmt.Errorf("transaction record: %w", err)
	}
	if !validLane(rec.Lane) || rec.Seq == 0 || rec.Priority > MaxPriority ||
		len(rec.Prev) != len(Hash{}) || len(rec.AfterLanes) != len(rec.AfterSeqs) {
		return nil, errors.New("transaction record has a field out of range")
	}
	sum := sha256.Sum256(raw)
	t := &Txn{
		ID:       ID{rec.Lane, rec.Seq},
		Stamp:    rec.Stamp,
		Prev:     Hash(rec.Prev),
		Hash:     Hash(sum[:]),
		Priority: uint8(rec.Priority),
		Body:     rec.Body,
		Roster:   rec.Roster,
		Raw:      raw,
	}
	if len(rec.AfterLanes) > 0 {
		t.After = make([]ID, len(rec.AfterLanes))
	}
	for i, l := range rec.AfterLanes {
		if !validLane(l) || l == rec.Lane {
			return nil, fmt.Errorf("transaction %s comes after lane %d", t.ID, l)
		}
		t.After[i] = ID{l, rec.AfterSeqs[i]}
	}
	return t, nil
}

func validLane(l uint32) bool { return l >= 1 && l <= MaxLane }
