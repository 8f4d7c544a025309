package comm

import (
	"context"

	"github.com/tutti/tutti/internal/engine"
)

// A Request is a group of calls running in the background. Its methods are safe for concurrent use.
type Request struct {
	comm    *Comm
	request *engine.Request
}

// Wait returns the outcome of the calls when they are over. It may be called any number of times.
// The context given to Start bounds it.
func (r *Request) Wait() error {
	if r == nil || r.request == nil {
		return errNoComm()
	}
	return r.comm.errorOf(r.request.Wait())
}

// Test reports whether the calls are over, without waiting, and if so their outcome.
func (r *Request) Test() (over bool, err error) {
	if !r.isOver() {
		engine.Poll(r.request)
	}
	if !r.isOver() {
		r.comm.team.GiveWay()
		return false, nil
	}
	return true, r.Wait()
}

func (r *Request) isOver() bool { return r == nil || r.request == nil || r.request.Over() }

// Done returns a channel that is closed when the calls are over, for use in a select. [Request.Wait] gives the outcome.
func (r *Request) Done() <-chan struct{} {
	if r == nil || r.request == nil {
		return closedChannel()
	}
	return r.request.Done()
}

// A Prepared is a group of calls that can be run again and again. Each run reads the buffers afresh.
// It is an error to begin a run while another is going on.
type Prepared struct {
	comm       *Comm
	persistent *engine.Persistent
}

// Do runs the calls as [Comm.Do] does.
func (p *Prepared) Do(ctx context.Context) error {
	if p == nil || p.persistent == nil {
		return errNoComm()
	}
	return p.comm.errorOf(p.comm.team.Do(ctx, nil, p.persistent))
}

// Start begins the calls as [Comm.Start] does.
func (p *Prepared) Start(ctx context.Context) *Request {
	if p == nil || p.persistent == nil {
		return &Request{}
	}
	return &Request{comm: p.comm, request: p.comm.team.Start(ctx, nil, p.persistent)}
}
