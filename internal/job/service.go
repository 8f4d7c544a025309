package job

import (
	"context"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/control"
)

// serviceUsers are the ranks that use a bootstrap service.
type serviceUsers struct {
	id      control.ID
	size    int
	relayed bool // their links may run through the service
}

// closeService closes a service that this rank hosts. If it may be relaying links, it waits for all ranks to leave.
// Otherwise it waits only briefly: ranks mostly close together, and then none needs to take the service over.
func closeService(ctx context.Context, service *control.Service, users serviceUsers) error {
	defer func() { _ = service.Close() }() // closing a listener loses no data
	done := service.Done(users.id)
	var brief <-chan time.Time
	if !users.relayed {
		brief = time.After(min(50*time.Millisecond+time.Duration(users.size)*time.Millisecond, 2*time.Second))
	}
	select {
	case <-done:
	case <-brief:
	case <-ctx.Done():
		if users.relayed && !isClosed(done) {
			return fmt.Errorf("%w while other ranks were running, and may have needed this one's relay", ctx.Err())
		}
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
