//go:build linux

package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
)

// planVariable makes the test binary a rank.
const planVariable = "SOAK_PLAN"

var errLeftOut = errors.New("got no communicator")

// A report is a line of a rank's output. Its ranks are numbered as at the start.
type report struct {
	Joined   bool
	Failure  *failure
	Finished []int         // the ranks with which it did
	Refusal  string        // from a Shrink that did not let it go on
	Problem  string        // what is wrong whatever the plan
	Starved  time.Duration // the longest that this process has gone without running
}

// A failure is an error that ended a rank's work on one communicator.
type failure struct {
	At                                         time.Time
	Text                                       string
	Peer                                       int
	Failed, Lost, Aborted, Cancelled, TimedOut bool
}

// A rank is the program of one process.
type rank struct {
	plan
	number    int
	members   []int // of its communicator
	mayFinish atomic.Bool
	starved   atomic.Int64
}

func rankMain(encoded string) {
	r := new(rank)
	r.number, _ = strconv.Atoi(os.Getenv(jobenv.Rank))
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		r.mayFinish.Store(true)
		select {} // its end would hide a leak
	}()
	go r.watchForStarving()
	if err := errors.Join(json.Unmarshal([]byte(encoded), &r.plan), r.runAndCheckLeaks()); err != nil {
		r.report(report{Problem: err.Error()})
	}
}

func (r *rank) watchForStarving() {
	for {
		before := time.Now()
		time.Sleep(20 * time.Millisecond)
		r.starved.Store(max(r.starved.Load(), int64(time.Since(before))))
	}
}

func (r *rank) report(line report) {
	line.Starved = time.Duration(r.starved.Load())
	_ = json.NewEncoder(os.Stdout).Encode(line) // the parent misses it
}

func (r *rank) runAndCheckLeaks() error {
	before := resourcesHeld()
	if err := r.run(); err != nil {
		return err
	}
	if r.number == 0 {
		if err := r.Defect.inject(); err != nil {
			return err
		}
	}
	return awaitRelease(before, r.plan)
}

// run works on one communicator after another, and closes the last.
func (r *rank) run() error {
	c, err := comm.Init(context.Background(), comm.WithMinority(r.Defect == twoSides))
	if err != nil {
		return fmt.Errorf("%w: %w", errLeftOut, err)
	}
	if r.Throttled { // this fills the line for long enough that the fault meets links with several connections
		_ = c.Do(context.Background(), comm.Broadcast(make([]byte, 2<<20), 0), comm.Barrier()) // the work meets an early fault again
	}
	r.report(report{Joined: true})
	for member := range r.Ranks {
		r.members = append(r.members, member)
	}
	for generation := 0; ; generation++ {
		switch err := r.work(c, generation); {
		case err == nil:
			r.report(report{Finished: r.members})
			return c.Close()
		case errors.Is(err, errWrong):
			c.Abort(err)
			return err
		case !r.Shrinks || r.number == r.Victim && !r.Rejoins:
			return c.Close()
		}
		for r.Heals && r.loses(r.number) && !r.mayFinish.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if c, err = r.shrink(c); errors.Is(err, comm.ErrAborted) {
			r.report(report{Refusal: err.Error()})
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *rank) work(c *comm.Comm, generation int) error {
	ctx, release := r.context(generation)
	defer release()
	w := newWorkload(c, r.plan, generation)
	if r.Defect == wrongResult && r.number == 0 {
		w.lie = 1
	}
	err := w.run(ctx, r.mayFinish.Load)
	if err == nil || errors.Is(err, errWrong) {
		return err
	}
	r.reportFailure(err)
	if ctx.Err() != nil {
		_ = c.Do(ctx, comm.Barrier()) // a message that was withdrawn leaves the communicator usable, and this does not
	}
	return err
}

func (r *rank) context(generation int) (context.Context, context.CancelFunc) {
	victim := generation == 0 && r.number == r.Victim
	if victim && r.Fault == deadline {
		return context.WithTimeout(context.Background(), r.After)
	}
	ctx, end := context.WithCancel(context.Background())
	if victim && r.Fault == cancel {
		time.AfterFunc(r.After, end)
	}
	return ctx, end
}

func (r *rank) reportFailure(err error) {
	ended := err
	if partial, ok := errors.AsType[*comm.PartialError](err); ok {
		ended = partial.Err // a partly done group does not match its context's error
	}
	f := &failure{
		At: time.Now(), Text: err.Error(), Peer: nobody, Lost: errors.Is(err, comm.ErrPeerLost), Aborted: errors.Is(err, comm.ErrAborted),
		Failed: errors.Is(err, comm.ErrFailed), Cancelled: errors.Is(ended, context.Canceled), TimedOut: errors.Is(ended, context.DeadlineExceeded),
	}
	if detail, ok := errors.AsType[*comm.Error](err); ok && detail.Peer != comm.NoRank {
		f.Peer = r.members[detail.Peer]
	}
	r.report(report{Failure: f})
}

func (r *rank) shrink(c *comm.Comm) (*comm.Comm, error) {
	survivors, gone, err := c.Shrink(context.Background())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLeftOut, err)
	}
	for i := range gone {
		at := gone[len(gone)-1-i]
		r.members = append(r.members[:at], r.members[at+1:]...)
	}
	if survivors.Size() != len(r.members) || r.members[survivors.Rank()] != r.number {
		return nil, fmt.Errorf("with %v gone it is rank %d of %d, which does not fit %v", gone, survivors.Rank(), survivors.Size(), r.members)
	}
	return survivors, nil
}
