package folder

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMovesAreSmallAndFound(t *testing.T) {
	moves := []Move{{Lane: 3, Seq: 100_010, Count: 1, Hash: [16]byte{1}}, {Lane: 2, Seq: 1, Count: 5}}
	for i := range uint64(100_000) {
		moves = append(moves, Move{Lane: 3, Seq: 10 + i, Count: 1, ToLane: 4, ToSeq: 1 + i})
	}
	p := Paths{Moves: filepath.Join(t.TempDir(), "moves")}
	if err := p.SaveMoves(Pack(moves)); err != nil {
		t.Fatal(err)
	}
	loaded, err := p.LoadMoves()
	if err != nil || len(loaded) != 3 {
		t.Fatal(len(loaded), err)
	}
	for _, want := range []Move{moves[0], moves[2], moves[777], moves[len(moves)-1], {Lane: 2, Seq: 5, Count: 1}} {
		if got, _ := loaded.Find(want.Lane, want.Seq); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	for _, id := range []Move{{Lane: 1, Seq: 1}, {Lane: 2, Seq: 6}, {Lane: 3, Seq: 9}, {Lane: 3, Seq: 100_011}} {
		if got, ok := loaded.Find(id.Lane, id.Seq); ok {
			t.Errorf("found %v", got)
		}
	}
	if err := os.Truncate(p.Moves, 50); err != nil {
		t.Fatal(err)
	}
	if _, err := p.LoadMoves(); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Error(err)
	}
}
