package p2p

import (
	"slices"

	"github.com/tutti/tutti/internal/base/list"
)

// A pattern says which wildcards a receive has.
type pattern uint8

const (
	anyTag pattern = 1 << iota
	anySource
	patterns = 4
)

func (p pattern) of(key Key) Key {
	if p&anyTag != 0 {
		return key &^ tagMask
	}
	return key
}

// A matcher pairs messages with receives, as MPI does: a message goes to the oldest receive that wants it, and a receive
// takes the oldest message that it wants. It does no I/O. Each pattern has an index, so a match takes constant time,
// however many receives are posted and however many messages are unexpected.
type matcher struct {
	wildcard  queues              // for receives from any source
	contexts  map[uint32]*mailbox // those that are open
	indexed   [patterns]bool      // unexpected messages are indexed for a wildcard pattern once a receive has used it
	listening list.List[*mailbox] // those with wildcards
	posts     uint64
	messages  int // that are unexpected
}

// queues is a matcher's state for one source. Each has one index for exact tags, and one for any tag.
type queues struct {
	posted     [2]index[*Request]
	unexpected [2]index[*message]
}

// A mailbox is a matcher's state for one context.
type mailbox struct {
	context    uint32
	node       list.Node[*mailbox]
	unexpected list.List[*message] // in the order of arrival
	wildcards  int                 // posted receives from any source
}

// A message is an eager message or an RTS that has no receive yet.
type message struct {
	Envelope
	source    *queues
	data      []byte // what has arrived, within the capacity for all that is paid for
	held      uint64 // its number in the sender's arena, if data lies there
	byPattern [patterns]list.Node[*message]
	byContext list.Node[*message]
}

func (q *queues) posts() int { return q.posted[0].len + q.posted[1].len }

func (m *matcher) queuesOf(source *queues, p pattern) *queues {
	if p&anySource != 0 {
		return &m.wildcard
	}
	return source
}

func (m *matcher) open(context uint32) {
	if m.contexts == nil {
		m.contexts = map[uint32]*mailbox{}
	}
	m.contexts[context] = &mailbox{context: context}
}

// close ends a context that has no posted receives, and returns the messages that were unexpected in it.
func (m *matcher) close(context uint32) []*message {
	dropped := slices.Collect(m.contexts[context].unexpected.All)
	for _, msg := range dropped {
		m.take(msg)
	}
	delete(m.contexts, context)
	return dropped
}

// post leaves a receive to wait. source is ignored if it is for any.
func (m *matcher) post(source *queues, r *Request) {
	m.posts++
	r.order, r.posted = m.posts, m.queuesOf(source, r.pattern)
	r.posted.posted[r.pattern&anyTag].push(r.pattern.of(r.Key), &r.node, r)
	if r.pattern&anySource != 0 {
		box := m.contexts[r.Key.context()]
		box.wildcards++
		if box.wildcards == 1 {
			m.listening.Push(&box.node, box)
		}
	}
}

func (m *matcher) unpost(r *Request) {
	r.posted.posted[r.pattern&anyTag].remove(r.pattern.of(r.Key), &r.node)
	r.posted = nil
	if r.pattern&anySource != 0 {
		box := m.contexts[r.Key.context()]
		box.wildcards--
		if box.wildcards == 0 {
			box.node.Remove()
		}
	}
}

// receiveFor returns the oldest posted receive that wants a message, or nil.
func (m *matcher) receiveFor(source *queues, key Key) *Request {
	oldest := source.posted[0].first(key)
	if source.posted[anyTag].len+m.wildcard.posts() == 0 {
		return oldest
	}
	for p := anyTag; p < patterns; p++ {
		if r := m.queuesOf(source, p).posted[p&anyTag].first(p.of(key)); r != nil && (oldest == nil || r.order < oldest.order) {
			oldest = r
		}
	}
	return oldest
}

// keep adds an unexpected message, and reports whether its context is open.
func (m *matcher) keep(source *queues, msg *message) bool {
	box := m.contexts[msg.Key.context()]
	if box == nil {
		return false
	}
	msg.source = source
	box.unexpected.Push(&msg.byContext, msg)
	m.messages++
	for p := range pattern(patterns) {
		if p == 0 || m.indexed[p] {
			m.index(msg, p)
		}
	}
	return true
}

func (m *matcher) index(msg *message, p pattern) {
	if p&anyTag == 0 || msg.Key.isUsers() {
		m.queuesOf(msg.source, p).unexpected[p&anyTag].push(p.of(msg.Key), &msg.byPattern[p], msg)
	}
}

// take removes an unexpected message.
func (m *matcher) take(msg *message) {
	msg.byContext.Remove()
	m.messages--
	for p := range pattern(patterns) {
		if node := &msg.byPattern[p]; node.List() != nil {
			m.queuesOf(msg.source, p).unexpected[p&anyTag].remove(p.of(msg.Key), node)
		}
	}
}

// messagesFor returns the unexpected messages that a receive wants, oldest first, or nil if there are none.
func (m *matcher) messagesFor(source *queues, r *Request) *list.List[*message] {
	p := r.pattern
	if p != 0 && !m.indexed[p] {
		m.indexed[p] = true
		for _, box := range m.contexts {
			for msg := range box.unexpected.All {
				m.index(msg, p)
			}
		}
	}
	return m.queuesOf(source, p).unexpected[p&anyTag].at(p.of(r.Key))
}
