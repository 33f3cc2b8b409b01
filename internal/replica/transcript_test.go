package replica_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/hvu"
	"github.com/canvassdb/canvass/internal/replica"
	"github.com/canvassdb/canvass/internal/sim/world"
)

var update = flag.Bool("update", false, "write the transcripts in testdata afresh")

// TestTranscripts plays the scripts in testdata. A line that starts with "> "
// is a step, one with "#" a comment, and the rest is what the steps gave.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no transcripts", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := script{t: t, shown: map[uint32]string{}}
			for line := range strings.Lines(string(want)) {
				s.play(line)
			}
			if got := s.out.String(); *update {
				err = os.WriteFile(path, []byte(got), 0o644)
			} else if got != string(want) {
				err = fmt.Errorf("the transcript differs; if it should, run with -update\n%s", got)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

type script struct {
	t   *testing.T
	w   *world.World
	out strings.Builder
	// shown is each member's last line, since only changes are shown.
	shown  map[uint32]string
	lights bool
}

func (s *script) play(line string) {
	step, ok := strings.CutPrefix(line, "> ")
	if ok || line[0] == '#' || line[0] == '\n' {
		s.out.WriteString(line)
	}
	if !ok {
		return
	}
	var a, b int
	is := func(format string, args ...any) bool {
		_, err := fmt.Sscanf(step, format+"\n", args...)
		return err == nil
	}
	switch w := s.w; {
	case is("%d voters", &a):
		s.w = start(s.t, world.Config{Members: a, FixedVoters: true})
		s.w.OnRound = s.round
	case is("%d writes", &a):
		write(w.Node(a), 0)
	case is("%d meets %d", &a, &b):
		w.Meet(w.Node(a), w.Node(b), time.Second)
	case is("%d sends a file to %d", &a, &b):
		w.Carry(w.Node(a), w.Node(b))
	case is("%d dies", &a):
		w.Node(a).Crash(3 * time.Second)
	case is("%d returns", &a):
		w.Node(a).Start()
	case is("all link"):
		w.Mesh(w.Nodes...)
	case is("%d seconds pass", &a):
		w.Run(time.Duration(a) * time.Second)
	case is("show the light server"):
		s.lights = true
	default:
		s.t.Fatalf("unknown step %q", step)
	}
	s.w.Run(100 * ms)
	s.show()
}

func (s *script) round(r *replica.Round) {
	d := r.Decision
	fmt.Fprintf(&s.out, "  round %d goes to agent %d by %s in ballot %d, route %v:",
		r.Number, hvu.AgentID(d.Agent.Id).Home(), strings.ToLower(d.Win.String()), d.Ballot, d.Agent.Route)
	for _, e := range r.Entries {
		fmt.Fprint(&s.out, " ", e.ID)
	}
	fmt.Fprintln(&s.out)
}

func (s *script) show() {
	for _, n := range s.w.Nodes {
		if !n.Up() {
			continue
		}
		r := n.Replica()
		line := fmt.Sprintf("decided %d, %d pending%s", r.Decided(), len(r.Pending()), tally(r.Open()))
		if s.lights {
			line += fmt.Sprintf(", light server %d", r.LightServer())
		}
		if old, seen := s.shown[n.Number]; seen && old != line {
			fmt.Fprintf(&s.out, "  %d: %s\n", n.Number, line)
		}
		s.shown[n.Number] = line
	}
}

// tally lists the marks of each ballot as voter>agent. An agent goes by its home, and 0 is none.
func tally(open *hvu.Round) (text string) {
	for ballot := range open.Ballot() + 1 {
		for _, kind := range []string{"votes", "acks"} {
			label := fmt.Sprintf("; ballot %d %s", ballot, kind)
			for _, voter := range open.Voters() {
				for _, m := range open.Marks() {
					if m.Ballot == ballot && m.Ack == (kind == "acks") && m.Voter == voter {
						text, label = text+fmt.Sprintf("%s %d>%d", label, voter, m.Agent.Home()), ""
					}
				}
			}
		}
	}
	return text
}
