package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi"
)

// childWord, as the first argument, makes this program do the job in the second.
const childWord = "child"

// job is a child's task: the trial named, else the node described, else the empty handler.
type job struct {
	Trial    string
	Settings settings
	Node     *delayedNode
}

// delayedNode is canvass serve, but for a socket that delays all that it sends.
type delayedNode struct {
	Dir, Name, Join string
	OneWay          time.Duration
}

func (j job) command(ctx context.Context) *exec.Cmd {
	text, _ := json.Marshal(j) // It holds only strings and numbers.
	return command(ctx, "/proc/self/exe", childWord, string(text))
}

func askChild(ctx context.Context, s settings, t trial) (got figures, err error) {
	out, err := job{Trial: t.name(), Settings: s}.command(ctx).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%w: %s", err, exit.Stderr)
	} else if err != nil {
		return nil, err
	}
	return got, json.Unmarshal(out, &got)
}

func runChild(ctx context.Context, text string) error {
	var j job
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		return err
	}
	for _, t := range allTrials() {
		if t.name() == j.Trial {
			got, err := t.run(ctx, j.Settings, t.target)
			if err != nil {
				return err
			}
			return json.NewEncoder(os.Stdout).Encode(got)
		}
	}
	if j.Node != nil {
		return j.Node.serve(ctx)
	}
	return serveHTTP(ctx, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

func (d *delayedNode) serve(ctx context.Context) error {
	conn, err := listenDelayed(d.OneWay)
	if err != nil {
		return err
	}
	node, err := canvass.Open(ctx, canvass.Config{Dir: d.Dir, Name: d.Name, Join: d.Join, Conn: conn, NoDiscovery: true})
	if err != nil {
		return err
	}
	defer node.Close()
	handler, err := httpapi.New(node, httpapi.Options{})
	if err != nil {
		return err
	}
	return serveHTTP(ctx, handler)
}

func serveHTTP(ctx context.Context, h http.Handler) error {
	l, err := net.Listen("tcp", anyPort)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { l.Close() })
	fmt.Printf("HTTP http://%s\n", l.Addr())
	return http.Serve(l, h)
}
