//go:build (amd64 || arm64) && !noasm

package sys

// Pause tells the CPU that the caller is spinning, which spares a sibling hyperthread.
func Pause()
