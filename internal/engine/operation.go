package engine

import (
	"errors"
	"unsafe"

	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/sched"
)

// An operation is the engine's side of a [call.Run]: it gives the run its turns, and starts what each asks for.
// It stays with its task when that is reused.
type operation struct {
	operand
	task     *task
	run      call.Run // nil after its last turn
	outlined bool
	agreed   string
	rounds   uint32 // children that were collectives
	turn     step   // goes through the ready queue
	awaited  int    // what must end before the next turn
	thread   *thread
	mailbox
}

func (t *task) beginOperation(run call.Run, outlined bool) {
	if t.operation == nil {
		t.operation = &operation{task: t, turn: step{task: t, role: takesTurn}}
	}
	o := t.operation
	o.operand, o.run, o.outlined = operand{t.comm}, run, outlined
	t.setSteps(0)
	if t.plan != nil {
		t.reducer.bind(t)
	}
	// The first turn is taken at once, so that a message starts in the order of its call.
	t.left++
	o.takeTurn(true)
}

// release lets go of all that is the caller's, and returns how many bytes of its own it keeps.
func (o *operation) release() int {
	if o == nil {
		return 0
	}
	clear(o.arrivals[:cap(o.arrivals)])
	o.operand, o.run, o.agreed, o.rounds, o.thread, o.arrivals = operand{}, nil, "", 0, nil, o.arrivals[:0]
	return int(unsafe.Sizeof(*o)) + len(o.letters)*int(unsafe.Sizeof(letter{}))
}

func (o *operation) takeTurn(first bool) {
	t := o.task
	o.awaited++ // so that what ends within the turn does not bring on the next
	if !o.run.Advance(o) {
		o.run = nil
	}
	if first && t.plan != nil {
		t.describeIn(o.engine.monitor.Next())
	}
	t.left--
	o.onAwaitedDone()
}

// onAwaitedDone gives the run its next turn if it is time for that.
func (o *operation) onAwaitedDone() {
	t := o.task
	o.awaited--
	if t.root.failed {
		o.run = nil
	}
	if o.run != nil && o.awaited == 0 {
		t.left++
		o.engine.executor.push(&o.turn)
	}
	o.endIfDone()
}

func (o *operation) endIfDone() {
	if o.run == nil && o.task.left == 0 {
		o.task.end()
	}
}

func (o *operation) onChildDone() {
	o.task.left--
	if o.thread != nil {
		o.thread.wake()
	}
	o.onAwaitedDone()
}

func (o *operation) Call() *call.Call             { return &o.task.call }
func (o *operation) Protocol() sched.Protocol     { return o.task.plan.Protocol }
func (o *operation) Reduction() *kernel.Reduction { return &o.task.reducer.Reduction }
func (o *operation) Memory(bytes int) []byte      { return o.task.borrow(bytes) }

func (o *operation) Agree(text string, salt uint32) {
	o.agreed = text
	o.task.signature.Fingerprint ^= salt
}

func (o *operation) Start(c call.Call, run call.Run) {
	t, x := o.task, &o.engine.executor
	p, err := t.comm.plan(&c)
	if p != nil && o.rounds == p2p.MaxRounds {
		err = call.Invalid("an operation may run at most %d collectives", p2p.MaxRounds)
	}
	if err != nil {
		o.Fail(err)
		return
	}
	if t.child != nil {
		x.recycle(t.child)
	}
	child := x.newTask(t.request, &c, p)
	child.root, child.parent, child.seq, child.round, child.ordinal = t.root, t, t.seq, t.round, t.ordinal
	child.signature.Fingerprint = t.signature.Fingerprint
	if o.outlined {
		t.root.event.SeeChild(&child.call, p)
		if p != nil {
			child.signature.Fingerprint ^= p.FingerprintOf(&child.call)
			child.round = o.rounds
			o.rounds++
		}
	}
	t.child = child
	t.left++
	o.awaited++
	if run == nil {
		child.begin(headStart{})
	} else {
		child.beginOperation(run, false)
	}
}

func (o *operation) Local(work func() error) bool {
	t := o.task
	var err error
	runUserCode(t.comm, func() { err = work() })
	if blamed, ok := errors.AsType[call.Blamed](err); ok && blamed.Peer != t.comm.Rank {
		t.record(blamed.Peer, err)
	} else if err != nil {
		t.record(call.NoPeer, err)
	}
	return err == nil && !o.Failed()
}

func (o *operation) Failed() bool { return o.status.halted }

func (o *operation) Fail(err error) {
	t := o.task
	t.record(call.NoPeer, err)
	t.comm.failAll(call.GaveUp.Blame(t.comm.Rank, "rank %d could not go on with %s: %s: %v", t.comm.Rank, call.Nth(t.seq), t.title(), err))
}
