package driver

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/replica"
)

// note keeps digests to compare. An older report stays until it has been
// compared, or a member that is always ahead would never be.
func (h *health) note(reports []replica.Digest) {
	for _, report := range reports {
		if h.reports == nil {
			h.reports, h.dissent = map[uint32]replica.Digest{}, map[uint32]bool{}
		}
		if _, waiting := h.reports[report.Member]; !waiting {
			report.Digest = bytes.Clone(report.Digest)
			h.reports[report.Member] = report
		}
	}
}

// compareDigests stops serving if a majority of voters disagree with this database.
func (d *Driver) compareDigests() {
	applied := d.state.Position().Round
	var due []replica.Digest
	d.mu.Lock()
	maps.DeleteFunc(d.health.reports, func(_ uint32, report replica.Digest) bool {
		if report.Round <= applied {
			due = append(due, report)
		}
		return report.Round <= applied
	})
	d.mu.Unlock()
	for _, report := range due {
		if own, kept := d.state.Digest(report.Round); kept {
			d.Inspect(func(r *replica.Replica) { d.weigh(r, report, bytes.Equal(own, report.Digest)) })
		}
	}
}

func (d *Driver) weigh(r *replica.Replica, report replica.Digest, agrees bool) {
	h := &d.health
	if agrees {
		delete(h.dissent, report.Member)
		return
	}
	if !h.dissent[report.Member] {
		d.cfg.Logger.Warn("digests differ", "member", r.Roster().Name(report.Member), "round", report.Round)
	}
	h.dissent[report.Member] = true
	voters := r.Roster().Voters()
	against := slices.DeleteFunc(slices.Clone(voters), func(v uint32) bool { return !h.dissent[v] })
	if len(against) >= hvu.Majority(len(voters)) {
		h.outvoted = true
		d.distrust(fmt.Errorf("the database's digest at round %d differs from that of a majority of voters", report.Round))
	}
}
