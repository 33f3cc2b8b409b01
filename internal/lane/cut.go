package lane

import (
	"errors"

	"github.com/canvassdb/canvass/internal/pb"
)

// Place is a position in a lane, with the hash of the transaction there.
type Place struct {
	ID
	Hash Hash
}

// Cut is a place in each of some lanes. Lanes that it leaves out stay where
// the previous cut had them.
type Cut []Place

// Encode returns the cut as it is stored and sent.
func (c Cut) Encode() *pb.Positions {
	p := &pb.Positions{
		Lanes:  make([]uint32, len(c)),
		Seqs:   make([]uint64, len(c)),
		Hashes: make([]byte, 0, len(c)*len(Hash{})),
	}
	for i, place := range c {
		p.Lanes[i], p.Seqs[i] = place.Lane, place.Seq
		p.Hashes = append(p.Hashes, place.Hash[:]...)
	}
	return p
}

// DecodeCut is the reverse of Encode. Nil is the empty cut.
func DecodeCut(p *pb.Positions) (Cut, error) {
	const size = len(Hash{})
	n := len(p.GetLanes())
	if len(p.GetSeqs()) != n || len(p.GetHashes()) != n*size {
		return nil, errors.New("cut has lists of different lengths")
	}
	c := make(Cut, n)
	for i, l := range p.GetLanes() {
		if !validLane(l) {
			return nil, errors.New("cut names a lane out of range")
		}
		c[i] = Place{ID{l, p.Seqs[i]}, Hash(p.Hashes[i*size:])}
	}
	return c, nil
}
