package secure

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"time"
)

const (
	maxAttempts = 20
	firstPause  = 20 * time.Millisecond
	maxPause    = 2 * time.Second
)

// Redial calls dial, which connects and shakes hands, again for as long as a [Gate] may have evicted it.
func Redial[T any](ctx context.Context, dial func() (T, error)) (T, error) {
	pause := firstPause
	for attempt := 1; ; attempt++ {
		start := time.Now()
		result, err := dial()
		// A Gate never hangs up at once. The margin is for the two clocks.
		if !HungUp(err) || time.Since(start) < grace*9/10 || attempt == maxAttempts {
			return result, err
		}
		select {
		case <-time.After(rand.N(pause)):
			pause = min(2*pause, maxPause)
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

// HungUp reports whether err says that the other end closed or reset a connection that had been made.
func HungUp(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "dial" && !op.Timeout()
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Syscall == "recv" || call.Syscall == "send" // of the links that poll their sockets
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
