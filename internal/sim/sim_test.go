package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/sim/world"
)

func execute(args ...string) (string, error) {
	cmd, out := Command(), &bytes.Buffer{}
	cmd.SilenceUsage = true
	cmd.SetOut(out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(args)
	err := cmd.Execute()
	return out.String(), err
}

func result[T any](t *testing.T, args ...string) (v T) {
	t.Helper()
	out, err := execute(append(args, "--json")...)
	if err == nil {
		err = json.Unmarshal([]byte(out), &v)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return v
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "trace.dat")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFaults(t *testing.T) {
	runs := "450"
	if testing.Short() {
		runs = "200"
	}
	r := result[faultCounts](t, "faults", "--runs", runs)
	if r.Violations > 0 || r.Rounds < 5*r.Runs || r.Restarts < r.Runs || r.Snapshots < r.Runs/2 || r.Files < r.Runs {
		t.Errorf("the runs failed, or were too tame: %+v", r)
	}
}

func TestRareSchedules(t *testing.T) {
	for seed, what := range map[uint64]string{
		30291:  "late hellos set a session back, and asks follow",
		53115:  "a hello arrives just after a snapshot, before the member can ask for one",
		203901: "a member's advert from before its restart arrives late, and outbids its present one",
		76398:  "the only member that can give a snapshot has its own in the database, but not in the journal",
	} {
		if err := newStorm(seed, nil).play(); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestSeedReplaysItsRun(t *testing.T) {
	for seed := range uint64(12) {
		var first, second strings.Builder
		err := errors.Join(newStorm(seed, &first).play(), newStorm(seed, &second).play())
		if err != nil || first.Len() == 0 || first.String() != second.String() {
			t.Errorf("seed %d gave two different runs, or failed: %v", seed, err)
		}
	}
}

// Each way of breaking what a replica relies on must trip its check in some run.
func TestChecksCanFail(t *testing.T) {
	flawed := func(flaw world.Flaw) func(*storm) { return func(s *storm) { s.Flaw = flaw } }
	// meddle does something every second or so, healing or not.
	meddle := func(f func(*storm)) func(*storm) {
		var again func(*storm)
		again = func(s *storm) {
			s.After(1100*time.Millisecond, func() { f(s); again(s) })
		}
		return again
	}
	for _, c := range []struct {
		name  string
		spoil func(*storm)
		want  error
	}{
		{"a disk that forgets", flawed(world.DiskForgets), world.ErrLost},
		{"sending before the write", flawed(world.SendsEarly), world.ErrHalted},
		{"a minority that goes on alone", meddle(func(s *storm) { s.node().Recover() }), world.ErrAgreement},
		{"a network that never heals", meddle(func(s *storm) { s.Weather.Loss = 1 }), errProgress},
		{"links that keep changing", meddle(func(s *storm) {
			if a, b, ok := s.pair(); ok && a.Up() && a.Replica().Linked(b.Number) {
				s.Cut(a, b, 0)
				s.Connect(a, b)
			}
		}), errRestless},
		{"a group that is not connected", meddle(func(s *storm) {
			if s.Now() > 40*time.Second {
				s.Node(1).Isolate(0)
			}
		}), errElection},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := uint64(0); seed < 900; seed += uint64(manners) {
				s := newStorm(seed, nil)
				if c.spoil(s); errors.Is(s.play(), c.want) {
					return
				}
			}
			t.Errorf("no run reported that %v", c.want)
		})
	}
}

// A copied folder voids the guarantees, but no member may crash or spoil its journal over it.
func TestCopiedFoldersCrashNobody(t *testing.T) {
	for seed := range uint64(60) {
		s := newStorm(seed, nil)
		s.After(s.UpTo(20*s.pace), func() { s.node().Copy().Start() })
		s.rage()
	}
}

func TestFailureNamesItsSeed(t *testing.T) {
	var r faultResult
	r.record(newStorm(77, nil), world.ErrLost)
	cmd, out := Command(), &bytes.Buffer{}
	cmd.SetOut(out)
	err := r.report(cmd, &output{})
	if err == nil || !strings.Contains(err.Error(), "--seed 77 --runs 1") || !strings.Contains(out.String(), "seed 77: "+world.ErrLost.Error()) {
		t.Errorf("got %v\n%s", err, out)
	}
}

func TestHVUStaysFlat(t *testing.T) {
	few := result[hvuResult](t, "hvu", "--nodes", "7", "--agents", "10")
	many := result[hvuResult](t, "hvu", "--nodes", "7", "--agents", "1200")
	if few.Committed != 300 || many.Committed != 36_000 || many.MeanMS > 2*few.MeanMS {
		t.Errorf("got %+v and %+v", few, many)
	}
	single := result[hvuResult](t, "hvu", "--nodes", "7", "--agents", "120", "--runs", "3", "--one-per-agent")
	if single.Rounds != 360 || single.MeanMS < 5*many.MeanMS {
		t.Errorf("with one update an agent, got %+v", single)
	}
}

func TestTour(t *testing.T) {
	r := result[hvuResult](t, "hvu", "--nodes", "5", "--agents", "70", "--tour")
	if r.Committed != 2100 || r.MovesMin != 3 || r.MovesMax != 5 || r.RivalsMax < 2 {
		t.Errorf("got %+v", r)
	}
}

// Of three voters, a is with a majority at once, and d never is.
func TestSmallTrace(t *testing.T) {
	rows := "0 a b\n" + strings.Repeat("10 a b\n10 b c\n", 9) + "20 a c\n" +
		"100 d a\n" + strings.Repeat("200 a b\n", 20) + "400 d b\n"
	got := result[traceResult](t, "trace", file(t, rows), "--voters", "3")
	if got.Members != 4 || got.Writes != 2 || got.Possible != 2 || got.Committed != 2 || got.ConnectedMajority != 1 ||
		got.MedianLimit != 150 || got.MedianDelay != 150 {
		t.Errorf("got %+v", got)
	}
}

func TestOfficeTrace(t *testing.T) {
	const path = "../../../shared/data/contacts/workplace_InVS_tij.dat"
	if _, err := os.Stat(path); err != nil {
		t.Skip(err)
	}
	got := result[traceResult](t, "trace", path)
	if got.Members != 92 || got.Writes != 246 || got.Possible != 244 || got.ConnectedMajority != 28 ||
		got.Committed < 242 || got.Committed > got.Possible || got.MedianDelay > 2.5*got.MedianLimit {
		t.Errorf("got %+v", got)
	}
}

func TestTablesAndCharts(t *testing.T) {
	for want, args := range map[string][]string{
		"by files":   {"faults", "--runs", "3"},
		"one update": {"hvu", "--nodes", "3", "--agents", "12", "--runs", "2", "--sweep"},
		"acks from":  {"hvu", "--nodes", "1", "--agents", "1", "--runs", "1", "--tour"},
		"possible":   {"trace", file(t, "1 a b\n2 b c\n")},
	} {
		path := filepath.Join(t.TempDir(), "chart.svg")
		out, err := execute(append(args, "--svg", path)...)
		svg, _ := os.ReadFile(path)
		if err != nil || !strings.Contains(out, want) || !bytes.Contains(svg, []byte("<svg")) {
			t.Errorf("%v: %v\n%s", args, err, out)
		}
	}
}

func TestWrongUsage(t *testing.T) {
	for _, args := range []string{
		"nonsense", "hvu --nodes 0", "hvu --nodes 16", "hvu --agents 0", "hvu --runs -1", "hvu --items 0",
		"hvu --disconnect 1", "hvu --disconnect NaN", "hvu --agents 6000 --one-per-agent", "hvu --nodes x", "hvu extra",
		"faults --runs 0", "faults --events", "trace", "trace x --voters 0", "election --nodes 1",
		"trace x --svg x", "hvu --svg --json", "faults --svg -", "election --svg absent/chart.svg",
	} {
		if _, err := execute(strings.Fields(args)...); !errors.Is(err, ErrOptions) {
			t.Errorf("%s: got %v", args, err)
		}
	}
	if _, err := execute("trace", file(t, "1 a b\n"), "--voters", "3"); !errors.Is(err, ErrOptions) {
		t.Errorf("more voters than people: got %v", err)
	}
}

func TestHVUJSONHasThePublishedSettings(t *testing.T) {
	r := result[[]hvuResult](t, "hvu", "--runs", "1")
	if len(r) != 3 || r[0].Nodes != 3 || r[1].Agents != 70 || r[2].Items != 150 {
		t.Errorf("got %+v", r)
	}
}
