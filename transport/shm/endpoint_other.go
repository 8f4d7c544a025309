//go:build !linux

package shm

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/transport"
)

func (sharedMemory) Listen(context.Context, transport.Config) (transport.Endpoint, error) {
	return nil, fmt.Errorf("%w: shared memory needs Linux; use tcp", errors.ErrUnsupported)
}
