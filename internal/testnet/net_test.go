//go:build netns && linux

package testnet

import (
	"context"
	"net"
	"testing"
	"time"
)

func TestPartitionsMayOverlap(t *testing.T) {
	lan := New(t)
	a, b, c := lan.Host("10.0.0.1"), lan.Host("10.0.0.2"), lan.Host("10.0.0.3")
	var listener net.Listener
	if err := a.Do(func() (err error) { listener, err = net.Listen("tcp4", "10.0.0.1:80"); return err }); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	reaches := func(from *Host, patience time.Duration) bool {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		conn, err := from.DialContext(ctx, "tcp4", "10.0.0.1:80")
		return err == nil && conn.Close() == nil
	}
	lan.Partition([]*Host{a, b}, []*Host{b, c})
	if !reaches(a, time.Minute) || !reaches(b, time.Minute) || reaches(c, 300*time.Millisecond) {
		t.Fatal("the chain is not a-b-c")
	}
	if lan.Heal(); !reaches(c, time.Minute) {
		t.Fatal("still cut off")
	}
}
