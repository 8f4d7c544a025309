package secure

import (
	"context"
	"io"
)

// During runs a handshake, and interrupts it by closing conn if ctx ends. The error is then ctx.Err().
// After any error conn is closed.
func During[T any](ctx context.Context, conn io.Closer, handshake func() (T, error)) (T, error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	result, err := handshake()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
	}
	return result, err
}
