package comm

import (
	"context"
	"slices"

	"github.com/tutti/tutti/bootstrap"
)

// A Joining is an [Init] or [Join] going on in the background, until it is over or its context ends.
// Its methods are safe for concurrent use. Always call Wait, and close the communicator that it gives.
type Joining struct {
	done chan struct{}
	comm *Comm
	err  error
}

// StartInit begins [Init], and returns at once.
func StartInit(ctx context.Context, options ...Option) *Joining {
	options = slices.Clone(options)
	return startJoining(func() (*Comm, error) { return Init(ctx, options...) })
}

// StartJoin begins [Join], and returns at once. So one goroutine can join as several ranks.
func StartJoin(ctx context.Context, id bootstrap.ID, rank, size int, options ...Option) *Joining {
	options = slices.Clone(options)
	return startJoining(func() (*Comm, error) { return Join(ctx, id, rank, size, options...) })
}

func startJoining(join func() (*Comm, error)) *Joining {
	j := &Joining{done: make(chan struct{})}
	go func() {
		defer close(j.done)
		j.comm, j.err = join()
	}()
	return j
}

// Wait returns the outcome when the joining is over. It may be called any number of times.
func (j *Joining) Wait() (*Comm, error) {
	if j == nil || j.done == nil {
		return nil, invalid("join", "nothing was started; call StartInit or StartJoin")
	}
	<-j.done
	return j.comm, j.err
}

// Done returns a channel that is closed when the joining is over, for use in a select.
func (j *Joining) Done() <-chan struct{} {
	if j == nil || j.done == nil {
		return closedChannel()
	}
	return j.done
}
