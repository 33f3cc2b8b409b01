package hvu

import "fmt"

// AgentID names an agent within its round. From the top it holds the ceiling,
// inverted so that a higher one makes a smaller ID; the home; and a fingerprint
// of what the agent carries, so that two copies of a folder make different IDs.
type AgentID uint64

// None is no agent. No real ID is zero, since no member number is.
const None AgentID = 0

const (
	topCeiling   = 15
	ceilingShift = 60
	homeShift    = 40
)

// NewAgentID makes the ID of an agent.
func NewAgentID(ceiling uint8, home uint32, fingerprint uint64) AgentID {
	return AgentID(uint64(topCeiling-ceiling)<<ceilingShift | uint64(home)<<homeShift | fingerprint&(1<<homeShift-1))
}

// Ceiling is the highest priority that the agent carries.
func (id AgentID) Ceiling() uint8 { return topCeiling - uint8(id>>ceilingShift) }

// Home is the voter that dispatched it.
func (id AgentID) Home() uint32 { return uint32(id>>homeShift) & (1<<(ceilingShift-homeShift) - 1) }

func (id AgentID) String() string {
	if id == None {
		return "none"
	}
	return fmt.Sprintf("%d/p%d", id.Home(), id.Ceiling())
}
