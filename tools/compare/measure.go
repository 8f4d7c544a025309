package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
)

// measure times the plan's operations in one setup, and prints a table as it goes.
func measure(ctx context.Context, p plan, s setup, libraries []library) (c comparison, err error) {
	c.setup = s
	printHeading(s, libraries)
	jobs := map[string]*job{}
	defer func() {
		for _, j := range jobs {
			err = errors.Join(err, j.stop())
		}
	}()
	var skipped []string
	for _, o := range p.operations {
		var running []*job
		for _, l := range libraries {
			if skipReason := l.skipReason(s, o); skipReason != "" {
				skipped = appendNew(skipped, fmt.Sprintf("%s is left out: %s.", l.name, skipReason))
				continue
			}
			if jobs[l.name] == nil {
				j, err := l.start(ctx, s)
				if err != nil {
					return c, fmt.Errorf("%s did not start: %w", l.name, err)
				}
				jobs[l.name] = j
			}
			running = append(running, jobs[l.name])
		}
		if len(running) < 2 {
			continue
		}
		for _, bytes := range p.sizesOf(o) {
			at := point{o, bytes, map[string][]float64{}}
			if err := takeTurns(at, running, p.rounds); err != nil {
				return c, err
			}
			printRow(at, libraries)
			c.Points = append(c.Points, at)
		}
	}
	fmt.Println(strings.Join(append(skipped, c.summary()), "\n"))
	return c, nil
}

// takeTurns fills in a point's times. A round is over so soon that its turns see the machine at one speed.
func takeTurns(p point, jobs []*job, rounds int) error {
	for _, j := range jobs {
		if err := j.warmUp(p); err != nil {
			return err
		}
	}
	for range rounds {
		for _, i := range rand.Perm(len(jobs)) {
			seconds, err := jobs[i].turn(p)
			if err != nil {
				return err
			}
			p.Microseconds[jobs[i].name] = append(p.Microseconds[jobs[i].name], seconds*1e6)
		}
	}
	for _, j := range jobs {
		if _, err := j.order(p, 0); err != nil {
			return err
		}
	}
	return nil
}
