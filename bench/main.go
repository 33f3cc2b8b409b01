// Command bench compares Canvass with etcd on one Linux machine, and measures
// how its costs grow. Run it in this folder with go run; README.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/canvassdb/canvass/internal/bench"
)

// settings is what every trial is given. Child processes get it as JSON.
type settings struct {
	Rounds   int           `json:"rounds"`
	Duration time.Duration `json:"duration_ns"`
	Keys     int64         `json:"keys"`
	Scale    float64       `json:"scale"`
	// Dir is the trial's own empty folder.
	Dir        string `json:"dir,omitempty"`
	Canvass    string `json:"canvass,omitempty"`
	CPUProfile string `json:"cpuprofile,omitempty"`
}

func (s settings) upsert() bench.Workload { return bench.Upsert(s.Keys, bench.DefaultSize) }
func (s settings) warmup() time.Duration  { return s.Duration / 3 }

// scaled shrinks one of the growth cases' sizes, to no less than least.
func (s settings) scaled(n, least int) int { return max(int(float64(n)*s.Scale), least) }

// trialTime bounds one trial, beyond its measured windows.
const trialTime = 10 * time.Minute

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) == 3 && os.Args[1] == childWord {
		err = runChild(ctx, os.Args[2])
	} else {
		err = run(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var s settings
	names := flag.String("cases", "all", "the cases to run, with commas between: "+caseNames())
	only := flag.String("targets", "canvass,etcd,empty,rqlite", "the targets to run them on")
	flag.IntVar(&s.Rounds, "rounds", 3, "how many times to run each case")
	flag.DurationVar(&s.Duration, "duration", 5*time.Second, "the measured window of each load")
	flag.Int64Var(&s.Keys, "keys", bench.DefaultKeys, "how many keys the upserts go to")
	flag.Float64Var(&s.Scale, "scale", 1, "shrink the backlogs, databases, members and clusters by this factor, for a quick look")
	flag.StringVar(&s.Canvass, "canvass", "", "a canvass binary to use, in place of building one")
	flag.StringVar(&s.CPUProfile, "cpuprofile", "", "write a CPU profile of the library case's last window to this file")
	parent := flag.String("dir", "/var/tmp", "a folder on a real disk, for the nodes' data")
	asJSON := flag.Bool("json", false, "print JSON, with every round's figures")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; choose cases with -cases", flag.Arg(0))
	case s.Rounds < 1 || s.Duration <= 0 || s.Scale <= 0:
		return errors.New("-rounds, -duration and -scale must be above zero")
	case s.Keys < 1 || s.Keys > bench.MaxKeys:
		return fmt.Errorf("-keys must be from 1 to %d", bench.MaxKeys)
	}
	trials, err := choose(*names, *only)
	if err != nil {
		return err
	}
	rep := &report{Settings: s}
	if rep.Machine, err = describeMachine(*parent); err != nil {
		return err
	}
	if s.Dir, err = os.MkdirTemp(*parent, "canvass-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.Dir)
	if s.Canvass == "" {
		if s.Canvass, err = build(ctx, s.Dir); err != nil {
			return err
		}
	}
	runRounds(ctx, s, trials, rep)
	if err := rep.print(os.Stdout, *asJSON); err != nil {
		return err
	}
	if len(rep.Failures) > 0 {
		return fmt.Errorf("trials failed: %d", len(rep.Failures))
	}
	return ctx.Err()
}

// build builds the product as its own module does, with none of this one's versions.
func build(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "canvass")
	cmd := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", binary, "./cmd/canvass")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building canvass (run this in the bench folder): %w\n%s", err, out)
	}
	return binary, nil
}

// runRounds runs every trial once a round. Alternate rounds go backwards, so
// that a machine that drifts favours no target.
func runRounds(ctx context.Context, s settings, trials []trial, rep *report) {
	for round := range s.Rounds {
		all := figures{}
		rep.Rounds = append(rep.Rounds, all)
		for _, t := range trials {
			if t.once && round > 0 {
				continue
			}
			began := time.Now()
			got, err := runTrial(ctx, s, t)
			if ctx.Err() != nil {
				return
			}
			label := fmt.Sprintf("round %d, %s", round+1, t.name())
			if err != nil {
				rep.Failures = append(rep.Failures, fmt.Sprintf("%s: %v", label, err))
				fmt.Fprintf(os.Stderr, "%s FAILED: %v\n", label, err)
				continue
			}
			fmt.Fprintf(os.Stderr, "%s (%.1f s): %s\n", label, time.Since(began).Seconds(), got)
			maps.Copy(all, got.under(t.name()+": "))
		}
		slices.Reverse(trials)
	}
}

func runTrial(ctx context.Context, s settings, t trial) (_ figures, err error) {
	if s.Dir, err = os.MkdirTemp(s.Dir, t.kind); err != nil {
		return nil, err
	}
	defer os.RemoveAll(s.Dir)
	// One trial's dirty pages must not slow the next one's fsyncs.
	if err := flushDisk(s.Dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, trialTime+10*s.Duration)
	defer cancel()
	if t.inChild {
		return askChild(ctx, s, t)
	}
	return t.run(ctx, s, t.target)
}
