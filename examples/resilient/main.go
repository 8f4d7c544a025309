// Resilient is a job that finishes, with the same result, although some of its ranks are killed.
//
// The recovery is in job.go. Kill ranks with --kill, or give --pause and use kill -9 once the job has started.
//
//	tutti run -n 4 --keep-going ./examples/resilient --kill 0@30 --kill 2@60
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/comm"
)

// A doom is a rank, by its first number, and the step at which it dies.
type doom struct{ rank, step int }

// die is as abrupt as kill -9.
var die = func() {
	self, _ := os.FindProcess(os.Getpid())
	_ = self.Kill()
}

func main() {
	log.SetFlags(0)
	steps := flag.Int("steps", 100, "number of steps")
	pause := flag.Duration("pause", 0, "time to sleep in each step")
	var dooms []doom
	flag.Func("kill", "make a rank kill itself at a step, as `RANK@STEP`; may be repeated", func(text string) error {
		d, err := parseDoom(text)
		dooms = append(dooms, d)
		return err
	})
	flag.Parse()
	if flag.NArg() > 0 || *steps < 0 {
		log.Fatal("give only flags, and 0 or more steps; see --help")
	}

	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	rank := c.Rank()
	j := job{steps: *steps, out: os.Stdout, beforeStep: func(step int) {
		if slices.Contains(dooms, doom{rank, step}) {
			die()
		}
		time.Sleep(*pause)
	}}
	if err := j.run(ctx, c); err != nil {
		log.Fatal(err)
	}
}

func parseDoom(text string) (doom, error) {
	rankText, stepText, _ := strings.Cut(text, "@")
	rank, rankErr := strconv.Atoi(rankText)
	step, stepErr := strconv.Atoi(stepText)
	if errors.Join(rankErr, stepErr) != nil || rank < 0 || step < 0 {
		return doom{}, errors.New("give a rank and a step, as in 2@30")
	}
	return doom{rank, step}, nil
}
