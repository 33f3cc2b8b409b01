package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/client"
)

// Limits of the command. Latencies are kept in memory, 8 bytes for each write.
const (
	maxClients  = 1024
	maxDuration = 10 * time.Minute
	maxSize     = 64 << 10
)

type options struct {
	urls     []string
	cluster  string
	access   client.Options
	clients  int
	duration time.Duration
	size     int
	workload string
	json     bool
}

// Command returns canvass bench.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure how fast your cluster commits",
		Long: `Runs clients that each send one write after another and wait for it to commit. They are
spread over the nodes given by --url. A short warm-up comes first, and is not measured.

The writes are real: they reach every member, slow other work, and push older transactions
out of the history. They go to a new table, ` + Table + `, which is checked on each of those
nodes afterwards and then dropped. If a table of that name exists, nothing is done.

Workloads: upsert writes values of --size bytes, scattered over 10,000 keys; counter has
every client decrement the same row.

--url, --cluster, --token, --ca-file and --json also come from CANVASS_URL and so on.`,
		Example: `  canvass bench
  canvass bench --url 127.0.0.1:4001,127.0.0.1:4011,127.0.0.1:4021 --workload counter
  canvass bench --clients 1 --duration 3s --json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           func(*cobra.Command, []string) error { return o.complete() },
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // A second signal has its usual effect.
			r, err := o.run(ctx, cmd.ErrOrStderr())
			if r != nil {
				err = errors.Join(err, r.print(cmd.OutOrStdout(), o.json))
			}
			return err
		},
	}
	f := cmd.Flags()
	f.StringArrayVar(&o.urls, "url", nil, "a node's `URL`; repeat it, or separate several with commas (default http://127.0.0.1:4001)")
	f.StringVar(&o.cluster, "cluster", "", "the cluster's `NAME` (default: the node's first)")
	f.StringVar(&o.access.Token, "token", "", "a bearer `TOKEN`, for nodes run with --auth")
	f.StringVar(&o.access.CAFile, "ca-file", "", "trust the certificates in this PEM `FILE`")
	f.IntVar(&o.clients, "clients", 128, "run `N` clients at once")
	f.DurationVar(&o.duration, "duration", 10*time.Second, "measure for `DURATION`")
	f.IntVar(&o.size, "size", DefaultSize, "the `BYTES` in each upserted value")
	f.StringVar(&o.workload, "workload", "upsert", "the `KIND` of write: upsert or counter")
	f.BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

// complete adds the environment's settings, and refuses bad ones.
func (o *options) complete() error {
	urls := cmp.Or(strings.Join(o.urls, ","), os.Getenv("CANVASS_URL"), "127.0.0.1:4001")
	o.urls = strings.Fields(strings.ReplaceAll(urls, ",", " "))
	o.cluster = cmp.Or(o.cluster, os.Getenv("CANVASS_CLUSTER"))
	o.access.Token = cmp.Or(o.access.Token, os.Getenv("CANVASS_TOKEN"))
	o.access.CAFile = cmp.Or(o.access.CAFile, os.Getenv("CANVASS_CA_FILE"))
	o.workload = strings.ToLower(o.workload)
	switch {
	case len(o.urls) == 0:
		return errors.New("--url names no node")
	case o.clients < 1 || o.clients > maxClients:
		return fmt.Errorf("--clients must be from 1 to %d", maxClients)
	case o.duration <= 0 || o.duration > maxDuration:
		return fmt.Errorf("--duration must be above zero and at most %v", maxDuration)
	case o.size < 1 || o.size > maxSize:
		return fmt.Errorf("--size must be from 1 to %d bytes", maxSize)
	case o.workload != "upsert" && o.workload != "counter":
		return fmt.Errorf("--workload must be upsert or counter, not %q", o.workload)
	}
	return nil
}

// report is the command's answer.
type report struct {
	Workload string  `json:"workload"`
	Size     int     `json:"size,omitempty"`
	Clients  int     `json:"clients"`
	Nodes    int     `json:"nodes"`
	Seconds  float64 `json:"duration_s"`
	Writes   int64   `json:"writes"`
	Rate     float64 `json:"writes_per_s"`
	P50      float64 `json:"p50_ms"`
	P99      float64 `json:"p99_ms"`
	Max      float64 `json:"max_ms"`
	// Checked counts the writes found on each node, the warm-up's included.
	Checked int64 `json:"checked"`
}

func (r *report) print(w io.Writer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(r)
	}
	_, err := fmt.Fprintf(w, `Rate     %.0f writes/s (%d in %g s)
Latency  p50 %.2f ms, p99 %.2f ms, max %.2f ms
Checked  all %d writes, with the warm-up's, were applied once on each node given
`, r.Rate, r.Writes, r.Seconds, r.P50, r.P99, r.Max, r.Checked)
	return err
}
