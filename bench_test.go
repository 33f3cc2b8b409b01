package canvass_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
)

// BenchmarkExecute is for profiling three nodes in one process. The figures in
// the docs come from the bench module.
func BenchmarkExecute(b *testing.B) {
	for _, submitters := range []int{1, 128, 1000} {
		b.Run(fmt.Sprint(submitters), func(b *testing.B) {
			clusters := benchTeam(b)
			value := strings.Repeat("v", 256)
			var left atomic.Int64
			left.Store(int64(b.N))
			rounds := clusters[0].Stats().Rounds
			b.ReportAllocs()
			b.ResetTimer()
			var running sync.WaitGroup
			for i := range submitters {
				running.Go(func() {
					for left.Add(-1) >= 0 {
						w := canvass.SQL("INSERT INTO kv VALUES (?, ?) ON CONFLICT (k) DO UPDATE SET v = excluded.v",
							rand.IntN(100_000), fmt.Sprint(rand.Uint32())[:3]+value[3:])
						if _, err := clusters[i%len(clusters)].Execute(b.Context(), w); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			b.ReportMetric(float64(b.N)/float64(clusters[0].Stats().Rounds-rounds), "txns/round")
		})
	}
}

func benchTeam(b *testing.B) (clusters []*canvass.Cluster) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	for _, name := range []string{"a", "b", "c"} {
		cfg := canvass.Config{Dir: b.TempDir(), Name: name, Listen: "127.0.0.1:0"}
		if len(clusters) > 0 {
			invitation, err := clusters[0].Invite(b.Context(), canvass.InviteOptions{})
			must(err)
			cfg.Join = invitation.Token
		}
		node, err := canvass.Open(b.Context(), cfg)
		must(err)
		b.Cleanup(func() { must(node.Close()) })
		clusters = append(clusters, node.Clusters()[0])
	}
	for _, c := range clusters {
		for c.Status().VotersInReach < len(clusters) {
			time.Sleep(time.Millisecond)
		}
	}
	_, err := clusters[0].Execute(b.Context(), canvass.SQL("CREATE TABLE kv (k INTEGER PRIMARY KEY, v TEXT)"))
	must(err)
	return clusters
}
