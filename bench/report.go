package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/canvassdb/canvass/internal/bench"
)

// report is all that a run found.
type report struct {
	Machine  machine   `json:"machine"`
	Settings settings  `json:"settings"`
	Goals    []outcome `json:"goals"`
	// Rounds holds each round's figures. A trial that failed has none.
	Rounds   []figures `json:"rounds"`
	Failures []string  `json:"failures,omitempty"`
}

// outcome is how a goal fared. Its numbers are medians over the rounds.
type outcome struct {
	Case    string  `json:"case"`
	Target  string  `json:"target,omitempty"`
	Figure  float64 `json:"figure"`
	Unit    string  `json:"unit"`
	Against string  `json:"against,omitempty"`
	Base    float64 `json:"base,omitempty"`
	// Ratio is the median of Ratios, each of which is from within one round.
	Ratio   float64   `json:"ratio,omitempty"`
	Ratios  []float64 `json:"ratios,omitempty"`
	Verdict string    `json:"verdict,omitempty"`
}

// values lists a measure from each round that has it.
func (r *report) values(name string) (values []float64) {
	for _, round := range r.Rounds {
		if value, ok := round[name]; ok {
			values = append(values, value)
		}
	}
	return values
}

// judge reports false if the goal's figure was not measured.
func (r *report) judge(g goal) (outcome, bool) {
	values := r.values(g.figure)
	if len(values) == 0 {
		return outcome{}, false
	}
	o := outcome{Case: g.title, Target: g.target, Figure: bench.Median(values), Unit: g.unit}
	for _, round := range r.Rounds {
		if figure, ok := round[g.figure]; ok && round[g.base] > 0 {
			o.Ratios = append(o.Ratios, figure/round[g.base])
		}
	}
	if len(o.Ratios) > 0 {
		o.Against, o.Base, o.Ratio = g.against, bench.Median(r.values(g.base)), bench.Median(o.Ratios)
	}
	trial, _, _ := strings.Cut(g.figure, ":")
	switch {
	case g.met == nil:
	case slices.ContainsFunc(r.Failures, func(f string) bool { return strings.Contains(f, ", "+trial+":") }):
		o.Verdict = "failed in a round"
	case g.sized && r.Settings.Scale != 1:
		o.Verdict = "not judged: scaled"
	case g.byRatio && len(o.Ratios) == 0:
		o.Verdict = "not compared"
	case g.met(o.Figure, o.Ratio):
		o.Verdict = "met"
	default:
		o.Verdict = "missed"
	}
	return o, true
}

func (r *report) print(w io.Writer, asJSON bool) error {
	for _, g := range goals() {
		if o, ok := r.judge(g); ok {
			r.Goals = append(r.Goals, o)
		}
	}
	if asJSON {
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		return enc.Encode(r)
	}
	var b strings.Builder
	m, s := r.Machine, r.Settings
	fmt.Fprintf(&b, "%d cores of %s, %s of memory, fsync %s ms, %s, etcd %s.\n", m.Cores, m.CPU, m.Memory, number(m.Fsync), m.Go, m.Etcd)
	fmt.Fprintf(&b, "Rounds: %d. Window: %v. Keys: %d. Scale: %g.\n", len(r.Rounds), s.Duration, s.Keys, s.Scale)
	r.goalTable(&b)
	r.figureTable(&b)
	for _, failure := range r.Failures {
		line, _, _ := strings.Cut(failure, "\n")
		fmt.Fprintf(&b, "\nFAILED in %s\n", line)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (r *report) goalTable(b *strings.Builder) {
	b.WriteString("\n| Case | Target | Measured | Against | Ratio | Result |\n|---|---|---|---|---|---|\n")
	for _, o := range r.Goals {
		var against, ratio string
		if len(o.Ratios) > 0 {
			against = fmt.Sprintf("%s: %s %s", o.Against, number(o.Base), o.Unit)
			ratio = number(o.Ratio) + "x" + spread(o.Ratios)
		}
		fmt.Fprintf(b, "| %s | %s | %s %s | %s | %s | %s |\n", o.Case, o.Target, number(o.Figure), o.Unit, against, ratio, o.Verdict)
	}
}

func (r *report) figureTable(b *strings.Builder) {
	b.WriteString("\n| Trial | Measure | Median (range) |\n|---|---|---|\n")
	all := figures{}
	for _, round := range r.Rounds {
		maps.Copy(all, round)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		trial, measure, _ := strings.Cut(name, ": ")
		values := r.values(name)
		fmt.Fprintf(b, "| %s | %s | %s%s |\n", trial, measure, number(bench.Median(values)), spread(values))
	}
}

func spread(values []float64) string {
	if len(values) < 2 {
		return ""
	}
	return fmt.Sprintf(" (%s to %s)", number(slices.Min(values)), number(slices.Max(values)))
}

// number shows three significant digits, or all those of a larger whole number.
func number(x float64) string {
	if math.Abs(x) >= 100 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
