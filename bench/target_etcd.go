package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/canvassdb/canvass/internal/bench"
)

// startEtcd starts three nodes with nothing but their addresses set.
func (v *servers) startEtcd(ctx context.Context) error {
	// The relays listen first, so that they cannot take a port meant for a node.
	relays, err := v.listenForRelays()
	if err != nil {
		return err
	}
	addrs, err := freeAddrs(2 * trio)
	if err != nil {
		return err
	}
	peers := addrs[trio:]
	advertised := slices.Clone(peers)
	for i, l := range relays {
		advertised[i] = l.Addr().String()
		go relay(ctx, l, peers[i], v.roundTrip/2)
	}
	var members []string
	for i, addr := range advertised {
		members = append(members, nodeName(i)+"=http://"+addr)
	}
	var nodes etcdNodes
	for i := range trio {
		url := "http://" + addrs[i]
		cmd := command(ctx, "etcd", "--name", nodeName(i), "--data-dir", v.dir(i),
			"--listen-client-urls", url, "--advertise-client-urls", url,
			"--listen-peer-urls", "http://"+peers[i], "--initial-advertise-peer-urls", "http://"+advertised[i],
			"--initial-cluster", strings.Join(members, ","))
		if err := v.add(ctx, cmd, url); err != nil {
			return err
		}
	}
	for i, url := range v.urls {
		// gRPC waits a second after a refused connection.
		if err := eventually(ctx, patience, func() error { return accepting(addrs[i]) }); err != nil {
			return err
		}
		c, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, Logger: zap.NewNop()})
		if err != nil {
			return err
		}
		nodes, v.cleanup = append(nodes, c), append(v.cleanup, c.Close)
	}
	v.writer = func(node int) bench.Writer { return etcdWriter(nodes[node], v.workload, v.giveUp) }
	v.tally, v.leader = nodes.tally, nodes.leader
	return eventually(ctx, patience, func() error {
		_, err := nodes.leader(ctx)
		return err
	})
}

func (v *servers) listenForRelays() (relays []net.Listener, err error) {
	for v.roundTrip > 0 && len(relays) < trio {
		l, err := net.Listen("tcp", anyPort)
		if err != nil {
			return nil, err
		}
		relays, v.cleanup = append(relays, l), append(v.cleanup, l.Close)
	}
	return relays, nil
}

func accepting(addr string) error {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}

// etcdWriter makes a client. Those of one node share its gRPC connection, which batches their requests.
func etcdWriter(c *clientv3.Client, w bench.Workload, giveUp time.Duration) bench.Writer {
	value := make([]byte, w.Size)
	return func(ctx context.Context, n int64) error {
		if giveUp > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, giveUp)
			defer cancel()
		}
		bench.FillValue(value)
		_, err := c.Put(ctx, strconv.FormatInt(w.Key(n), 10), string(value))
		return err
	}
}

// etcdNodes has a client of each node.
type etcdNodes []*clientv3.Client

// tally counts writes by the revision, which starts at 1 and rises with each put.
func (nodes etcdNodes) tally(ctx context.Context, node int) (bench.Tally, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r, err := nodes[node].Get(ctx, "", clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithSerializable())
	if err != nil {
		return bench.Tally{}, err
	}
	return bench.Tally{Rows: r.Count, Writes: r.Header.Revision - 1}, nil
}

// leader fails unless every node follows one.
func (nodes etcdNodes) leader(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	leader := -1
	for i, c := range nodes {
		status, err := c.Status(ctx, c.Endpoints()[0])
		switch {
		case err != nil:
			return 0, err
		case status.Leader == 0:
			return 0, fmt.Errorf("%s has no leader", nodeName(i))
		case status.Leader == status.Header.MemberId:
			leader = i
		}
	}
	if leader < 0 {
		return 0, errors.New("no node leads")
	}
	return leader, nil
}
