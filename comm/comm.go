// Package comm gives a program allreduce and its kin, across processes or goroutines.
//
// A program gets a communicator from [Init], [Join] or [Local]. A constructor such as [AllReduce] describes a call,
// and the communicator runs it: [Comm.Do] waits for it, [Comm.Start] does not, and [Comm.Prepare] readies it to be
// run many times. Calls given together make progress together.
//
//	c, err := comm.Init(ctx)
//	...
//	defer c.Close()
//	err = c.Do(ctx, comm.AllReduce(sum, part, op.Sum))
//
// Every rank must make the same collective calls in the same order. Once a call has returned, even with an error,
// nothing touches its buffers. Every error is an [*Error], or joins several.
package comm

import (
	"context"
	"unsafe"

	"github.com/tutti/tutti/internal/engine"
)

// A Comm is one rank's handle on a communicator: all ranks of a job, or some of them.
// Its methods are safe for concurrent use, but if several goroutines start collectives on it,
// the program must see that they do so in the same order on every rank.
type Comm struct {
	team *engine.Team
}

// Rank returns this rank's number, from 0 to Size()-1.
func (c *Comm) Rank() int {
	if !c.usable() {
		return NoRank
	}
	return c.team.Rank
}

// Size returns the number of ranks.
func (c *Comm) Size() int {
	if !c.usable() {
		return 0
	}
	return c.team.Size
}

// Do runs the calls together, and returns when all are over. If one is invalid, none starts.
//
// If ctx ends first, a receive that has no message yet is withdrawn and the communicator stays usable.
// A message that is moving is finished first. A collective cannot be withdrawn, nor can a send that is waiting for
// its receive: ending one of those fails the communicator on every rank.
func (c *Comm) Do(ctx context.Context, calls ...Call) error {
	if !c.usable() {
		return errNoComm()
	}
	return c.errorOf(c.team.Do(ctx, engineCalls(calls), nil))
}

// Start begins the calls as [Comm.Do] would, and returns at once. They go on in the background until they are over
// or ctx ends. Until the request is over, their buffers belong to it.
func (c *Comm) Start(ctx context.Context, calls ...Call) *Request {
	if !c.usable() {
		return &Request{}
	}
	return &Request{comm: c, request: c.team.Start(ctx, engineCalls(calls), nil)}
}

// Prepare checks the calls once, for running any number of times. It involves no other rank.
func (c *Comm) Prepare(calls ...Call) (*Prepared, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	group, fault := c.team.Prepare(engineCalls(calls))
	if fault != nil {
		return nil, c.errorOf(fault)
	}
	return &Prepared{comm: c, group: group}, nil
}

// Close leaves the communicator. It does not wait for the other ranks, only for sent messages to reach their hosts,
// and reports those that have not within 10 seconds, or 0.6 if a goroutine is waiting in a call. Calls in progress fail
// with [ErrClosed]. It also reports a mismatch that no call has. Closing again does nothing.
// The exception is a rank that hosts the bootstrap service of a job that uses package mux across hosts: it waits for the
// others to close, or the job to fail, since it may be their relay. So does rank 0 if it writes a profile: see [WithProfile].
//
// Closing the job's first communicator, the one from [Init], [Join] or [Local], closes all that were made from it.
// A process that exits without that counts as lost: within half a second, they fail on every rank.
func (c *Comm) Close() error {
	if !c.usable() {
		return errNoComm()
	}
	began := c.clock()
	return c.noted("close", began, NoRank, 0, c.closing("close", c.team.Close()))
}

// Finalize is [Comm.Close], after waiting until all that this rank has started is over, buffered sends too.
// It closes the communicator even if ctx ends first. The requests keep their outcomes for [Request.Wait].
func (c *Comm) Finalize(ctx context.Context) error {
	if !c.usable() {
		return errNoComm()
	}
	return c.closing("finalize", c.team.Finalize(ctx))
}

// Abort ends all calls in progress, fails the communicator on every rank, and closes it here.
// Their errors are [ErrAborted], and name this rank and the cause, which may be nil.
func (c *Comm) Abort(cause error) {
	if c.usable() {
		c.team.Note("abort", c.clock(), NoRank, 0, nil)
		c.team.Abort(cause)
		_ = c.team.Close() // messages that were lost are what the caller asked for
	}
}

func (c *Comm) closing(op string, fault *engine.Fault) error {
	if fault == nil {
		return nil
	}
	return &Error{Op: op, Rank: c.Rank(), Peer: fault.Peer, Err: fault.Err}
}

// Err returns why the communicator has failed, or [ErrClosed] once it is closed, or else nil.
// Failures on other ranks show here without any call being made.
func (c *Comm) Err() error {
	if !c.usable() {
		return errNoComm()
	}
	return c.errorOf(c.team.Err())
}

// Done returns a channel that is closed when [Comm.Err] stops being nil, for use in a select.
func (c *Comm) Done() <-chan struct{} {
	if !c.usable() {
		return closedChannel()
	}
	return c.team.Done()
}

// hasStopped is Err without the lock.
func (c *Comm) hasStopped() bool {
	select {
	case <-c.team.Done():
		return true
	default:
		return false
	}
}

func closedChannel() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

func (c *Comm) usable() bool { return c != nil && c.team != nil }

// engineCalls unwraps the calls in place, since a copy would be an allocation on every call.
func engineCalls(calls []Call) []engine.Call {
	return unsafe.Slice((*engine.Call)(unsafe.Pointer(unsafe.SliceData(calls))), len(calls))
}
