package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
)

const (
	// answerTime bounds each step before and after the load.
	answerTime = 30 * time.Second
	dropSQL    = "DROP TABLE " + Table
	dropAdvice = `canvass sql "` + dropSQL + `"`
)

// run measures a cluster. There is a report only if the check passed.
func (o *options) run(ctx context.Context, progress io.Writer) (_ *report, err error) {
	var nodes []*client.Client
	for _, url := range o.urls {
		node, err := client.New(url, o.cluster, o.access)
		if err != nil {
			return nil, err
		}
		defer node.Close()
		nodes = append(nodes, node)
	}
	if nodes, err = distinct(ctx, nodes); err != nil {
		return nil, err
	}
	w := Upsert(DefaultKeys, o.size)
	if o.workload == "counter" {
		w = Counter()
	}
	if err := create(ctx, nodes[0], w); err != nil {
		return nil, err
	}
	defer func() {
		if dropErr := settle(ctx, nodes[0], dropSQL); dropErr != nil {
			err = errors.Join(err, fmt.Errorf("the table may be left behind (%w); remove it with %s", dropErr, dropAdvice))
		}
	}()
	fmt.Fprintf(progress, "Measuring %s for %v. Clients: %d. Nodes: %d.\n", o.workload, o.duration, o.clients, len(nodes))
	return o.measure(ctx, nodes, w)
}

// distinct returns each node once, however many URLs reach it. They must be of one
// cluster, which keeps the load off another cluster's table of the same name.
func distinct(ctx context.Context, nodes []*client.Client) (once []*client.Client, _ error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	var id string
	seen := map[string]bool{}
	for i, node := range nodes {
		status, err := node.Status(ctx)
		if err != nil {
			return nil, err
		}
		if i > 0 && status.ClusterID != id {
			return nil, fmt.Errorf("%s and %s are in different clusters; give nodes of one, or name it with --cluster", nodes[0].URL(), node.URL())
		}
		id = status.ClusterID
		if !seen[status.Name] {
			seen[status.Name], once = true, append(once, node)
		}
	}
	return once, nil
}

func create(ctx context.Context, node *client.Client, w Workload) error {
	err := settle(ctx, node, w.Create)
	switch {
	case errors.Is(err, canvass.ErrRejected) && strings.Contains(err.Error(), "already exists"):
		return fmt.Errorf("%s exists already, and was left alone. If it is left from a run that was killed, remove it with %s", Table, dropAdvice)
	case errors.Is(err, canvass.ErrPending), errors.Is(err, client.ErrUnknownOutcome):
		return fmt.Errorf("creating %s: %w; if that commits, remove the table with %s", Table, err, dropAdvice)
	}
	return err
}

// settle runs sql to its outcome even if ctx ends, so that whose table it is stays known.
func settle(ctx context.Context, node *client.Client, sql string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	_, err := node.Execute(ctx, canvass.SQL(sql))
	return err
}

func (o *options) measure(ctx context.Context, nodes []*client.Client, w Workload) (*report, error) {
	load := Load{Warmup: min(o.duration/5, time.Second), Duration: o.duration}
	for i := range o.clients {
		load.Clients = append(load.Clients, func(ctx context.Context, n int64) error {
			_, err := nodes[i%len(nodes)].Execute(ctx, w.Write(n))
			return err
		})
	}
	r, err := load.Run(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	for _, node := range nodes {
		tally, err := TallyOf(node.Query(ctx, canvass.Linearizable, w.Tally))
		if err == nil {
			err = w.Check(tally, r.Count)
		}
		if err != nil {
			return nil, fmt.Errorf("checking %s: %w", node.URL(), err)
		}
	}
	return &report{
		Workload: o.workload, Size: w.Size, Clients: o.clients, Nodes: len(nodes), Seconds: o.duration.Seconds(),
		Writes: r.InWindow, Rate: r.Rate(), P50: r.Millis(0.5), P99: r.Millis(0.99), Max: r.Millis(1), Checked: r.Acked,
	}, nil
}
