package engine

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/internal/engine/call"
)

// A sendBuffer accounts for a communicator's buffered sends. Each is copied, and sent by a request that nobody waits for.
type sendBuffer struct {
	room, used int         // bytes
	unsent     *call.Fault // of the first that has failed, until a caller has been told
}

// roomFor returns how much of the send buffer a message takes. Empty ones count, so that their number is bounded.
func roomFor(bytes int) int { return max(bytes, 1) }

// SetSendBuffer waits for the buffered sends, and sets the room for later ones. It reports any that have failed.
func (c *Comm) SetSendBuffer(ctx context.Context, bytes int) (fault *call.Fault) {
	began := c.engine.tracer.Clock()
	c.engine.driver.Locked(func() {
		fault = (&drain{comm: c, buffered: true}).await(ctx, "buffered send")
		c.engine.tracer.Note(&c.Group, "send buffer", began, call.NoPeer, 0, fault)
		if fault == nil {
			c.buffer.room, fault = bytes, c.buffer.takeUnsent(c, c)
		}
	})
	return c.report(fault)
}

// checkRoom fails unless all the buffered sends of a valid group fit.
func (b *sendBuffer) checkRoom(calls []call.Call, g *group) *call.Fault {
	need := 0
	for i := range calls {
		c, outline := &calls[i], g.checked[i].outline()
		switch {
		case c.Mode != call.Buffered || c.Peer == call.NoPeer:
		case outline != nil:
			need += roomFor(outline.Sent)
		default:
			need += roomFor(len(c.Src))
		}
	}
	if need == 0 || need <= b.room-b.used {
		return nil
	}
	return &call.Fault{Op: "send", Peer: call.NoPeer, Err: fmt.Errorf(
		"%w: it needs %d bytes, and %d of %d are free; call SetSendBuffer with more, which also waits for those in use",
		call.ErrNoRoom, need, max(b.room-b.used, 0), b.room)}
}

// send copies the message of a task, and starts the request that sends the copy.
func (b *sendBuffer) send(t *task) {
	x, c := &t.comm.engine.executor, t.call
	c.Src, c.Mode = x.buffers.Get(len(c.Src)), call.Standard
	if c.Phase() == call.Held {
		c.Extra.Handoff.Copy = c.Src
	} else {
		copy(c.Src, t.call.Src)
	}
	b.used += roomFor(len(c.Src))
	r := &Request{comm: t.comm, buffered: true}
	r.enlist(context.Background(), 1)
	x.start(r, &c, &checked{}, headStart{})
}

// finish frees the room of a buffered send, and keeps its fault for the next caller that can be told.
func (b *sendBuffer) finish(r *Request) {
	c, message := r.comm, r.tasks[0].call.Src
	b.used -= roomFor(len(message))
	if r.fault == nil {
		c.engine.executor.buffers.Put(message)
	} else if b.unsent == nil && (!c.status.closed || c.status.lingering) {
		b.unsent = &call.Fault{Op: "buffered send", Peer: r.fault.Peer, Err: fmt.Errorf("a buffered message was not sent: %w", r.fault.Err)}
		c.engine.comms.unreported[c] = true
	}
}

// takeUnsent returns, once, the fault of one of own's buffered sends, with its peer as a rank of another communicator.
func (b *sendBuffer) takeUnsent(own, other *Comm) *call.Fault {
	fault := b.unsent
	b.unsent = nil
	if fault != nil && fault.Peer != call.NoPeer {
		fault.Peer = other.rankOf(own.JobRank(fault.Peer))
	}
	if own.status.fault == nil {
		delete(own.engine.comms.unreported, own)
	}
	return fault
}
