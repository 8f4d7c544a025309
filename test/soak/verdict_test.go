//go:build linux

package soak

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// errMisjudged is a job in which tutti took the wrong rank for lost, as it must if the host did not run that one.
var errMisjudged = errors.New("misjudged")

// verdict returns what a job that has ended did wrong. excused says that there was more, which the host explains.
func (j *job) verdict() (excused bool, err error) {
	err = j.splitBrain()
	for rank, p := range j.processes {
		for _, wrong := range j.faultsOf(rank, p) {
			if errors.Is(wrong, errMisjudged) && j.overloaded() {
				excused = true
			} else {
				err = errors.Join(err, fmt.Errorf("rank %d: %w", rank, wrong))
			}
		}
	}
	return excused, err
}

// splitBrain finds ranks that finished in different jobs. No load excuses that.
func (j *job) splitBrain() error {
	var first []int
	for _, p := range j.processes {
		for _, line := range p.reports {
			if first == nil {
				first = line.Finished
			}
			if line.Finished != nil && !slices.Equal(line.Finished, first) {
				return fmt.Errorf("%s: ranks %v and %v", twoSides, first, line.Finished)
			}
		}
	}
	return nil
}

// overloaded reports whether a rank went without running for much of the silence limit, unplanned.
func (j *job) overloaded() bool {
	longest := j.paused
	for _, p := range j.processes {
		for _, line := range p.reports {
			longest = max(longest, line.Starved)
		}
	}
	return longest > j.Silence/2
}

func (j *job) faultsOf(rank int, p *process) (wrong []error) {
	misjudged := func(format string, args ...any) {
		wrong = append(wrong, fmt.Errorf("%w: %s", errMisjudged, fmt.Sprintf(format, args...)))
	}
	var finished []int
	var refusal string
	for _, line := range p.reports {
		switch {
		case strings.HasPrefix(line.Problem, errLeftOut.Error()):
			misjudged("%s", line.Problem)
		case line.Problem != "":
			wrong = append(wrong, errors.New(line.Problem))
		case line.Finished != nil:
			finished = line.Finished
		case line.Refusal != "":
			refusal = line.Refusal
		}
	}
	if (refusal != "") != j.loses(rank) && !j.dies(rank) {
		misjudged("Shrink should refuse the losers of a partition and no others; its refusal here: %q", refusal)
	}
	failures := p.failures()
	for i, f := range failures {
		if !j.explains(rank, f, i == 0) {
			misjudged("error %d is not what the fault should cause: %+v", i+1, *f)
		}
	}
	if code := p.ProcessState.ExitCode(); code > 0 || code < 0 && !j.dies(rank) {
		wrong = append(wrong, fmt.Errorf("ended with %v", p.ProcessState))
	}
	if j.Fault != pause && !j.dies(rank) && len(failures) == 0 {
		misjudged("had no error")
	}
	if want := j.finishers(); slices.Contains(want, rank) && !slices.Equal(finished, want) {
		misjudged("finished with ranks %v, not %v", finished, want)
	}
	return wrong
}

// explains reports whether the plan accounts for an error. One after the first comes from a smaller communicator.
func (j *job) explains(rank int, f *failure, first bool) bool {
	switch {
	case !f.Failed && (rank != j.Victim || !j.endsContext()): // the victim may have withdrawn a message
		return false
	case f.Lost && f.Peer == j.Second && j.Second != nobody:
		return true
	case !first || j.Fault == pause:
		return false
	case j.Fault == partition:
		// A side without the bootstrap service may know no more than that a link has closed.
		return (f.Lost || f.Aborted) && f.At.After(j.faultAt)
	case j.Fault == kill || j.Fault == stop:
		return f.Lost && f.Peer == j.Victim && f.At.After(j.faultAt) && strings.Contains(f.Text, fmt.Sprint("rank ", j.Victim))
	case rank == j.Victim:
		return f.Cancelled == (j.Fault == cancel) && f.TimedOut == (j.Fault == deadline)
	case j.Fault == cancel:
		return f.Aborted && !f.Cancelled && f.Peer == j.Victim
	}
	// After a deadline the Peer is a rank that had not arrived, if there was one.
	return f.Aborted && f.TimedOut && strings.Contains(f.Text, fmt.Sprintf("rank %d gave up", j.Victim))
}

// delays returns how long after the signal each survivor had its error.
func (j *job) delays() (delays []time.Duration) {
	for _, p := range j.processes {
		if failures := p.failures(); len(failures) > 0 && !j.faultAt.IsZero() {
			delays = append(delays, failures[0].At.Sub(j.faultAt))
		}
	}
	return delays
}
