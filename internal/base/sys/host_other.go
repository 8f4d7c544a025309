//go:build !linux

package sys

import (
	"math"
	"time"
)

// Yield does nothing off Linux, where links are driven by goroutines and runtime.Gosched serves.
func Yield() {}

// MoveTo does nothing off Linux.
func MoveTo(int) {}

// ReadProcess fails off Linux.
func ReadProcess(int, []byte, uintptr, []byte, uintptr) bool { return false }

// CPUs returns the numbers of the CPUs on which this process may run.
func CPUs() []int { return allCPUs() }

// CacheOf returns the same for all CPUs, since their caches are not known here.
func CacheOf(int) uint32 { return 0 }

// CPUQuotas returns nothing, as there are no cgroups.
func CPUQuotas() map[uint64]float64 { return nil }

// Machine returns a name that all processes on this host share.
func Machine() string { return hostname() }

// Network returns nothing, as there are no network namespaces.
func Network() string { return "" }

// Memory returns the most that can be addressed, since the host's memory is not known here.
func Memory() int64 { return math.MaxInt }

// CPUTime returns 0, as that cannot be told here.
func CPUTime(int) time.Duration { return 0 }

// ProcessState cannot tell here.
func ProcessState(int) (parent int, stopped bool) { return 0, false }

// InitialEnv returns nil, as that cannot be read here.
func InitialEnv(int) map[string]string { return nil }
