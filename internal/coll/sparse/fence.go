package sparse

import (
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A fence carries out an epoch. A sparse exchange takes the accesses to their targets, which apply them in the order
// of their origins, and reply with what they fetch.
type fence struct {
	task     call.Task
	epoch    *epoch
	memory   []byte
	elem     *element.Type
	exchange *exchange // nil once the accesses are applied
	arrived  bool
}

func (f *fence) begin(t call.Task, radix int, e *epoch, memory []byte, elem *element.Type) {
	*f = fence{task: t, epoch: e, memory: memory, elem: elem}
	f.exchange = exchanges.Get().(*exchange)
	f.exchange.begin(t, sched.Protocol{Kind: sched.ByBruck, Radix: radix}, tagAccesses, nil)
	for _, b := range e.batches {
		f.exchange.add(b.target, b.accesses)
	}
}

// step runs the current state, and reports whether another follows. The epoch's accesses may still be on their way after the last.
func (f *fence) step() bool {
	switch {
	case !f.arrived:
		f.arrived = !f.exchange.step()
	case f.exchange != nil:
		if err := f.serve(); err != nil {
			f.task.Fail(err)
			return false
		}
		f.exchange.End()
		f.exchange = nil
	default:
		f.storeResults()
		*f = fence{}
		return false
	}
	return true
}

// serve applies what has come, and asks for the replies to this rank's own accesses.
func (f *fence) serve() error {
	var ownReply []byte
	for _, m := range f.exchange.incoming {
		bytes, err := f.replySize(m)
		if err != nil {
			return err
		}
		reply := f.task.Memory(bytes)
		switch err := f.apply(m, reply); {
		case err != nil:
			return err
		case m.from == f.task.Group().Rank:
			ownReply = reply
		case len(reply) > 0:
			f.task.Send(m.from, tagFetched, reply)
		}
	}
	for i := range f.epoch.batches {
		switch b := &f.epoch.batches[i]; {
		case b.target == f.task.Group().Rank:
			b.reply = ownReply
		case b.fetched > 0:
			into := f.epoch.direct(b) // which leaves nothing to store
			if into == nil {
				b.reply = f.task.Memory(b.fetched)
				into = b.reply
			}
			f.task.Recv(b.target, tagFetched, into)
		}
	}
	return nil
}

// replySize checks one origin's accesses, and returns how many bytes they fetch.
func (f *fence) replySize(m message) (int, error) {
	var total int64
	for in := (reader{rest: m.data}); len(in.rest) > 0; {
		a, _ := in.access(len(f.memory), f.elem.Size)
		if in.bad {
			return 0, malformed(m.from)
		}
		if a.Fetches {
			total += int64(a.Bytes)
			if !call.FitsInMemory(total) {
				return 0, call.TooMuch(total)
			}
		}
	}
	return int(total), nil
}

func (f *fence) apply(m message, reply []byte) error {
	for in := (reader{rest: m.data}); len(in.rest) > 0; {
		a, operand := in.access(len(f.memory), f.elem.Size)
		target := f.memory[a.Offset:][:a.Bytes]
		if a.Fetches {
			reply = reply[copy(reply, target):]
		}
		if a.Update.Apply(f.elem, target, operand) != nil {
			return malformed(m.from)
		}
	}
	return nil
}

func (f *fence) storeResults() {
	for _, r := range f.epoch.results {
		b := &f.epoch.batches[r.batch]
		b.reply = b.reply[copy(r.dst, b.reply):]
	}
}
