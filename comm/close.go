package comm

import (
	"context"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/call"
)

// Close leaves the communicator. Calls in progress fail with [ErrClosed], and closing again does nothing.
//
// It first waits for each [Buffered] send while its receiver is alive and open, and then for sent messages to reach their hosts,
// up to the limit of [WithSilenceLimit]. A communicator that was made from another waits a second at most, and leaves the rest
// to the Close of the job's first. The error reports what was lost: such messages, started calls that were cut short
// (see [Comm.Finalize]), and a mismatch that no call has returned. It is logged too, since Close is often deferred.
//
// Close does not wait for the other ranks to close, except on a rank that they may still need: rank 0 if it writes a profile (see
// [WithProfile]), and a rank that hosts the bootstrap service, and so perhaps the relay, of a job that uses package mux
// across hosts. These wait until the others have closed or the job has failed.
//
// Closing the job's first communicator, the one from [Init], [Join] or [Local], closes all that were made from it.
// A process that exits without doing so counts as lost: within half a second, its communicators fail on every rank.
func (c *Comm) Close() error {
	if !c.usable() {
		return errNoComm()
	}
	began := c.clock()
	c.discard()
	err := c.closing("close", c.inner.Close())
	if err != nil {
		c.inner.Engine().Log.Warn("Close has returned an error", zap.Error(err))
	}
	return c.observed("close", began, NoRank, 0, err)
}

// Finalize waits for all calls that this rank has started, including buffered sends, and then does [Comm.Close].
// It closes the communicator even if ctx ends first. [Request.Wait] still returns each request's result.
func (c *Comm) Finalize(ctx context.Context) error {
	if !c.usable() {
		return errNoComm()
	}
	c.discard()
	return c.closing("finalize", c.inner.Finalize(ctx))
}

// Abort ends all calls in progress, fails the communicator on every rank, and closes it on this one.
// The calls return [ErrAborted], with this rank's number and the cause, which may be nil.
func (c *Comm) Abort(cause error) {
	if c.usable() {
		c.inner.Note("abort", c.clock(), NoRank, 0, nil)
		c.inner.Abort(cause)
		c.discard()
		_ = c.inner.Close() // messages that were lost are what the caller asked for
	}
}

// discard makes this rank gone for the survivors, if an agreement has already joined them.
func (c *Comm) discard() {
	if c.generation != nil {
		c.generation.Discard()
	}
}

func (c *Comm) closing(op string, fault *call.Fault) error {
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
	return c.errorOf(c.inner.Err())
}

// Done returns a channel that is closed when [Comm.Err] stops being nil, for use in a select.
func (c *Comm) Done() <-chan struct{} {
	if !c.usable() {
		return closedChannel()
	}
	return c.inner.Done()
}

// hasStopped reports whether Err is not nil, without taking the lock.
func (c *Comm) hasStopped() bool {
	select {
	case <-c.inner.Done():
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
