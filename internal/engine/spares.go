package engine

import (
	"math/bits"
	"unsafe"
)

const (
	// Bounds on the memory that an idle engine keeps for reuse.
	maxSpareTaskBytes   = 32 << 20
	maxSpareBufferBytes = 16 << 20
	maxSpareActions     = 1 << 14
	maxSpareEvents      = 64
)

// spares holds what finished calls leave for later ones, so that a repeated call allocates nothing.
type spares struct {
	requests    []*Request
	tasks       []*task
	taskBytes   int
	actions     []*action
	events      [][]Event               // of nonblocking requests
	buffers     [bits.UintSize][][]byte // by the logarithm of their capacity
	bufferBytes int
}

func pop[T any](stack *[]T) T {
	var zero T
	last := len(*stack) - 1
	top := (*stack)[last]
	(*stack)[last], *stack = zero, (*stack)[:last]
	return top
}

func (s *spares) request() *Request {
	if len(s.requests) == 0 {
		return &Request{wake: make(chan struct{}, 1)}
	}
	return pop(&s.requests)
}

func (s *spares) task() *task {
	if len(s.tasks) == 0 {
		return new(task)
	}
	t := pop(&s.tasks)
	s.taskBytes -= t.footprint()
	return t
}

// footprint returns the bytes that a finished task holds.
func (t *task) footprint() int {
	bytes := int(unsafe.Sizeof(*t)) + cap(t.actions)*int(unsafe.Sizeof(action{})) + len(t.memory)
	for _, parts := range &t.parts {
		bytes += cap(parts) * int(unsafe.Sizeof(parts))
	}
	if t.post != nil {
		bytes += len(t.post.letters) * int(unsafe.Sizeof(letter{}))
	}
	return bytes
}

func (s *spares) putTask(t *task) {
	for len(t.borrowed) > 0 {
		s.putBuffer(pop(&t.borrowed))
	}
	if bytes := s.taskBytes + t.footprint(); bytes <= maxSpareTaskBytes {
		// The caller's buffers must not be kept from the garbage collector.
		t.call, t.buffers, t.script, t.stages, t.plan, t.runner, t.event = Call{}, buffers{}, nil, nil, nil, nil, nil
		t.repad = repad{}
		t.reducer.release()
		for _, parts := range &t.parts {
			clear(parts[:cap(parts)])
		}
		s.tasks, s.taskBytes = append(s.tasks, t), bytes
	}
}

func (s *spares) early() *action {
	if len(s.actions) == 0 {
		return new(action)
	}
	return pop(&s.actions)
}

func (s *spares) buffer(size int) []byte {
	if size == 0 {
		return nil
	}
	if size > maxSpareBufferBytes {
		return make([]byte, size)
	}
	class := bits.Len(uint(size - 1))
	if len(s.buffers[class]) == 0 {
		return make([]byte, size, 1<<class)
	}
	s.bufferBytes -= 1 << class
	return pop(&s.buffers[class])[:size]
}

func (s *spares) putBuffer(buf []byte) {
	if size := cap(buf); size > 0 && s.bufferBytes+size <= maxSpareBufferBytes {
		class := bits.Len(uint(size - 1))
		s.buffers[class], s.bufferBytes = append(s.buffers[class], buf), s.bufferBytes+size
	}
}

func (s *spares) putEarly(a *action) {
	s.putBuffer(a.buf)
	*a = (action{note: a.note})
	if len(s.actions) < maxSpareActions {
		s.actions = append(s.actions, a)
	}
}
