package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bench"
)

// benchRuns are the runs of one benchmark, with a different algorithm in each.
type benchRuns struct {
	base  bench.Config
	all   bool // auto, and every algorithm that can do the call
	named []algo.Algorithm
}

func newBenchRuns(base bench.Config, f benchFlags) (benchRuns, error) {
	runs := benchRuns{base: base}
	if base.Collective == bench.Sparse { // one run measures all its protocols
		return runs, nil
	}
	runs.all = len(f.algorithms) == 0 && f.plot.wanted()
	for _, text := range f.algorithms {
		if strings.EqualFold(strings.TrimSpace(text), "all") {
			runs.all = true
			continue
		}
		a, err := algo.Parse(text)
		if err != nil {
			return runs, fmt.Errorf("--algo: %w", err)
		}
		runs.named = append(runs.named, a)
	}
	return runs, nil
}

// compares reports whether the JSON is an array. That depends on the flags alone, so that a script knows what to expect.
func (r benchRuns) compares() bool { return r.all || len(r.named) > 1 }

// configs returns one for each algorithm, and at least one.
func (r benchRuns) configs(ranks int) []bench.Config {
	var configs []bench.Config
	add := func(a algo.Algorithm) {
		if !slices.ContainsFunc(configs, func(cfg bench.Config) bool { return cfg.Algorithm == a }) {
			configs = append(configs, r.using(a))
		}
	}
	if r.all {
		add(algo.Auto)
		for _, a := range algo.All() {
			if r.using(a).Check(ranks) == nil {
				add(a)
			}
		}
	}
	for _, a := range r.named {
		add(a)
	}
	if len(configs) == 0 {
		return []bench.Config{r.base}
	}
	return configs
}

func (r benchRuns) using(a algo.Algorithm) bench.Config {
	cfg := r.base
	cfg.Algorithm = a
	return cfg
}

func (r benchRuns) check(ranks int) error {
	for _, cfg := range r.configs(ranks) {
		if err := cfg.Check(ranks); err != nil {
			return err
		}
	}
	return nil
}
