package secure

import (
	"container/list"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/base/timed"
)

const (
	// MaxPending is how many handshakes a Gate holds.
	MaxPending = 256
	// grace is how long a handshake is safe from eviction. Without it, many ranks that connect at once would evict
	// one another faster than any could finish.
	grace = 250 * time.Millisecond
)

// A Gate bounds the connections that have not yet authenticated, by evicting the oldest.
// The zero value is ready, and its methods are safe for concurrent use.
type Gate struct {
	mu      sync.Mutex
	pending list.List     // of *handshake, the oldest first
	vacated chan struct{} // nil unless somebody is waiting
}

type handshake struct {
	since time.Time
	evict func()
}

// Enter admits one handshake. If the gate is full it waits for a place, at most until the oldest handshake has had
// its grace, and then evicts that one. Call it from the loop that accepts, so that the rest wait in the kernel.
//
// evict must not block. Once leave has returned, evict has either run or never will. leave may be called again.
func (g *Gate) Enter(evict func()) (leave func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.pending.Len() >= MaxPending {
		g.makeRoom()
	}
	element := g.pending.PushBack(&handshake{time.Now(), evict})
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.pending.Remove(element)
		if g.vacated != nil {
			close(g.vacated)
			g.vacated = nil
		}
	}
}

// MakeRoom is for when descriptors run out before the gate is full: it waits for one handshake to leave, or evicts it,
// as Enter would. It reports false if none is pending.
func (g *Gate) MakeRoom() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pending.Len() == 0 {
		return false
	}
	g.makeRoom()
	return true
}

func (g *Gate) makeRoom() {
	oldest := g.pending.Front()
	left := grace - time.Since(oldest.Value.(*handshake).since)
	if left <= 0 {
		g.pending.Remove(oldest).(*handshake).evict()
		return
	}
	if g.vacated == nil {
		g.vacated = make(chan struct{})
	}
	vacated := g.vacated
	g.mu.Unlock()
	defer g.mu.Lock()
	timed.Wait(vacated, left)
}

const (
	maxAttempts = 20
	// maxAbrupt bounds the hang-ups that come too soon to be evictions by a Gate.
	// A listener that has just run out of descriptors causes one or two.
	maxAbrupt  = 3
	firstPause = 20 * time.Millisecond
	maxPause   = 2 * time.Second
)

// Redial calls dial, which connects and runs a handshake. It tries again while a [Gate] may have evicted the connection.
func Redial[T any](ctx context.Context, dial func() (T, error)) (T, error) {
	pause, abrupt := firstPause, 0
	for attempt := 1; ; attempt++ {
		start := time.Now()
		result, err := dial()
		if time.Since(start) < grace/2 {
			abrupt++
		}
		if !HungUp(err) || abrupt == maxAbrupt || attempt == maxAttempts {
			return result, err
		}
		if timed.Wait(ctx.Done(), pause/2+rand.N(pause/2)) {
			return result, ctx.Err()
		}
		pause = min(2*pause, maxPause)
	}
}

// HungUp reports whether err says that the other end closed or reset a connection that had been made.
func HungUp(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "dial" && !op.Timeout()
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Syscall == "recv" || call.Syscall == "send" // from links that poll their sockets
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
