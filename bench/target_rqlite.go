package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/canvassdb/canvass/internal/bench"
)

func (v *servers) startRqlite(ctx context.Context) error {
	addrs, err := freeAddrs(2 * trio)
	if err != nil {
		return err
	}
	for i := range trio {
		args := []string{"-node-id", nodeName(i), "-http-addr", addrs[i], "-raft-addr", addrs[trio+i]}
		if i > 0 {
			args = append(args, "-join", addrs[trio])
		}
		if err := v.add(ctx, command(ctx, "rqlited", append(args, v.dir(i))...), "http://"+addrs[i]); err != nil {
			return err
		}
		// A strong read succeeds once the node knows a leader.
		err := eventually(ctx, patience, func() error {
			_, err := askRqlite(ctx, v.urls[i]+"/db/query?level=strong", "SELECT 1")
			return err
		})
		if err != nil {
			return err
		}
	}
	v.writer = func(node int) bench.Writer { return newLeanClient(v.urls[node], v.workload, oneRow).write }
	v.tally = func(ctx context.Context, node int) (bench.Tally, error) {
		rows, err := askRqlite(ctx, v.urls[node]+"/db/query?level=none", v.workload.Tally)
		if err != nil || len(rows) == 0 {
			return bench.Tally{}, err
		}
		return bench.Tally{Rows: rows[0][0], Writes: rows[0][1]}, nil
	}
	_, err = askRqlite(ctx, v.urls[0]+"/db/execute", v.workload.Create)
	return err
}

// askRqlite runs one statement, whose rows hold at most two integers.
func askRqlite(ctx context.Context, url, sql string) ([][2]int64, error) {
	body, _ := json.Marshal([]string{sql}) // Strings always marshal.
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var answer struct {
		Error   string
		Results []struct {
			Error  string
			Values [][2]int64
		}
	}
	err = json.NewDecoder(resp.Body).Decode(&answer)
	if err != nil || len(answer.Results) != 1 || answer.Results[0].Error != "" {
		return nil, fmt.Errorf("rqlite answered %s: %+v", resp.Status, answer)
	}
	return answer.Results[0].Values, nil
}
