//go:build !amd64 || noasm || race

package sys

// Pause does nothing here.
func Pause() {}

// Prefetch does nothing here.
func Prefetch([]byte) {}

// PrefetchForWrite does nothing here.
func PrefetchForWrite(*byte) {}

// CanStream reports whether Stream differs from copy.
func CanStream() bool { return false }

// Stream is copy here, which the race detector can see.
func Stream(dst, src []byte) { copy(dst, src) }
