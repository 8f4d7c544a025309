package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	turnSeconds = 0.02
	minCalls    = 2               // so that the root changes
	timeLimit   = 2 * time.Minute // for a start or a turn; it ends a job that hangs
)

// A job is the ranks of one library's timer. Between turns they sleep on their connections; timers/method.h has the protocol.
type job struct {
	name  string
	ranks []net.Conn
	calls int          // in the next turn
	stop  func() error // says what a rank or launcher that failed has printed
}

// start returns once all ranks have joined their job, so that no start disturbs a turn.
func (l library) start(ctx context.Context, s setup) (*job, error) {
	scratch, err := os.MkdirTemp("", "tutti-compare")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(scratch, socketFile))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	ctx, cancel := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for _, c := range l.commands(s, scratch) {
		group.Go(func() error {
			_, err := c.output(ctx)
			return err
		})
	}
	j := &job{name: l.name}
	j.stop = func() (err error) {
		defer cancel()
		defer time.AfterFunc(timeLimit/10, cancel).Stop()
		for _, rank := range j.ranks {
			err = errors.Join(err, rank.Close())
		}
		return errors.Join(err, group.Wait(), os.RemoveAll(scratch))
	}
	defer time.AfterFunc(timeLimit, cancel).Stop()
	for range s.Ranks {
		rank, err := listener.Accept()
		if err != nil {
			return nil, errors.Join(j.stop(), err)
		}
		j.ranks = append(j.ranks, rank)
	}
	return j, nil
}

// warmUp finds how many calls fill a turn.
func (j *job) warmUp(p point) (err error) {
	j.calls = minCalls
	for before := 0; err == nil && j.calls > 2*before; {
		before = j.calls
		_, err = j.turn(p)
	}
	return err
}

// turn returns the seconds of one call, and sizes the next turn.
func (j *job) turn(p point) (float64, error) {
	const maxGrowth = 16 // since a few calls may be quick only because their messages are buffered
	seconds, err := j.order(p, j.calls)
	each := max(seconds, 1e-9) / float64(j.calls)
	j.calls = int(min(max(turnSeconds/each, minCalls), float64(maxGrowth*j.calls)))
	return each, err
}

// order has every rank make so many calls, and returns the seconds of the slowest. With no calls, the ranks check a result.
func (j *job) order(p point, calls int) (slowest float64, err error) {
	for _, rank := range j.ranks {
		_, sendErr := fmt.Fprintln(rank, p.Operation, int(p.Size), calls)
		err = errors.Join(err, sendErr, rank.SetReadDeadline(time.Now().Add(timeLimit)))
	}
	for i := 0; err == nil && i < len(j.ranks); i++ {
		var seconds float64
		_, err = fmt.Fscanln(j.ranks[i], &seconds)
		slowest = max(slowest, seconds)
	}
	if err != nil {
		return 0, fmt.Errorf("%s failed at %s: %w", j.name, p, err)
	}
	return slowest, nil
}
