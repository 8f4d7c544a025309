// Package tune finds by measurement which algorithm does a call fastest.
//
// Every rank runs the same race, and decides only on numbers that the ranks have reduced together,
// so all take the same steps and reach the same result.
package tune

import (
	"context"
	"errors"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// TeamOf returns the team of a *comm.Comm. Package comm sets it, so that it need not export that.
var TeamOf func(c any) *engine.Team

// A Timer times one call. What it returns is the same on every rank.
type Timer interface {
	// Time makes the call so many times in a row, which may be none, and waits for all ranks.
	// It returns the mean over the ranks of how long that took.
	Time(a sched.Algorithm, calls int) (time.Duration, error)
	// Elapsed returns what the clock read in the last Time.
	Elapsed() time.Duration
}

// A Stopwatch is the [Timer] of a real team.
type Stopwatch struct {
	Call engine.Call
	// Overlap, if set, runs between the start of each call and the wait for it.
	Overlap func()

	ctx     context.Context
	team    *engine.Team
	explain func(*engine.Fault) error
	reset   func() // if set, runs after each call
	began   time.Time
	elapsed time.Duration
}

// NewStopwatch starts the clock. explain makes the errors that Time returns.
func NewStopwatch(ctx context.Context, team *engine.Team, explain func(*engine.Fault) error) *Stopwatch {
	return &Stopwatch{explain: explain, ctx: ctx, team: team, began: time.Now()}
}

// Time implements [Timer].
func (s *Stopwatch) Time(a sched.Algorithm, calls int) (time.Duration, error) {
	call := []engine.Call{s.Call}
	call[0].Algorithm = a
	start := time.Now()
	for range calls {
		if fault := s.run(call); fault != nil {
			return 0, s.explain(fault)
		}
		if s.reset != nil {
			s.reset()
		}
	}
	end := time.Now()
	sums := []int64{int64(end.Sub(start)), int64(end.Sub(s.began))}
	fault := s.team.Do(s.ctx, []engine.Call{{
		Collective: sched.AllReduce, Algorithm: sched.Algorithm(algo.Untuned), Op: kernel.Op(op.Sum),
		Elem: element.Of[int64](), Dst: element.Bytes(sums), Src: element.Bytes(sums), Extra: &engine.Extra{Name: "tune"},
	}}, nil)
	if fault != nil {
		return 0, s.explain(fault)
	}
	ranks := int64(s.team.Size)
	s.elapsed = time.Duration(sums[1] / ranks)
	return time.Duration(sums[0] / ranks), nil
}

func (s *Stopwatch) run(call []engine.Call) (fault *engine.Fault) {
	if s.Overlap == nil {
		return s.team.Do(s.ctx, call, nil)
	}
	request := s.team.Start(s.ctx, call, nil)
	returned := false
	defer func() {
		if !returned { // the other ranks would wait for calls that this one will not make
			s.team.Abort(errors.New("its TuneOptions.Overlap panicked or called runtime.Goexit"))
		}
		fault = request.Wait() // which holds the buffers
	}()
	s.Overlap()
	returned = true
	return nil
}

// Elapsed implements [Timer].
func (s *Stopwatch) Elapsed() time.Duration { return s.elapsed }
