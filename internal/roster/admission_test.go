package roster

import (
	"errors"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func TestVerify(t *testing.T) {
	c, id := newCluster(t, 3), []byte("cluster")
	c.do(1, remove(3))
	type chain = []*pb.Admission
	vouch := func(sponsor, name string, number uint32) *pb.Admission {
		return Vouch(secret(sponsor), id, key(name), number)
	}
	renumbered := vouch("m2", "a", 4)
	renumbered.Number = 5
	for _, x := range []struct {
		why, who string
		number   uint32
		chain    chain
		ok       bool
	}{
		{"a known member", "m2", 2, nil, true},
		{"one link", "a", 4, chain{vouch("m2", "a", 4)}, true},
		{"two links", "b", 6, chain{vouch("m2", "a", 4), vouch("a", "b", 6)}, true},
		{"a chain that starts before this roster", "a", 4, chain{vouch("m1", "m2", 2), vouch("m2", "a", 4)}, true},
		{"a member that came back", "m3", 4, chain{vouch("m1", "m3", 4)}, true},
		{"one that left and came back unseen", "m2", 4, chain{vouch("m1", "m2", 4)}, true},
		{"a member with another's number", "m2", 1, nil, false},
		{"a stranger", "a", 4, nil, false},
		{"number zero", "a", 0, chain{vouch("m2", "a", 0)}, false},
		{"an empty link", "a", 4, chain{nil}, false},
		{"another's chain", "b", 4, chain{vouch("m2", "a", 4)}, false},
		{"a number that the chain does not give", "a", 5, chain{vouch("m2", "a", 4)}, false},
		{"its own word", "a", 4, chain{vouch("a", "a", 4)}, false},
		{"another cluster", "a", 4, chain{Vouch(secret("m2"), []byte("other"), key("a"), 4)}, false},
		{"a changed number", "a", 5, chain{renumbered}, false},
		{"a changed first link", "b", 6, chain{renumbered, vouch("a", "b", 6)}, false},
		{"a number that is taken", "a", 2, chain{vouch("m1", "a", 2)}, false},
		{"a number out of range", "a", 1 << 16, chain{vouch("m1", "a", 1<<16)}, false},
		{"a sponsor that came later", "b", 4, chain{vouch("m2", "a", 6), vouch("a", "b", 4)}, false},
		{"a removed sponsor", "a", 4, chain{vouch("m1", "m3", 3), vouch("m3", "a", 4)}, false},
		{"a removed member", "m3", 3, chain{vouch("m1", "m3", 3)}, false},
	} {
		err := c.Verify(id, key(x.who), x.number, x.chain)
		if (err == nil) != x.ok || errors.Is(err, ErrRemoved) != (x.number == 3) {
			t.Errorf("%s: %v", x.why, err)
		}
	}
}
