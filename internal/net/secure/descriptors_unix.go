//go:build unix

package secure

import "syscall"

func descriptorLimit() uint64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for a bad argument
	return uint64(limit.Cur)                             //nolint:unconvert // it is signed on some systems
}
