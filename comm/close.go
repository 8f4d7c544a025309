package comm

import (
	"context"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/call"
)

// Close leaves the communicator. Calls in progress fail with [ErrClosed], and closing again does nothing.
//
// It first waits for each buffered send, for as long as its receiver lives and has not closed, and then for sent messages
// to reach their hosts, up to the silence limit. A communicator that was made from another leaves such waits to the job's first,
// after a second. Its error tells what is lost: those messages, started calls that it has cut
// short (see [Comm.Finalize]), and a mismatch that no call has returned. It is logged too, since Close is often deferred.
//
// It does not wait for the other ranks to close, except on one that they may still need: rank 0 if it writes a profile (see
// [WithProfile]), and a rank that hosts the bootstrap service of a job that uses package mux across hosts, which may be
// their relay. Those wait for the others to close, or the job to fail.
//
// Closing the job's first communicator, the one from [Init], [Join] or [Local], closes all that were made from it.
// A process that exits without that counts as lost: within half a second, they fail on every rank.
func (c *Comm) Close() error {
	if !c.usable() {
		return errNoComm()
	}
	began := c.clock()
	err := c.closing("close", c.team.Close())
	if err != nil {
		c.team.Engine().Log.Warn("Close has returned an error", zap.Error(err))
	}
	return c.noted("close", began, NoRank, 0, err)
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
