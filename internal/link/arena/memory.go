package arena

import (
	"errors"
	"math/rand/v2"
	"sync"
)

// An Address is what a reader needs to open an arena.
type Address struct {
	Token   uint64 // tells it from all others
	PID, FD int    // zero if it is on the heap
}

// memory is a segment, and the way to give it up.
type memory struct {
	*segment
	free func()
}

// onHeap has the open arenas of jobs whose ranks are all goroutines, by token.
var onHeap sync.Map

func create(oneProcess bool) (memory, Address, error) {
	a := Address{Token: rand.Uint64()} //nolint:gosec // it is no secret
	if !oneProcess {
		return createShared(a)
	}
	s := new(segment)
	onHeap.Store(a.Token, s)
	return memory{s, func() { onHeap.Delete(a.Token) }}, a, nil
}

func open(a Address) (memory, error) {
	if a.PID != 0 {
		return openShared(a)
	}
	if s, ok := onHeap.Load(a.Token); ok {
		return memory{s.(*segment), func() {}}, nil
	}
	return memory{}, errors.New("the arena has been closed")
}
