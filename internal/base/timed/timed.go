// Package timed waits for a channel, but not for ever.
package timed

import "time"

// Wait returns true once done is closed, or false after limit.
func Wait(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
