// Package timed waits for a channel, but not for ever.
package timed

import (
	"context"
	"time"
)

// Wait returns true once done is closed, or false after limit.
func Wait(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// Limit is context.WithTimeout, but for a limit of zero, which is none.
func Limit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, limit)
}
