package engine

import (
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/engine/plan"
	"github.com/tutti/tutti/internal/engine/trace"
)

// A task is one call in progress. A plain message is one step, and a plain collective a window of fragments
// with their steps. An operation has a child task at a time, and steps for its own messages.
type task struct {
	call                call.Call
	request             *Request
	comm                *Comm
	root, parent, child *task // a child that is over stays until the next starts
	steps               []step
	left                int // steps that are not over, and the child
	operation           *operation
	repad               repad // of a receive
	footprint           int   // in bytes, while it is spare
	outcome

	// For a collective:
	seq       uint64
	key       *keyState // of a keyed root
	round     uint32    // how many earlier children of an outlined operation were collectives
	signature plan.Signature
	ordinal   p2p.Ordinal
	linked    uint64 // in a root: the tags, modulo 64, of the steps that have sent on links
	plan      *plan.Plan
	window    window
	reducer   reducer
}

// An outcome is how a call has gone. But for over, only that of a root task counts.
type outcome struct {
	over      bool
	failed    bool
	withdrawn bool         // it has ended with no effect
	event     *trace.Event // nil if nobody observes
	borrowed  [][]byte     // memory that goes back when it ends
}

func (t *task) isCollective() bool { return t.call.Collective != 0 }

func (t *task) isOrdered() bool { return t.call.Ordered() }

func (t *task) title() string { return t.root.call.Title() }

func (t *task) name() string { return t.root.call.Name() }

// hasEffect reports whether a call moves data that it would move again in a second run.
func (t *task) hasEffect() bool {
	return t.isCollective() || !t.withdrawn && t.call.Peer != call.NoPeer && (t.call.Kind == call.Send || t.call.Kind == call.Recv)
}

// borrow returns working memory with arbitrary contents, which lasts until the whole call ends.
func (t *task) borrow(bytes int) []byte {
	buf := t.comm.engine.executor.buffers.Get(bytes)
	if bytes > 0 {
		t.root.borrowed = append(t.root.borrowed, buf)
	}
	return buf
}

// record notes what has gone wrong. A request reports the first thing.
func (t *task) record(peer int, err error) {
	t.root.failed = true
	if t.request.fault == nil {
		t.request.fault = &call.Fault{Op: t.name(), Peer: peer, Err: err}
	}
}

// begin starts a plain call.
func (t *task) begin(fast headStart) {
	e := t.comm.engine
	if t.plan != nil {
		if t.isRound() {
			t.signature.Call = &t.call
			t.describeIn(e.monitor.Next())
		}
		t.reducer.bind(t)
		t.setSteps(0)
		first := t.window.next()
		fast.keepScratch(t, first)
		t.fill(fast.taken())
		fast.handOver(t, first.steps)
		return
	}
	t.setSteps(0)
	if t.call.Peer == call.NoPeer {
		t.reportNothing()
		t.end()
		return
	}
	if t.call.Kind != call.TryProbe && t.call.Phase() < call.Accepted && !t.request.buffered {
		e.monitor.Next().SetMessage(t.comm.ID, &t.call)
	}
	if t.call.Mode == call.Buffered {
		t.comm.buffer.send(t)
		t.end()
		return
	}
	t.setSteps(1)
	t.steps[0].prepare(t, nil)
	if fast.begun {
		fast.handOver(t, t.steps)
	} else {
		e.executor.push(&t.steps[0])
	}
}

func (t *task) setSteps(n int) {
	if cap(t.steps) < n {
		t.steps = make([]step, n)
	}
	t.steps, t.left = t.steps[:n], n
}

func (t *task) onStepsDone() {
	if t.repad.Repads() && !t.root.failed {
		t.repad.Repad(t.repad.dst, t.repad.message)
	}
	t.end()
}

// end passes on that the task is over. No task of a halted communicator ends: its request gets the failure instead.
func (t *task) end() {
	if t.comm.status.halted || t.key != nil && !t.comm.keys.release(t) {
		return
	}
	t.over = true
	if t.parent != nil {
		t.parent.operation.onChildDone()
		return
	}
	if !t.failed {
		t.event.Succeed()
	}
	r := t.request
	r.pending--
	if r.pending == 0 {
		r.complete()
	}
}

// allSteps yields the steps of the task and its children. Those that are over have no peer.
func (t *task) allSteps(yield func(*step) bool) {
	for ; t != nil; t = t.child {
		for i := range t.steps {
			if !yield(&t.steps[i]) {
				return
			}
		}
		for _, f := range t.window.fragments[:t.window.running] {
			for i := range f.steps {
				if !yield(&f.steps[i]) {
					return
				}
			}
		}
		for i := 0; t.key != nil && i < len(t.key.sends); i++ {
			if !yield(&t.key.sends[i]) {
				return
			}
		}
		for i := 0; t.operation != nil && i < len(t.operation.letters); i++ {
			if !yield(&t.operation.letters[i].step) {
				return
			}
		}
	}
}

// message returns the step of a send, receive or probe in progress, or nil.
func (t *task) message() *step {
	for t.child != nil {
		t = t.child
	}
	if t.isCollective() || t.over || len(t.steps) == 0 {
		return nil
	}
	return &t.steps[0]
}

// awaited returns a member that the task is waiting for, preferring one that it waits to hear from.
func (t *task) awaited() int {
	if t.key != nil && t.isPending() {
		return t.comm.keys.awaited(t.key)
	}
	rank := call.NoPeer
	for s := range t.allSteps {
		if job := s.Peer(); job != p2p.AnySource {
			rank = t.comm.rankOf(job)
			if !s.sends() {
				break
			}
		}
	}
	return rank
}

// isRound reports whether a collective's fingerprint is its own, and not that of an operation which it serves.
func (t *task) isRound() bool { return t.parent == nil || t.parent.operation.outlined }

// current returns the task of the round that a root task is in, or was in last.
func (t *task) current() *task {
	if t.child != nil && t.operation.outlined {
		return t.child
	}
	return t
}

// describeIn describes the round that a collective is.
func (t *task) describeIn(r *diag.Record) {
	r.SetCollective(t.comm.ID, t.seq, &t.call, t.plan)
	if t.call.Extra == nil && t.parent == nil {
		return
	}
	r.SetKey(t.root.call.Extras().Key)
	r.SetList(t.call.List())
	extra := t.call.Extras()
	name, agreed := extra.Name, ""
	if t.operation != nil && (name == "" || !extra.OnDevice) {
		agreed = t.operation.agreed
	}
	if t.parent != nil && t.parent.operation.agreed != "" {
		name, agreed = t.name(), agreed+t.parent.operation.agreed
	} else if extra.Picked != nil {
		agreed = ", packed by a layout of mixed types"
	}
	r.SetRound(t.round, t.signature.Fingerprint, name, agreed)
}

// describe returns what a root task is doing.
func (t *task) describe() string {
	var r diag.Record
	switch t = t.current(); {
	case !t.isCollective():
		r.SetMessage(t.comm.ID, &t.call)
	case t.plan == nil:
		return t.title() // it has not come to its first round
	default:
		t.describeIn(&r)
	}
	return r.Describe(&t.call)
}
