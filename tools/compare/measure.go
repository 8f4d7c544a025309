package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// timeLimitPerSize ends a job that hangs.
const timeLimitPerSize = 2 * time.Minute

// measure times the plan's operations in one setup, and prints a table as it goes.
func measure(ctx context.Context, p plan, s setup, libraries []library) (comparison, error) {
	c := comparison{setup: s}
	printHeading(s, libraries)
	var skipped []string
	for _, o := range p.operations {
		var running []library
		for _, l := range libraries {
			if skipReason := l.skipReason(s, o); skipReason != "" {
				skipped = appendNew(skipped, fmt.Sprintf("%s is left out: %s.", l.name, skipReason))
			} else {
				running = append(running, l)
			}
		}
		if len(running) < 2 {
			continue
		}
		points, err := interleave(ctx, job{s, o, p.sizesOf(o)}, running, p.runs)
		if err != nil {
			return c, err
		}
		printRows(points, libraries)
		c.Points = append(c.Points, points...)
	}
	fmt.Println(strings.Join(append(skipped, c.summary()), "\n"))
	return c, nil
}

// interleave has the libraries take turns, so that noise on the machine affects all alike.
func interleave(ctx context.Context, j job, running []library, runs int) ([]point, error) {
	points := make([]point, len(j.sizes))
	for i, s := range j.sizes {
		points[i] = point{j.operation, s, map[string][]float64{}}
	}
	for range runs {
		for _, l := range running {
			times, err := l.time(ctx, j)
			if err != nil {
				return nil, fmt.Errorf("%s failed at %s: %w", l.name, j.operation, err)
			}
			for i, t := range times {
				points[i].Microseconds[l.name] = append(points[i].Microseconds[l.name], t)
			}
		}
	}
	return points, nil
}

// time runs a job, and returns the microseconds of a call at each size.
func (l library) time(ctx context.Context, j job) (times []float64, err error) {
	scratch, err := os.MkdirTemp("", "tutti-compare")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(len(j.sizes))*timeLimitPerSize)
	defer cancel()

	commands := l.commands(j, scratch)
	outputs := make([]string, len(commands))
	group, ctx := errgroup.WithContext(ctx)
	for i, c := range commands {
		group.Go(func() (err error) {
			outputs[i], err = c.output(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return parseTimes(strings.Join(outputs, ""), j.sizes)
}

// parseTimes picks a timer's lines out of whatever else its library and launcher print.
func parseTimes(output string, want []size) ([]float64, error) {
	var sizes []size
	var times []float64
	for line := range strings.Lines(output) {
		var s size
		var t float64
		if _, err := fmt.Sscanf(line, "timed %d %f\n", &s, &t); err == nil && t > 0 {
			sizes, times = append(sizes, s), append(times, t)
		}
	}
	if !slices.Equal(sizes, want) {
		return nil, fmt.Errorf("expected one time for each of %s, but the timer printed:\n%s", commaSeparated(want), output)
	}
	return times, nil
}
