package election

import (
	"errors"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/bully"
)

func checkFormulas(t *testing.T, n, i, k int) {
	t.Helper()
	strategies := bully.Strategies()
	if k > 0 && n > 100 || testing.Short() && n-i > 300 {
		strategies = strategies[1:] // Classic is quadratic.
	}
	results, err := Compare(Options{Nodes: n, Starter: i, Dead: k}, strategies)
	if err != nil {
		t.Fatal(err)
	}
	winner := n - 1 - k
	for _, r := range results {
		ok := int(r.Winner) == winner && r.Announcements == winner-1
		switch {
		case r.Strategy == bully.Classic:
			ok = ok && r.Timeouts == 1 && (k > 0 || r.Messages == (n-i)*(n-i))
		case r.Strategy == bully.Widening:
			ok = ok && r.Timeouts == bits.Len(uint(k)) && r.Messages <= 3*k+3 && (k > 0 || i == winner || r.Messages == 2)
		case i == winner:
			ok = ok && r.Timeouts == k && r.Messages == n-i-1
		default:
			ok = ok && r.Timeouts == k && r.Messages == k+2
		}
		if !ok {
			t.Errorf("%+v", r)
		}
	}
}

func TestFormulas(t *testing.T) {
	for n := 2; n <= 18; n++ {
		for k := range n - 1 {
			for i := 1; i < n-k; i++ {
				checkFormulas(t, n, i, k)
			}
		}
	}
	for _, k := range []int{0, 1, 2, 255, 256, 511, 700, 998} {
		checkFormulas(t, 1000, 1, k)
		checkFormulas(t, 1000, 999-k, k)
	}
}

func command(line string, more ...string) (string, error) {
	var out strings.Builder
	cmd := Command()
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append(strings.Fields(line), more...))
	err := cmd.Execute()
	return out.String(), err
}

func TestPublishedCounts(t *testing.T) {
	for args, want := range map[string]string{
		"--strategy classic":         `"winner":5,"messages":9,"announcements":4,"timeouts":1`,
		"--strategy greedy":          `"winner":5,"messages":2,"announcements":4,"timeouts":0`,
		"--strategy widening":        `"winner":5,"messages":2,"announcements":4,"timeouts":0`,
		"--strategy greedy --dead 1": `"winner":4,"messages":3,"announcements":3,"timeouts":1`,
	} {
		got, err := command("--nodes 6 --starter 3 --json " + args)
		if err != nil || !strings.HasPrefix(got, "{") || !strings.Contains(got, want) {
			t.Errorf("%s: %s, %v", args, got, err)
		}
	}
}

func TestTraceOfWidening(t *testing.T) {
	got, err := command("--nodes 6 --starter 1 --dead 2 --strategy widening --trace")
	want := `6 nodes. Node 1 finds the light server, node 6, silent.

widening
      0 ms  1 -> 5  offer (dead)
    400 ms  1 -> 4  ask (dead)
    400 ms  1 -> 3  ask
    405 ms  3 -> 1  answer
    800 ms  1 -> 3  appoint
    805 ms  3 -> 2  announce
    805 ms  3 -> 1  announce

STRATEGY  DEAD  WINNER  MESSAGES  ANNOUNCEMENTS  TIMEOUTS  TIME
widening  2     3       5         2              2         810 ms
`
	if err != nil || got != want {
		t.Errorf("%v\n%s", err, got)
	}
}

func TestSweepChartsEveryStrategy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "election.svg")
	table, err := command("--sweep --svg", file)
	if err != nil || strings.Count(table, " ms\n") != 9 {
		t.Fatalf("%v\n%s", err, table)
	}
	if svg, err := os.ReadFile(file); err != nil || strings.Count(string(svg), "<polyline") != 6 {
		t.Errorf("%v\n%s", err, svg)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--nodes 1":            "--nodes",
		"--nodes 1000000":      "--nodes",
		"--dead 5":             "--dead",
		"--dead -1":            "--dead",
		"--starter 0":          "--starter",
		"--starter 5 --dead 1": "from 1 to 4",
		"--strategy raft":      "classic, greedy or widening",
	} {
		if _, err := command(args); !errors.Is(err, ErrOptions) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", args, err)
		}
	}
}
