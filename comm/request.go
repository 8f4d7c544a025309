package comm

import (
	"context"
	"slices"

	"github.com/tutti/tutti/internal/engine"
)

// A Request is a group of calls running in the background. Its methods are safe for concurrent use.
type Request struct {
	comm   *Comm
	handle engine.Handle
}

// Wait waits for the calls to complete, and returns their error. It may be called any number of times.
// To cancel it, end the context that was given to Start.
func (r *Request) Wait() error {
	if r == nil || r.comm == nil {
		return errNoComm()
	}
	return r.comm.errorOf(r.handle.Wait())
}

// Test reports, without waiting, whether the calls have completed, and if so returns their error.
func (r *Request) Test() (over bool, err error) {
	if !r.isOver() {
		engine.Poll(r.handle)
	}
	if !r.isOver() {
		r.comm.inner.GiveWay()
		return false, nil
	}
	return true, r.Wait()
}

func (r *Request) isOver() bool { return r == nil || r.handle.Over() }

// Done returns a channel that is closed when the calls have completed, for use in a select. [Request.Wait] gives the error.
func (r *Request) Done() <-chan struct{} {
	if r != nil {
		if done := r.handle.Done(); done != nil {
			return done
		}
	}
	return closedChannel()
}

// A Prepared is a group of calls that can be run again and again. Each run reads the buffers afresh.
// It is an error to begin a run while another is in progress.
type Prepared struct {
	comm       *Comm
	persistent *engine.Persistent
}

// Do runs the calls as [Comm.Do] does.
func (p *Prepared) Do(ctx context.Context) error {
	if p == nil || p.persistent == nil {
		return errNoComm()
	}
	return p.comm.errorOf(p.comm.inner.Do(ctx, nil, p.persistent))
}

// Start begins the calls as [Comm.Start] does.
func (p *Prepared) Start(ctx context.Context) *Request {
	r := p.start(ctx) // as in Comm.Start
	return &r
}

func (p *Prepared) start(ctx context.Context) Request {
	if p == nil || p.persistent == nil {
		return Request{}
	}
	return Request{p.comm, p.comm.inner.Start(ctx, nil, p.persistent)}
}

// Requests is a set of requests to wait for or test together. They may be of different communicators.
// Each method ignores nil entries, and sets to nil those that it reports, so that every request is reported once.
// The error joins those of the requests reported. It is not safe for concurrent use.
type Requests []*Request

// WaitAll waits for all to complete. If only some were withdrawn because their contexts ended, the error is [ErrPartial].
func (rs Requests) WaitAll() error {
	var all outcomes
	if slices.ContainsFunc(rs, func(r *Request) bool { return r != nil && r.Wait() != nil }) {
		for i, r := range rs {
			if r != nil {
				all.add(i, r.Wait())
			}
		}
	}
	clear(rs)
	return all.err()
}

// WaitAny waits for one to complete, and returns its index. If all are nil, it returns -1.
// Each call scans the slice, so with many thousands of requests WaitSome is quicker.
func (rs Requests) WaitAny() (index int, err error) {
	rs.awaitOne()
	return rs.TestAny()
}

// WaitSome waits for one to complete, and returns the indexes of all that have. If all are nil, it returns none.
func (rs Requests) WaitSome() (indexes []int, err error) {
	rs.awaitOne()
	return rs.TestSome()
}

// TestAll reports whether all have completed, without waiting. If not, it changes nothing.
func (rs Requests) TestAll() (over bool, err error) {
	engine.Poll(rs.running()...)
	if slices.ContainsFunc(rs, func(r *Request) bool { return !r.isOver() }) {
		rs.giveWay()
		return false, nil
	}
	return true, rs.WaitAll()
}

// TestAny returns the index of the first that has completed, or -1, without waiting.
func (rs Requests) TestAny() (index int, err error) {
	index = rs.firstOver(0)
	if index < 0 {
		engine.Poll(rs.running()...)
		index = rs.firstOver(0)
	}
	if index < 0 {
		rs.giveWay()
		return -1, nil
	}
	return index, rs.take(index)
}

// TestSome returns the indexes of all that have completed, without waiting.
func (rs Requests) TestSome() (indexes []int, err error) {
	engine.Poll(rs.running()...)
	var over outcomes
	for i := rs.firstOver(0); i >= 0; i = rs.firstOver(i + 1) {
		indexes = append(indexes, i)
		over.add(i, rs.take(i))
	}
	if indexes == nil {
		rs.giveWay()
	}
	return indexes, over.err()
}

func (rs Requests) take(i int) error {
	r := rs[i]
	rs[i] = nil
	return r.Wait()
}

func (rs Requests) firstOver(from int) int {
	for i := from; i < len(rs); i++ {
		if rs[i] != nil && rs[i].isOver() {
			return i
		}
	}
	return -1
}

// running returns those that are not over.
func (rs Requests) running() (running []engine.Handle) {
	for _, r := range rs {
		if !r.isOver() {
			running = append(running, r.handle)
		}
	}
	return running
}

// giveWay lets others run, for a caller that polls in a loop.
func (rs Requests) giveWay() {
	if i := slices.IndexFunc(rs, func(r *Request) bool { return !r.isOver() }); i >= 0 {
		rs[i].comm.inner.GiveWay()
	}
}

// awaitOne returns when a request has completed, or all are nil.
func (rs Requests) awaitOne() {
	if rs.firstOver(0) >= 0 {
		return
	}
	// One may end between the two checks, and must then not be left out of the wait.
	if running := rs.running(); rs.firstOver(0) < 0 {
		engine.AwaitAny(running)
	}
}
