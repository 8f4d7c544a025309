// Package comm lets a group of processes or goroutines exchange messages and compute together, for instance to sum a
// slice across all of them. Each member is a rank, numbered from 0, and a [Comm], or communicator, is its handle on the group.
// A collective is a call that all ranks make together. Some have a root: the one rank that supplies or gets the data.
//
// A program gets a communicator from [Init], [Join] or [Local]. A constructor such as [AllReduce] describes a call,
// and the communicator runs it: [Comm.Do] waits for it, [Comm.Start] does not, and [Comm.Prepare] readies it to be
// run many times. Calls given together are a group, and make progress together.
//
//	c, err := comm.Init(ctx)
//	...
//	defer c.Close()
//	err = c.Do(ctx, comm.AllReduce(sum, part, op.Sum))
//
// Every rank must make the same collective calls in the same order, unless it gives them a [Call.Key]. Once a call has returned, even with an error,
// nothing touches its buffers. Every error is an [*Error], or joins several.
package comm

import (
	"context"
	"unsafe"

	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job"
)

// A Comm is one rank's handle on a communicator: all ranks of a job, or some of them.
// Its methods are safe for concurrent use, but collectives with no key must begin in the same order on every rank. Beginning one
// while another goroutine is in a [Comm.Do] of one fails the communicator: use [Call.Key], or give each goroutine its own with [Comm.Dup].
type Comm struct {
	inner      *engine.Comm
	generation *job.Generation // nil in a communicator that was made from another
}

// Rank returns this rank's number, from 0 to Size()-1.
func (c *Comm) Rank() int {
	if !c.usable() {
		return NoRank
	}
	return c.inner.Rank
}

// Size returns the number of ranks.
func (c *Comm) Size() int {
	if !c.usable() {
		return 0
	}
	return c.inner.Size
}

// LocalRank returns this rank's number among the ranks of the communicator that are on its host, from 0 to LocalSize()-1.
// Use it to choose a GPU or a file. It is the rank that [Comm.SplitByHost] would give, but involves no other rank.
func (c *Comm) LocalRank() int {
	if !c.usable() {
		return NoRank
	}
	return c.inner.OnHost(c.Rank())
}

// LocalSize returns how many ranks of the communicator are on this rank's host.
func (c *Comm) LocalSize() int {
	if !c.usable() {
		return 0
	}
	return c.inner.OnHost(c.Size())
}

// Do runs the calls together, and returns when all have completed. If one is invalid, none starts.
//
// If ctx ends first, a receive that has no message yet is withdrawn and the communicator stays usable, and a message that
// is in transit is finished first. Cancelling a collective, or a send that is waiting for its receive, fails the communicator
// on every rank. If some calls are withdrawn and others have completed, the error is [ErrPartial].
func (c *Comm) Do(ctx context.Context, calls ...Call) error {
	if !c.usable() {
		return errNoComm()
	}
	return c.errorOf(c.inner.Do(ctx, engineCalls(calls), nil))
}

// Start begins the calls as [Comm.Do] would, and returns at once. They run in the background until they complete
// or ctx ends. Do not use their buffers until the request has completed.
func (c *Comm) Start(ctx context.Context, calls ...Call) *Request {
	r := c.start(ctx, calls) // this method is short enough to be inlined, so the request can stay on the caller's stack
	return &r
}

func (c *Comm) start(ctx context.Context, calls []Call) Request {
	if !c.usable() {
		return Request{}
	}
	return Request{c, c.inner.Start(ctx, engineCalls(calls), nil)}
}

// Prepare checks the calls once, for running any number of times. It involves no other rank.
// Ranks that prepare the same collectives must do so in the same order, and start them in the same order.
func (c *Comm) Prepare(calls ...Call) (*Prepared, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	persistent, fault := c.inner.Prepare(engineCalls(calls))
	if fault != nil {
		return nil, c.errorOf(fault)
	}
	return &Prepared{comm: c, persistent: persistent}, nil
}

func (c *Comm) usable() bool { return c != nil && c.inner != nil }

// engineCalls unwraps the calls in place, since a copy would be an allocation on every call.
func engineCalls(calls []Call) []call.Call {
	return unsafe.Slice((*call.Call)(unsafe.Pointer(unsafe.SliceData(calls))), len(calls))
}
