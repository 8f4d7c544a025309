package device

import (
	"cmp"
	"sync"
	"unsafe"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// An operation is a call on device buffers, as a [call.Operation] and its own program.
type operation struct {
	regions []Region
	// Prepare sets these.
	device    *Device
	copyFirst *sync.WaitGroup // as in [call.Extra]
}

// Attach returns r's memory and, unless to is nil, adds r to that call's device operation.
func (r Region) Attach(to *call.Extra) []byte {
	if to != nil {
		o, _ := to.Operation.(operation)
		o.regions = append(o.regions, r)
		to.Operation, to.OnDevice, to.Name = o, true, cmp.Or(r.Label, to.Name)
	}
	return r.memory
}

func (o operation) Prepare(c call.Call, _ call.Comm) (call.Program, error) {
	d, err := deviceOf(o.regions)
	o.device, o.copyFirst = d, c.Extra.CopyFirst
	switch {
	case err != nil:
		return nil, err
	case d == nil:
		return nil, call.Invalid("every buffer is a zero value, so the call has no Device; for an empty one, use Slice(0, 0) or allocate 0 elements")
	case o.copyFirst != nil && !call.FitsInMemory(int64(len(c.Src))):
		return nil, call.Invalid("this host cannot hold a copy of %d bytes; give the receive a buffer of its own", len(c.Src))
	}
	return o, nil
}

func (operation) Outline() *call.Outline { return nil }

func (o operation) Begin(c call.Call, on call.Comm, seq uint64) (call.Run, error) {
	if err := retain(o.regions); err != nil {
		return nil, err
	}
	ex := &execution{operation: o, Call: c, comm: on, Group: on.Group(), seq: seq, finished: make(chan struct{})}
	ex.events = ex.device.recordEvents(o.regions)
	if c.Collective != 0 {
		ex.device.enqueue(ex)
	} else if o.copyFirst != nil && c.Kind == call.Send {
		o.copyFirst.Add(1)
	}
	return ex, nil
}

// An execution is one run of an operation. It runs on a goroutine of its own, since it may block on the device.
type execution struct {
	operation
	*call.Group
	call.Thread // nil until that runs
	Call        call.Call
	comm        call.Comm
	seq         uint64
	events      streamEvents
	state       *commState   // of a collective
	handoff     call.Handoff // of a message
	// A communicator's collectives with no key form a chain. previous is the finished channel of the execution before this one, or nil.
	previous, finished chan struct{}
}

func (ex *execution) Advance(t call.Task) bool {
	rest := ex.message
	if ex.state != nil {
		t.Agree(ex.state.terms(ex))
		rest = func() error { return ex.state.run(ex) }
	} else {
		ex.startMessage(t)
	}
	t.Go(func(thread call.Thread) error {
		ex.Thread = thread
		defer ex.events.destroy()
		return rest()
	})
	return false
}

func (ex *execution) End() {
	if ex.Thread == nil { // it was refused, or an earlier stage of its call failed
		ex.events.destroy()
		if s := ex.state; s != nil && s.firstSeq == ex.seq {
			s.begun = false
		}
		ex.finish()
	}
	release(ex.regions)
}

// awaitPrevious stops waiting if the communicator fails. An execution that never ran finishes only in End,
// which waits for every goroutine of its group, and so perhaps for this one.
func (ex *execution) awaitPrevious() error {
	if ex.previous != nil {
		select {
		case <-ex.previous:
			ex.previous = nil
		case <-ex.Done():
		}
	}
	return ex.Err()
}

// finish lets the next execution go on, as soon as all earlier ones have finished too.
func (ex *execution) finish() {
	if ex.copyFirst != nil && ex.Call.Kind == call.Send {
		ex.copyFirst.Done()
	}
	if ex.state != nil {
		ex.state.unfinished.Done()
	}
	if ex.previous == nil {
		close(ex.finished)
		return
	}
	ex.device.cleanups.Go(func() {
		<-ex.previous
		close(ex.finished)
	})
}

// Done returns a channel that is closed when the communicator has failed or closed.
func (ex *execution) Done() <-chan struct{} { return ex.comm.Done() }

// Barrier runs one on the host.
func (ex *execution) Barrier() error {
	return ex.Do(call.Call{Collective: sched.Barrier, Elem: element.Byte})
}

// allReduce runs one on the host, in place.
func (ex *execution) allReduce(op kernel.Op, values []int64) error {
	buf := element.Bytes(values)
	return ex.Do(call.Call{Collective: sched.AllReduce, Op: op, Elem: element.Of[int64](), Dst: buf, Src: buf})
}

// awaitStreams returns when the work that the program had queued on the buffers is done.
func (ex *execution) awaitStreams() error { return ex.events.await(ex) }

// bytesOf returns the memory of a value that holds no pointer.
func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
