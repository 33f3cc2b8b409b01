package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"syscall"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/bench"
	"github.com/canvassdb/canvass/internal/client"
)

const (
	// Four rows of rowBytes fill a page, and a step of them fits a transaction's budget.
	rowBytes = 1000
	stepRows = 25_000
	growSQL  = `WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM c WHERE i < ?)
		INSERT INTO big(v) SELECT randomblob(?) FROM c`
	restarts = 5
)

// lone is a cluster of one process, whose database grows between restarts.
type lone struct {
	servers
	node *client.Client
	rows int
}

func startupTrial(ctx context.Context, s settings, _ string) (figures, error) {
	l := &lone{servers: servers{settings: s}}
	defer l.stop()
	if err := l.start(ctx); err != nil {
		return nil, err
	}
	if _, err := l.node.Execute(ctx, canvass.SQL("CREATE TABLE big(k INTEGER PRIMARY KEY, v BLOB)")); err != nil {
		return nil, err
	}
	all, small := figures{}, s.scaled(100e6/rowBytes, 1)
	for i, name := range []string{"small", "large"} {
		if err := l.grow(ctx, small*(1+9*i)); err != nil {
			return nil, l.explain(err)
		}
		got, err := l.timeRestarts(ctx)
		if err != nil {
			return nil, l.explain(err)
		}
		maps.Copy(all, got.under(name+" "))
	}
	return all, nil
}

func (l *lone) start(ctx context.Context) (err error) {
	l.nodes, l.urls = nil, nil
	if err := l.add(ctx, l.canvassCommand(ctx, 0, ""), ""); err != nil {
		return err
	}
	l.node, err = l.canvassClient(0)
	return err
}

func (l *lone) grow(ctx context.Context, rows int) error {
	for l.rows < rows {
		step := min(rows-l.rows, stepRows)
		if _, err := l.node.Execute(ctx, canvass.SQL(growSQL, step, rowBytes)); err != nil {
			return err
		}
		l.rows += step
	}
	return nil
}

// timeRestarts gives the medians after clean stops, and the time after one kill -9.
func (l *lone) timeRestarts(ctx context.Context) (figures, error) {
	var m meter
	var times, sizes []float64
	for range restarts {
		took, err := l.restart(ctx, syscall.SIGTERM)
		if err != nil {
			return nil, err
		}
		times, sizes = append(times, took), append(sizes, m.mebibytes(residentPeak, l.pids()...))
	}
	killed, err := l.restart(ctx, syscall.SIGKILL)
	if err == nil {
		err = l.expectRows(ctx, "SELECT count(*) FROM big")
	}
	got := figures{"start ms": bench.Median(times), "MiB": bench.Median(sizes), "start after kill ms": killed}
	return got, errors.Join(err, m.err)
}

// restart times a start, in milliseconds, up to a committed write and a read of its row.
func (l *lone) restart(ctx context.Context, signal syscall.Signal) (float64, error) {
	l.nodes[0].end(signal)
	began := time.Now()
	err := l.start(ctx)
	if err == nil {
		err = l.grow(ctx, l.rows+1)
	}
	if err == nil {
		err = l.expectRows(ctx, "SELECT max(k) FROM big")
	}
	return bench.Millis(time.Since(began)), err
}

func (l *lone) expectRows(ctx context.Context, sql string) error {
	r, err := l.node.Query(ctx, canvass.Local, sql)
	if err == nil && r.Values[0][0] != int64(l.rows) {
		err = fmt.Errorf("%s gave %v after %d rows were inserted", sql, r.Values[0][0], l.rows)
	}
	return err
}
