//go:build !linux

package launch

// Ranks are pinned only on Linux.

func usableCores() [][]int { return nil }

func pinThread([]int) (restore func()) { return func() {} }
