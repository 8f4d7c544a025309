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
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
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
		return call.Syscall == "recv" || call.Syscall == "send" // from links that poll their sockets
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
