package sparse

import (
	"slices"
	"sync"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// An exchange is one run of a sparse exchange. Its protocol finds out what is coming, and then deliver receives that.
// All protocols share that last step, which is why their results are alike.
type exchange struct {
	task     call.Task
	to       []int
	protocol sched.Protocol
	tag      int        // of the data
	inbox    call.Inbox // if nil, the result stays in incoming, in working memory
	next     state

	outgoing, incoming []message

	router  router
	barrier phase
	counts  []byte
	epoch   epoch
	fence   fence
}

// A state is one step of a protocol. It returns the next, which runs once its receives are done, or nil.
type state func(*exchange) state

func start(x *exchange) state {
	switch x.protocol.Kind {
	case sched.ByAllToAll:
		return sendLengths(x)
	case sched.ByReduceScatter:
		return sumFlags(x)
	case sched.ByAccumulate:
		return addToCounters(x)
	case sched.ByNBX:
		return sendForReceipts(x)
	}
	return startRouting(x)
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (x *exchange) begin(t call.Task, protocol sched.Protocol, tag int, inbox call.Inbox) {
	x.task, x.protocol, x.tag, x.inbox, x.next = t, protocol, tag, inbox, start
}

// End implements [call.Run]. An exchange that was cut short is not used again.
func (x *exchange) End() {
	if x.next != nil {
		return
	}
	x.task, x.to, x.inbox, x.counts = nil, nil, nil, nil
	x.outgoing, x.incoming = emptied(x.outgoing), emptied(x.incoming)
	x.router.end()
	exchanges.Put(x)
}

func (x *exchange) add(to int, data []byte) {
	m := message{to: to, from: x.task.Group().Rank, size: len(data), data: data}
	if to == m.from {
		x.incoming = append(x.incoming, m)
	} else {
		x.outgoing = append(x.outgoing, m)
	}
}

// Advance implements [call.Run].
func (x *exchange) Advance(t call.Task) bool {
	if x.task == nil {
		x.begin(t, t.Protocol(), tagData, t.Call().Extra.Inbox)
		for i, part := range t.Call().Extra.SrcParts {
			x.add(x.to[i], part)
		}
	}
	return x.step()
}

// step runs the current state, and reports whether another follows.
func (x *exchange) step() bool {
	x.next = x.next(x)
	return x.next != nil
}

func (x *exchange) fail(err error) state {
	x.task.Fail(err)
	return nil
}

func (x *exchange) sendAll() {
	for _, m := range x.outgoing {
		x.task.Send(m.to, x.tag, m.data)
	}
}

// deliverWatched is deliver for the messages that a watch has seen.
func deliverWatched(x *exchange) state {
	x.task.EndWatch()
	for _, seen := range x.task.Arrivals() {
		x.incoming = append(x.incoming, message{from: seen.From, size: seen.Bytes})
	}
	return deliver(x)
}

// deliver lays out the incoming messages by source, and receives those that are not here yet.
func deliver(x *exchange) state {
	slices.SortFunc(x.incoming, bySource)
	var total int64
	for i, m := range x.incoming {
		total += int64(m.size)
		if !call.FitsInMemory(total) {
			return x.fail(call.TooMuch(total))
		}
		if i > 0 && m.from == x.incoming[i-1].from {
			return x.fail(malformed(m.from))
		}
		if elem := x.task.Call().Elem; x.inbox != nil && !elem.Fills(m.size) {
			return x.fail(call.Ragged(m.size, elem))
		}
	}
	if x.inbox != nil {
		x.inbox.Reset(int(total), call.LiesIn(x.inbox, x.task.Call().Extra.SrcParts))
	}
	for i := range x.incoming {
		x.place(&x.incoming[i])
	}
	return nil
}

func (x *exchange) place(m *message) {
	direct := m.from != x.task.Group().Rank && !x.isInline(m.size)
	if x.inbox != nil {
		part := x.inbox.Add(m.from, m.size)
		copy(part, m.data)
		m.data = part
	} else if direct {
		m.data = x.task.Memory(m.size)
	}
	if direct {
		x.task.Recv(m.from, x.tag, m.data)
	}
}
