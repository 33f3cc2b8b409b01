package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
)

// trial is one kind of measurement of one target, on nodes of its own.
type trial struct {
	kind, target string
	run          func(ctx context.Context, s settings, target string) (figures, error)
	// inChild gives a trial that embeds its nodes a process to itself.
	inChild bool
	// once keeps a long trial to the first round.
	once bool
}

func (t trial) name() string { return t.kind + "/" + t.target }

// allTrials lists them so that those which are compared run close together.
func allTrials() []trial {
	return []trial{
		{kind: "upsert", target: "empty", run: upsertTrial},
		{kind: "upsert", target: "rqlite", run: upsertTrial},
		{kind: "library", target: "canvass", run: libraryTrial, inChild: true},
		{kind: "upsert", target: "etcd", run: upsertTrial},
		{kind: "upsert", target: "canvass", run: upsertTrial},
		{kind: "counter", target: "canvass", run: counterTrial},
		{kind: "degraded", target: "canvass", run: degradedTrial},
		{kind: "degraded", target: "etcd", run: degradedTrial},
		{kind: "latency", target: "canvass", run: latencyTrial},
		{kind: "latency", target: "etcd", run: latencyTrial},
		{kind: "delay", target: "canvass", run: delayTrial},
		{kind: "delay", target: "etcd", run: delayTrial},
		{kind: "kill", target: "canvass", run: killTrial},
		{kind: "kill", target: "etcd", run: killTrial},
		{kind: "memory", target: "canvass", run: memoryTrial},
		{kind: "memory", target: "etcd", run: memoryTrial},
		{kind: "backlog", target: "canvass", run: backlogTrial, inChild: true},
		{kind: "startup", target: "canvass", run: startupTrial},
		{kind: "members", target: "canvass", run: membersTrial, inChild: true, once: true},
		{kind: "clusters", target: "canvass", run: clustersTrial, once: true},
		{kind: "wire", target: "canvass", run: wireTrial, inChild: true, once: true},
	}
}

func caseNames() string {
	var names []string
	for _, t := range allTrials() {
		if !slices.Contains(names, t.kind) {
			names = append(names, t.kind)
		}
	}
	return strings.Join(names, ",")
}

// choose returns the trials of some cases and those that their goals compare
// them with, leaving out the targets not asked for.
func choose(cases, targets string) ([]trial, error) {
	if cases == "all" {
		cases = caseNames()
	}
	kinds, only := strings.Split(cases, ","), strings.Split(targets, ",")
	for _, kind := range kinds {
		if !slices.Contains(strings.Split(caseNames(), ","), kind) {
			return nil, fmt.Errorf("there is no case %q; choose from %s", kind, caseNames())
		}
	}
	for _, target := range only {
		if !slices.ContainsFunc(allTrials(), func(t trial) bool { return t.target == target }) {
			return nil, fmt.Errorf("there is no target %q; choose from canvass,etcd,empty,rqlite", target)
		}
	}
	var chosen []trial
	for _, t := range allTrials() {
		compared := slices.ContainsFunc(goals(), func(g goal) bool {
			kind, _, _ := strings.Cut(g.figure, "/")
			return slices.Contains(kinds, kind) && strings.HasPrefix(g.base, t.name()+":")
		})
		switch {
		case !slices.Contains(only, t.target), !compared && !slices.Contains(kinds, t.kind):
		case t.target == "rqlite" && !installed("rqlited"):
		case t.target == "etcd" && !installed("etcd"):
			return nil, errors.New("etcd is not on PATH; install it (Debian: etcd-server), or pass -targets canvass,empty")
		default:
			chosen = append(chosen, t)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("none of those cases runs on those targets")
	}
	return chosen, nil
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// figures maps the name of a measure, which ends in its unit, to its value.
type figures map[string]float64

func (f figures) under(prefix string) figures {
	named := figures{}
	for name, value := range f {
		named[prefix+name] = value
	}
	return named
}

func (f figures) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, name+" "+number(f[name]))
	}
	return strings.Join(parts, "; ")
}
