package world

import (
	"fmt"
	"strings"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// describe puts a message on one line of the log.
func describe(m *pb.Sync) string {
	var b strings.Builder
	part := func(present bool, format string, args ...any) {
		if present {
			fmt.Fprintf(&b, " "+format, args...)
		}
	}
	fmt.Fprintf(&b, "#%d/%d", uint32(m.Number), uint32(m.Heard))
	part(m.Receipt, "receipt")
	part(m.Hello, "hello")
	part(m.Ask, "ask")
	part(!m.Receipt, "rounds %d..%d", m.Floor, m.Decided)
	part(m.Have != nil, "have %v=%v", m.Have.GetLanes(), m.Have.GetSeqs())
	part(len(m.Want) > 0, "want %v", m.Want)
	part(len(m.Unwant) > 0, "unwant %v", m.Unwant)
	for _, raw := range m.Txns {
		if t, err := lane.Parse(raw); err == nil {
			part(true, "txn %s", t.ID)
		}
	}
	for _, d := range m.Decisions {
		part(true, "decision %d", d.Round)
	}
	for _, a := range m.Ballots.GetAgents() {
		part(true, "agent %s", hvu.AgentID(a.Id))
	}
	for _, mark := range m.Ballots.GetMarks() {
		part(!mark.Ack, "vote(r%d b%d %d:%s)", m.Ballots.Round, mark.Ballot, mark.Voter, hvu.AgentID(mark.Agent))
		part(mark.Ack, "ack(r%d b%d %d:%s)", m.Ballots.Round, mark.Ballot, mark.Voter, hvu.AgentID(mark.Agent))
	}
	for _, a := range m.Adverts {
		part(true, "advert %d%v", a.Member, a.Links)
	}
	part(m.Sightings != nil, "sightings")
	part(len(m.Calls) > 0, "calls %d", len(m.Calls))
	part(m.Applied > 0, "digest %d", m.Applied)
	return b.String()
}
