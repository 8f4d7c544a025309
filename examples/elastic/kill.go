package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// launched names this process for --kill. A replacement inherits it, whatever its rank in the job.
var launched = cmp.Or(os.Getenv("TUTTI_RANK"), "0")

// kills are the steps at which this process is to die.
type kills struct {
	steps []int
	begun bool
}

func (k *kills) String() string { return "" }

func (k *kills) Set(text string) error {
	rankText, stepText, _ := strings.Cut(text, "@")
	rank, rankErr := strconv.Atoi(rankText)
	step, stepErr := strconv.Atoi(stepText)
	if errors.Join(rankErr, stepErr) != nil || rank < 0 || step < 0 {
		return errors.New("give a rank and a step, as in 2@30")
	}
	if strconv.Itoa(rank) == launched {
		k.steps = append(k.steps, step)
	}
	return nil
}

// at is as abrupt as kill -9, if it is time.
func (k *kills) at(step int) {
	if !k.begun && os.Getenv("TUTTI_JOIN") != "" { // the process that this one replaces died here, or before
		k.steps = slices.DeleteFunc(k.steps, func(kill int) bool { return kill <= step })
	}
	if k.begun = true; slices.Contains(k.steps, step) {
		fmt.Printf("step %d: rank %s dies\n", step, launched)
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}
