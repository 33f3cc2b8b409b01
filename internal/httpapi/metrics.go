package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/canvassdb/canvass"
)

// newMetrics has a registry of its own, so that nodes can share a process.
func newMetrics(node *canvass.Node) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{node}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads the node when scraped, so that metrics cost a write nothing.
type collector struct{ node *canvass.Node }

// Describe sends nothing, since clusters come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	sent, received := c.node.Traffic()
	node := samples{out: out}
	node.counter("sent_bytes_total", "Bytes sent to other nodes.", sent)
	node.counter("received_bytes_total", "Bytes received from other nodes.", received)
	for _, cluster := range c.node.Clusters() {
		s := samples{out, prometheus.Labels{"cluster": cluster.Name()}}
		s.status(cluster.Status())
		s.stats(cluster.Stats())
	}
}

type samples struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s samples) desc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("canvass_"+name, help, labels, s.labels)
}

func (s samples) gauge(name, help string, v float64) {
	s.out <- prometheus.MustNewConstMetric(s.desc(name, help), prometheus.GaugeValue, v)
}

func (s samples) flag(name, help string, on bool) {
	if on {
		s.gauge(name, help, 1)
	} else {
		s.gauge(name, help, 0)
	}
}

func (s samples) counter(name, help string, n uint64) {
	s.out <- prometheus.MustNewConstMetric(s.desc(name, help), prometheus.CounterValue, float64(n))
}

func (s samples) status(st canvass.Status) {
	s.gauge("round", "The last round applied.", float64(st.Round))
	s.gauge("pending_transactions", "Undecided transactions held, from anyone.", float64(st.Pending))
	s.gauge("pending_own_transactions", "Undecided transactions that this node wrote.", float64(st.PendingOwn))
	s.gauge("pending_age_seconds", "How long the oldest undecided transaction has waited.", st.PendingAge)
	s.gauge("members", "Members on the roster.", float64(len(st.Members)))
	s.gauge("voters", "Voters on the roster.", float64(st.Voters))
	s.gauge("voters_in_reach", "Voters in reach, directly or through other members.", float64(st.VotersInReach))
	s.flag("majority", "1 if a majority of voters is in reach.", st.Majority)
	s.flag("light_server", "1 if this node is the light server.", st.LightServer == st.Name)
	s.flag("fault", "1 if this node is not taking work.", st.Fault != "")
}

func (s samples) stats(st canvass.Stats) {
	s.counter("rounds_total", "Rounds decided.", st.Rounds)
	s.counter("ballots_total", "Ballots that the decided rounds took.", st.Ballots)
	s.counter("elections_total", "Changes of light server.", st.Elections)
	s.counter("snapshots_total", "Snapshots installed.", st.Snapshots)
	s.gauge("links", "Members linked now.", float64(st.Links))
	s.gauge("journal_bytes", "Size of the journal.", float64(st.JournalBytes))

	outcomes := s.desc("transactions_total", "Outcomes applied, from anyone.", "state")
	for state, n := range map[canvass.State]uint64{canvass.Committed: st.Committed, canvass.Rejected: st.Rejected, canvass.Partial: st.Partial} {
		s.out <- prometheus.MustNewConstMetric(outcomes, prometheus.CounterValue, float64(n), string(state))
	}

	delay, buckets := st.CommitDelay, map[float64]uint64{}
	for i, bound := range delay.Bounds {
		buckets[bound.Seconds()] = delay.Buckets[i]
	}
	desc := s.desc("commit_delay_seconds", "Time from storing this node's transactions to their outcomes.")
	s.out <- prometheus.MustNewConstHistogram(desc, delay.Count, delay.Sum.Seconds(), buckets)
}
