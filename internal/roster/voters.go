package roster

import (
	"slices"
)

// Standing is how the light server sees a member.
type Standing int

const (
	// Away is out of reach, or behind.
	Away Standing = iota
	// Ready is in reach and caught up.
	Ready
	// Lost is unheard of for a day.
	Lost
)

// Target is how many voters the light server keeps: the largest odd number of
// eligible members, up to AutoVoters. Absence does not lower it.
func (r *Roster) Target() int {
	eligible := 0
	for _, m := range r.members {
		if !m.NoVote {
			eligible++
		}
	}
	return odd(min(eligible, AutoVoters))
}

func odd(n int) int { return n - 1 + n%2 }

// PlanVoters returns the voters that the light server should install, if they
// are not the present ones. A majority of them is always Ready.
func (r *Roster) PlanVoters(standing func(member uint32) Standing) ([]uint32, bool) {
	var spare, loose []uint32
	for _, m := range r.members {
		switch {
		case m.Voter && !m.Pinned:
			loose = append(loose, m.Number)
		case !m.Voter && !m.NoVote && standing(m.Number) == Ready:
			spare = append(spare, m.Number)
		}
	}
	spare, loose = r.Rank(spare), r.Rank(loose)
	voters := slices.Clone(r.voters)
	drop := func(n uint32) { voters = slices.DeleteFunc(voters, func(v uint32) bool { return v == n }) }

	switch grown := odd(min(r.Target(), len(voters)+len(spare))); {
	case grown > len(voters):
		voters = append(voters, spare[:grown-len(voters)]...)
	case len(voters) > r.Target() && len(loose) == len(voters):
		// Only a removal or demotion leads here. Once someone has been promoted
		// by hand, the number of voters is the operator's choice.
		// Among equals the newest goes, so that two are left as two begin: with the founder voting.
		lowest := r.Member(loose[len(loose)-1]).Rank
		last := loose[slices.IndexFunc(loose, func(n uint32) bool { return r.Member(n).Rank == lowest })]
		for _, n := range loose {
			if standing(n) != Ready {
				last = n
			}
		}
		drop(last)
	default:
		i := slices.IndexFunc(loose, func(n uint32) bool { return standing(n) == Lost })
		if i < 0 || len(spare) == 0 {
			return nil, false
		}
		drop(loose[i])
		voters = append(voters, spare[0])
	}

	ready := 0
	for _, n := range voters {
		if standing(n) == Ready {
			ready++
		}
	}
	slices.Sort(voters)
	return voters, ready > len(voters)/2
}
