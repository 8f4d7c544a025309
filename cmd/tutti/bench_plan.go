package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bench"
)

// A benchPlan is a benchmark, and the algorithms to repeat it with.
type benchPlan struct {
	base  bench.Config
	all   bool // auto, and every algorithm that can do the call
	named []algo.Algorithm
}

func newBenchPlan(base bench.Config, f benchFlags) (benchPlan, error) {
	plan := benchPlan{base: base}
	if base.Collective == bench.Sparse { // one run measures all its protocols
		return plan, nil
	}
	plan.all = len(f.algorithms) == 0 && f.plot.wanted()
	for _, text := range f.algorithms {
		if strings.EqualFold(strings.TrimSpace(text), "all") {
			plan.all = true
			continue
		}
		a, err := algo.Parse(text)
		if err != nil {
			return plan, fmt.Errorf("--algo: %w", err)
		}
		plan.named = append(plan.named, a)
	}
	return plan, nil
}

// compares depends on the flags alone, so that a script knows the shape of the JSON.
func (p benchPlan) compares() bool { return p.all || len(p.named) > 1 }

// configs returns one for each algorithm, and at least one.
func (p benchPlan) configs(ranks int) []bench.Config {
	var configs []bench.Config
	add := func(a algo.Algorithm) {
		if !slices.ContainsFunc(configs, func(cfg bench.Config) bool { return cfg.Algorithm == a }) {
			configs = append(configs, p.using(a))
		}
	}
	if p.all {
		add(algo.Auto)
		for _, a := range algo.All() {
			if p.using(a).Check(ranks) == nil {
				add(a)
			}
		}
	}
	for _, a := range p.named {
		add(a)
	}
	if len(configs) == 0 {
		return []bench.Config{p.base}
	}
	return configs
}

func (p benchPlan) using(a algo.Algorithm) bench.Config {
	cfg := p.base
	cfg.Algorithm = a
	return cfg
}

func (p benchPlan) check(ranks int) error {
	for _, cfg := range p.configs(ranks) {
		if err := cfg.Check(ranks); err != nil {
			return err
		}
	}
	return nil
}
