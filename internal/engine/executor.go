package engine

import (
	"math"
	"unsafe"

	"github.com/tutti/tutti/internal/base/pool"
	"github.com/tutti/tutti/internal/data/span"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/plan"
)

// These bound what an idle executor keeps for reuse.
const maxSpareTaskBytes, maxSpareRequests = 32 << 20, 1 << 10

// An executor runs tasks. A step whose inputs are there goes into the ready queue, and runReady starts it. So the end of
// one step never starts another in the midst of a read or write. The executor keeps what finished calls leave,
// so that a repeated call allocates nothing.
type executor struct {
	engine *Engine
	ready  []*step
	serial uint64

	requests  pool.Of[Request]
	tasks     pool.Of[task]
	taskBytes int
	buffers   pool.Buffers
	scratch   plan.Scratch // of the fast path
	fused     []direct     // likewise
	sources   []span.Span  // of a multicast from a list
}

func (x *executor) push(s *step) { x.ready = append(x.ready, s) }

// runReady starts every step that is free to, and those that this frees in turn. It reports whether there were any.
func (x *executor) runReady() bool {
	if len(x.ready) == 0 {
		return false
	}
	for i := 0; i < len(x.ready); i++ {
		s := x.ready[i]
		x.ready[i] = nil
		if !s.task.comm.status.halted {
			s.start()
		}
	}
	x.ready = x.ready[:0]
	return true
}

func (x *executor) newRequest(c *Comm, started bool) *Request {
	r := x.requests.Get()
	r.comm, r.started, r.claimed = c, started, false
	r.latch.Reset()
	return r
}

func (x *executor) newTask(r *Request, c *call.Call, p *plan.Plan) *task {
	t := x.tasks.Get()
	x.taskBytes -= t.footprint
	t.call, t.plan, t.request, t.comm, t.root = *c, p, r, r.comm, t
	t.over, t.failed, t.withdrawn, t.round, t.linked, t.signature = false, false, false, 0, 0, plan.Signature{}
	return t
}

// start begins a request's next call, or what the fast path has left of it.
func (x *executor) start(r *Request, what *call.Call, ch *checked, fast headStart) {
	c, i := r.comm, r.finished+len(r.tasks)
	t := x.newTask(r, what, ch.plan)
	t.event, t.ordinal = r.span.Event(i), r.persistent.ordinal(i)
	r.tasks = append(r.tasks, t)
	switch {
	case !t.isCollective():
	case what.Keyed():
		c.giveKey(t, ch)
		return
	default:
		t.seq = c.nextSeq
		c.nextSeq++
		c.absences.check(t)
	}
	t.launch(ch, fast)
}

// launch begins a root task, which has its number if it is a collective.
func (t *task) launch(ch *checked, fast headStart) {
	if ch.plan != nil {
		t.signature.Fingerprint = ch.plan.FingerprintOf(&t.call)
	}
	if ch.run == nil {
		t.begin(fast)
		return
	}
	outline := ch.outline()
	if outline != nil && t.request.persistent == nil {
		t.borrowed = append(t.borrowed, outline.Memory...)
	}
	t.beginOperation(ch.run, outline != nil)
}

// recycle keeps a task that is over for another call.
func (x *executor) recycle(t *task) {
	if t.child != nil {
		x.recycle(t.child)
	}
	for _, buf := range t.borrowed {
		x.buffers.Put(buf)
	}
	// The caller's buffers must not be kept from the garbage collector.
	clear(t.borrowed)
	t.call, t.plan, t.event, t.parent, t.child, t.borrowed, t.repad = call.Call{}, nil, nil, nil, nil, t.borrowed[:0], repad{}
	t.request, t.comm = nil, nil
	t.reducer.release()
	t.footprint = int(unsafe.Sizeof(*t)) + cap(t.steps)*int(unsafe.Sizeof(step{})) + t.window.release() + t.operation.release()
	if x.taskBytes+t.footprint <= maxSpareTaskBytes {
		x.taskBytes += t.footprint
		x.tasks.Put(t, math.MaxInt)
	}
}
