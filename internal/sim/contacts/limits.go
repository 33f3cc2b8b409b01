package contacts

import (
	"math/bits"
	"slices"

	"github.com/canvassdb/canvass/internal/hvu"
)

// Slot is the contacts of one moment.
type Slot struct {
	Time float64
	// First is the index in the trace of Rows[0].
	First int
	Rows  []Row
	// groups is the people that are linked by any path.
	groups [][]int
}

// Slots splits the trace by time.
func (t *Trace) Slots() (slots []Slot) {
	for first, end := 0, 0; first < len(t.Rows); first = end {
		for end < len(t.Rows) && t.Rows[end].Time == t.Rows[first].Time {
			end++
		}
		rows := t.Rows[first:end]
		slots = append(slots, Slot{rows[0].Time, first, rows, groups(rows)})
	}
	return slots
}

func groups(rows []Row) (all [][]int) {
	links := map[int][]int{}
	for _, r := range rows {
		links[r.A], links[r.B] = append(links[r.A], r.B), append(links[r.B], r.A)
	}
	seen := map[int]bool{}
	for _, r := range rows {
		if seen[r.A] {
			continue
		}
		group := []int{r.A}
		seen[r.A] = true
		for i := 0; i < len(group); i++ {
			for _, next := range links[group[i]] {
				if !seen[next] {
					group, seen[next] = append(group, next), true
				}
			}
		}
		all = append(all, group)
	}
	return all
}

// Limit returns the first time by which news that a writer has before the first
// of the slots can have gone to a majority and back. People below voters vote.
func Limit(slots []Slot, people, voters, writer int) (time float64, possible bool) {
	// For each person: one bit for the news itself, and one for each voter known to have had it.
	const news = 1 << 31
	knows := make([]uint32, people)
	knows[writer] = news
	for _, slot := range slots {
		for _, group := range slot.groups {
			var pooled uint32
			for _, person := range group {
				pooled |= knows[person]
			}
			if pooled == 0 {
				continue
			}
			pooled |= voterBits(group, voters)
			for _, person := range group {
				knows[person] = pooled
			}
		}
		if bits.OnesCount32(knows[writer]&^news) >= hvu.Majority(voters) {
			return slot.Time, true
		}
	}
	return 0, false
}

func voterBits(group []int, voters int) (set uint32) {
	for _, person := range group {
		if person < voters {
			set |= 1 << person
		}
	}
	return set
}

// LastWithMajority returns, for each person, the index of the last slot in which
// a path links them to a majority, or -1.
func LastWithMajority(slots []Slot, people, voters int) []int {
	last := slices.Repeat([]int{-1}, people)
	for i, slot := range slots {
		for _, group := range slot.groups {
			if bits.OnesCount32(voterBits(group, voters)) >= hvu.Majority(voters) {
				for _, person := range group {
					last[person] = i
				}
			}
		}
	}
	return last
}
