package roster

import (
	"slices"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func TestRankOrder(t *testing.T) {
	c := newCluster(t, 5, 1, 2)
	c.do(3, &pb.RosterChange{Kind: pb.RosterChange_RANK, Member: &pb.Member{Rank: 1}})
	c.do(1, remove(5))
	if got, want := c.Rank([]uint32{1, 2, 3, 4, 5, 6}), []uint32{2, 1, 3, 4}; !slices.Equal(got, want) {
		t.Errorf("ranked %v, want %v", got, want)
	}
}

func TestPlanVoters(t *testing.T) {
	type list = []uint32
	for _, x := range []struct {
		why string
		// members has a letter for each: Ready, Away or Lost.
		members      string
		voters, want list
		first        *pb.RosterChange
	}{
		{"two keep one voter", "RR", list{1}, list{1}, nil},
		{"three all vote", "RRR", list{1}, list{1, 2, 3}, nil},
		{"never an even number", "RRA", list{1}, list{1}, nil},
		{"the highest are promoted", "RRRR", list{1}, list{1, 3, 4}, nil},
		{"five at most", "RRRRRRR", list{1, 2, 3}, list{1, 2, 3, 6, 7}, nil},
		{"absence lowers nothing", "RRRLL", list{1, 2, 3, 4, 5}, list{1, 2, 3, 4, 5}, nil},
		{"an absent voter stays", "RRAR", list{1, 2, 3}, list{1, 2, 3}, nil},
		{"a lost voter is swapped", "RRLR", list{1, 2, 3}, list{1, 2, 4}, nil},
		{"two lost voters are swapped", "RRRLLRR", list{1, 2, 3, 4, 5}, list{1, 2, 3, 6, 7}, nil},
		{"a promotion by hand stands", "RRLR", list{1, 2, 3}, list{1, 2, 3}, promote(3)},
		{"even in a team of two", "RR", list{1}, list{1, 2}, promote(2)},
		{"a demotion by hand stands", "RRRR", list{1, 2, 3}, list{1, 2, 4}, demote(3)},
		{"a removed voter is replaced", "RRRR", list{1, 2, 3}, list{1, 3, 4}, remove(2)},
		{"or the number made odd, without the absent", "RRARR", list{1, 2, 3, 4, 5}, list{1, 2, 4}, remove(5)},
		{"of two that are left the older votes", "RRR", list{1, 2, 3}, list{1}, remove(3)},
		{"no plan without a ready majority", "RAALR", list{1, 2, 3, 4}, list{1, 2, 3, 4}, nil},
	} {
		c := newCluster(t, len(x.members), x.voters...)
		if x.first != nil {
			c.do(1, x.first)
		}
		standing := func(n uint32) Standing {
			return map[byte]Standing{'R': Ready, 'A': Away, 'L': Lost}[x.members[n-1]]
		}
		for acts := 0; ; acts++ {
			voters, ok := c.PlanVoters(standing)
			if !ok {
				break
			}
			if acts == AutoVoters {
				t.Fatalf("%s: the plans never end", x.why)
			}
			c.do(1, c.setVoters(voters...))
		}
		if !slices.Equal(c.Voters(), x.want) {
			t.Errorf("%s: voters %v, want %v", x.why, c.Voters(), x.want)
		}
	}
}
