// Package sweep tunes collectives over a range of sizes, within a budget. It is the work of tutti tune.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
)

const (
	leastCalls = 8  // are about what it takes to compare two algorithms at all
	ampleCalls = 64 // and to let one win
)

// ErrTooShort is returned on rank 0 alone. The other ranks have finished too, so the communicator can be closed in order.
var ErrTooShort = errors.New("the budget was too short to compare any algorithms; give a longer --budget")

// An outcome is what was found at a point.
type outcome struct {
	point
	bytes int // in a block, as rules count them
	tune.Result
	noSmaller, noLarger bool // the winner did not hold at half, or at twice, the size
}

// A sweep tunes one point after another, from the smallest size, and shares the budget among them.
type sweep struct {
	Config
	workload workload
	shape    tuning.Shape
	out      io.Writer
	save     func(*tuning.Table) error

	estimators map[tuning.Operation]*estimator
	outcomes   []outcome
	skipped    map[tuning.Operation]int // the size from which each ran out of time
}

// Run is a collective, and all ranks must give the same settings. On rank 0 it reports to out,
// and gives save all that is known after each size, so that a job that is cut short keeps that.
func Run(ctx context.Context, c *comm.Comm, cfg Config, out io.Writer, save func(*tuning.Table) error) error {
	if c.Rank() != 0 {
		out, save = io.Discard, func(*tuning.Table) error { return nil }
	}
	shape, err := shapeOf(c)
	if err != nil {
		return err
	}
	err = newSweep(cfg, newCommWorkload(ctx, c, int(cfg.MaxBytes)), shape, out, save).run()
	if c.Rank() != 0 && errors.Is(err, ErrTooShort) {
		return nil // it is enough that one rank says so
	}
	return err
}

func shapeOf(c *comm.Comm) (tuning.Shape, error) {
	space, err := c.TuningSpace(comm.Barrier())
	if err != nil {
		return tuning.Shape{}, err
	}
	return tuning.ParseShape(space.Shape)
}

func newSweep(cfg Config, w workload, shape tuning.Shape, out io.Writer, save func(*tuning.Table) error) *sweep {
	s := &sweep{
		Config: cfg, workload: w, shape: shape, out: out, save: save,
		estimators: map[tuning.Operation]*estimator{}, skipped: map[tuning.Operation]int{},
	}
	for _, o := range cfg.Operations {
		s.estimators[o] = &estimator{slowdown: map[sched.Algorithm]float64{}}
	}
	return s
}

func (s *sweep) run() error {
	points, saved := s.points(s.shape.Ranks), 0
	s.printHeading(len(points))
	for i, p := range points {
		if _, skipped := s.skipped[p.operation]; !skipped {
			if err := s.tune(p, p.weight()/weightOf(points[i:])); err != nil {
				return err
			}
		}
		if lastOfSize := i+1 == len(points) || points[i+1].size > p.size; !lastOfSize || saved == len(s.outcomes) {
			continue
		}
		saved = len(s.outcomes)
		if err := s.save(s.table()); err != nil {
			return err
		}
		if _, err := s.workload.Time(sched.Algorithm{}, 0); err != nil { // an empty turn, so that the clock includes the saving
			return err
		}
	}
	if len(s.outcomes) == 0 {
		return ErrTooShort
	}
	if err := s.retry(); err != nil {
		return err
	}
	s.printSummary(len(points))
	return nil
}

func (s *sweep) hasTimeFor(calls int, p point) bool {
	return s.Budget-s.workload.Elapsed() > time.Duration(calls)*max(s.estimators[p.operation].expectFastest(p), tune.Turn)
}

// tune gives a point a share of the time that is left, or more if that is too little for the best few candidates.
func (s *sweep) tune(p point, share float64) error {
	e, now := s.estimators[p.operation], s.workload.Elapsed()
	left := s.Budget - now
	if !s.hasTimeFor(leastCalls, p) {
		s.skipped[p.operation] = p.size
		return nil
	}
	space, err := s.workload.prepare(p)
	if err != nil {
		return err
	}
	// A third of the share is kept for a winner's trials.
	result, err := tune.Search(s.workload, e.candidates(p, space.Algorithms), now+time.Duration(share*float64(left)*2/3), s.Budget)
	if err != nil {
		return err
	}
	if len(result.Timings) == 0 {
		s.skipped[p.operation] = p.size
		return nil
	}
	e.record(p, result.Timings)
	o := outcome{point: p, bytes: space.Bytes, Result: result}
	if err := s.try(&o); err != nil {
		return err
	}
	s.outcomes = append(s.outcomes, o)
	s.printProgress(o, len(space.Algorithms))
	return nil
}

// try times a winner on the other calls that its rule would cover, and takes from it those where the default is faster.
func (s *sweep) try(o *outcome) (err error) {
	loses := func(block int, rotating bool) bool {
		if err != nil || o.Best == o.Default {
			return false
		}
		var r tune.Result
		r, err = s.duel(o.Best, point{o.operation, o.size / o.block * block, block, rotating})
		return len(r.Timings) == 0 || r.Timings[0].Algorithm != o.Best
	}
	// Calls with one root overlap, which favours other algorithms than those that do a lone call fastest.
	if o.operation.Collective.Rooted() && loses(o.block, true) {
		o.Best, o.Gain = o.Default, 1
	}
	if o.Best != o.Default && o.operation.Sized() {
		o.noSmaller = o.bytes > smallest && loses(o.block/2, false)
		o.noLarger = int64(o.size) > s.MaxBytes/2 || loses(2*o.block, false)
	}
	return err
}

// retry has each winner win once more, as far as time allows. Its first win may be due to where the ranks ran at the time.
func (s *sweep) retry() error {
	for i := range s.outcomes {
		o := &s.outcomes[i]
		if o.Best == o.Default || !s.hasTimeFor(ampleCalls, o.point) {
			continue
		}
		r, err := s.duel(o.Best, o.point)
		if err == nil && r.Best != o.Best {
			fmt.Fprintf(s.out, "%s did not win again at %s, so the default stays.\n", o.Best, o.point)
			o.Best, o.Gain = o.Default, 1
			err = s.save(s.table())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// duel times an algorithm against the default. There are no timings if it cannot do the call, or time is up.
func (s *sweep) duel(a sched.Algorithm, p point) (tune.Result, error) {
	space, err := s.workload.prepare(p)
	if err != nil || !slices.Contains(space.Algorithms, algo.Algorithm(a.Without(sched.Segment))) || !s.hasTimeFor(leastCalls, p) {
		return tune.Result{}, err
	}
	return tune.Search(s.workload, []tune.Candidate{{Algorithm: sched.Algorithm(space.Algorithms[0])}, {Algorithm: a}}, 0, s.Budget)
}
