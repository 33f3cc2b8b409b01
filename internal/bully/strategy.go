package bully

import (
	"fmt"
	"strings"
)

// Strategy is the order in which a member asks those above it.
type Strategy int

// The strategies. All members of a cluster use the same one.
const (
	// Classic asks every higher member at once, and each of those does the same.
	Classic Strategy = iota
	// Greedy asks one at a time from the top, and pays a timeout for each dead one.
	Greedy
	// Widening asks 1, then 2, then 4 at a time, so k dead cost about log2(k) timeouts.
	Widening
)

// Strategies lists them all.
func Strategies() []Strategy { return []Strategy{Classic, Greedy, Widening} }

func (s Strategy) String() string {
	if s < Classic || s > Widening {
		return fmt.Sprintf("strategy %d", int(s))
	}
	return [...]string{"classic", "greedy", "widening"}[s]
}

// MarshalText gives the strategy's name.
func (s Strategy) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// ParseStrategy finds a strategy by name, in any letter case.
func ParseStrategy(name string) (Strategy, error) {
	for _, s := range Strategies() {
		if strings.EqualFold(name, s.String()) {
			return s, nil
		}
	}
	return 0, fmt.Errorf("unknown strategy %q: use classic, greedy or widening", name)
}
