package job

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/engine"
)

// A reunion is the recovery of a job that lives in one process. It happens once every rank has come to it or gone.
type reunion struct {
	opts Options
	over chan struct{}

	mu      sync.Mutex
	fates   []fate
	open    int // fates that are undecided or coming
	engines []*engine.Engine
	err     error
}

type fate uint8

const (
	undecided fate = iota
	coming
	here
	gone
)

func newReunion(size int, opts Options) *reunion {
	return &reunion{opts: opts, over: make(chan struct{}), fates: make([]fate, size), open: size}
}

// decide changes a rank's fate if it is as expected, and the reunion has not happened.
func (r *reunion) decide(rank int, from, to fate) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fates[rank] != from || r.open == 0 {
		return false
	}
	r.fates[rank] = to
	if from < here && to >= here {
		r.open--
	}
	if r.open == 0 {
		if size := len(r.those(here)); size > 0 {
			r.engines, r.err = Local(context.Background(), size, r.opts)
		}
		close(r.over)
	}
	return true
}

func (r *reunion) those(fates ...fate) (ranks []int) {
	for rank, f := range r.fates {
		if slices.Contains(fates, f) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (r *reunion) attend(ctx context.Context, rank int) (*engine.Engine, []int, error) {
	r.decide(rank, coming, here)
	select {
	case <-r.over:
	case <-ctx.Done():
		if r.decide(rank, here, gone) {
			r.mu.Lock()
			defer r.mu.Unlock()
			if awaited := r.those(undecided, coming); len(awaited) > 0 {
				return nil, nil, fmt.Errorf("%w while waiting for %s", ctx.Err(), ranklist.Format(awaited))
			}
			return nil, nil, ctx.Err()
		}
	}
	if r.err != nil {
		return nil, nil, r.err
	}
	return r.engines[slices.Index(r.those(here), rank)], r.those(gone), nil
}
