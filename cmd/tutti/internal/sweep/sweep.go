// Package sweep tunes collectives over a range of sizes, within a budget. It is the work of tutti tune.
package sweep

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
)

// leastCalls is about how many calls it takes to compare two algorithms at all.
const leastCalls = 8

// ErrTooShort is returned on rank 0 alone. The other ranks have finished too, so the communicator can be closed in order.
var ErrTooShort = errors.New("the budget was too short to compare any algorithms; give a longer --budget")

// An outcome is what was found at a point.
type outcome struct {
	point
	bytes int // in a block, as rules count them
	tune.Result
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
		if _, err := s.workload.Time(sched.Algorithm{}, 0); err != nil { // an empty batch, so that the clock includes the saving
			return err
		}
	}
	if len(s.outcomes) == 0 {
		return ErrTooShort
	}
	s.printSummary(len(points))
	return nil
}

// tune gives a point a share of the time that is left, or more if that is too little for the best few candidates.
func (s *sweep) tune(p point, share float64) error {
	e, now := s.estimators[p.operation], s.workload.Elapsed()
	left := s.Budget - now
	if left <= leastCalls*max(e.expectFastest(p), tune.Batch) {
		s.skipped[p.operation] = p.size
		return nil
	}
	space, err := s.workload.prepare(p)
	if err != nil {
		return err
	}
	result, err := tune.Search(s.workload, e.candidates(p, space.Algorithms), now+time.Duration(share*float64(left)), s.Budget)
	if err != nil {
		return err
	}
	if len(result.Timings) == 0 {
		s.skipped[p.operation] = p.size
		return nil
	}
	e.record(p, result.Timings)
	s.outcomes = append(s.outcomes, outcome{p, space.Bytes, result})
	s.printProgress(s.outcomes[len(s.outcomes)-1], len(space.Algorithms))
	return nil
}
