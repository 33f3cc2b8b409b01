package main

// goal is a row of the table: a figure, what it is compared with, and its target.
type goal struct {
	title string
	// figure and base name measures. The ratio is figure to base.
	figure, base string
	// against says what base is, and unit what both are in.
	against, unit string
	target        string
	// met is nil for a row that only informs.
	met func(figure, ratio float64) bool
	// byRatio marks a target that cannot be judged without base.
	byRatio bool
	// sized marks a case that -scale changes.
	sized bool
}

func row(title, figure, unit string) goal { return goal{title: title, figure: figure, unit: unit} }

func (g goal) beside(against, base string) goal {
	g.against, g.base = against, base
	return g
}

func (g goal) ratioAtLeast(least float64, target string) goal {
	g.target, g.byRatio, g.met = target, true, func(_, ratio float64) bool { return ratio >= least }
	return g
}

func (g goal) ratioAtMost(most float64, target string) goal {
	g.target, g.byRatio, g.met = target, true, func(_, ratio float64) bool { return ratio <= most }
	return g
}

func (g goal) atMost(most float64) goal {
	g.target, g.met = "at most "+number(most)+" "+g.unit, func(figure, _ float64) bool { return figure <= most }
	return g
}

func (g goal) scaled() goal {
	g.sized = true
	return g
}

// versusEtcd is a row that compares one measure of one case on Canvass and on etcd.
func versusEtcd(title, kind, measure, unit string) goal {
	return row(title, kind+"/canvass: "+measure, unit).beside("etcd", kind+"/etcd: "+measure)
}

// tenfold is a row that compares one measure at a large size and at a tenth of it.
func tenfold(title, against, kind, measure, unit string) goal {
	return row(title, kind+"/canvass: large "+measure, unit).beside(against, kind+"/canvass: small "+measure).scaled()
}

func goals() []goal {
	const rate, etcdRate, onWire = "upsert/canvass: writes/s", "upsert/etcd: writes/s", "wire/canvass: bytes/write/member"
	const same = "about the same (1.5x or less)"
	return []goal{
		versusEtcd("128 HTTP clients over three nodes, 256-byte upserts", "upsert", "writes/s", "writes/s").ratioAtLeast(2.5, "2.5x or more"),
		versusEtcd("Their p99 latency", "upsert", "p99 ms", "ms").ratioAtMost(1, "no worse"),
		row("The limit: an empty HTTP handler", "upsert/empty: writes/s", "writes/s").beside("etcd", etcdRate),
		row("rqlite under the same load", "upsert/rqlite: writes/s", "writes/s").beside("etcd", etcdRate),
		row("The same clients, all decrementing one row", "counter/canvass: writes/s", "writes/s").beside("upserts", rate).ratioAtLeast(0.9, "0.9x or more"),
		row("1,000 submitters through the library, three nodes", "library/canvass: writes/s", "writes/s").beside("etcd", etcdRate).ratioAtLeast(5, "5x or more"),
		versusEtcd("One client, median latency on the slowest node", "latency", "slowest node p50 ms", "ms").ratioAtMost(1, "no slower"),
		versusEtcd("The same on the fastest node", "latency", "fastest node p50 ms", "ms").ratioAtMost(1, "no slower"),
		versusEtcd("One client, 50 ms round trip between nodes, slowest voter", "delay", "slowest node p50 ms", "ms").atMost(60),
		versusEtcd("A writer on every node, same delay, median", "delay", "all writing p50 ms", "ms").atMost(125),
		versusEtcd("Longest pause in writes after kill -9 of any one node", "kill", "longest pause ms", "ms").atMost(100),
		row("Throughput with one of three dead", "degraded/canvass: writes/s", "writes/s").beside("healthy", rate).ratioAtLeast(0.8, "0.8x or more"),
		versusEtcd("Idle memory per node", "memory", "idle MiB", "MiB").ratioAtMost(1, "no more"),
		versusEtcd("Peak memory per node at full load", "upsert", "peak MiB", "MiB").atMost(150),

		tenfold("Committing a backlog of 100,000", "10,000", "backlog", "commit ms", "ms").ratioAtMost(12, "12x or less"),
		tenfold("Start-up time on 1 GB", "100 MB", "startup", "start ms", "ms").ratioAtMost(1.5, same),
		tenfold("Start-up memory on 1 GB", "100 MB", "startup", "MiB", "MiB").ratioAtMost(1.5, same),
		row("200 members with five voters, idle, mean per node", "members/canvass: idle % of a core", "% of a core").atMost(5).scaled(),
		row("100 clusters on each of three nodes, idle, busiest node", "clusters/canvass: idle % of a core", "% of a core").atMost(5).scaled(),
		row("On the wire in bulk, per transaction and member", onWire, "bytes").beside("its SQL and arguments", "wire/canvass: transaction bytes").ratioAtMost(1.5, "1.5x or less"),
		row("The same", onWire, "bytes").beside("its arguments alone", "wire/canvass: argument bytes"),
		row("An idle link, both directions", "wire/canvass: idle link bytes/s", "bytes/s").atMost(500),
	}
}
