package sys

import (
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Yield offers this core to another thread or process.
func Yield() {
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
}

// CPUs returns the numbers of the CPUs on which this process may run.
func CPUs() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return allCPUs()
	}
	var cpus []int
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// Machine returns a name that all processes under one running kernel share, in containers too.
func Machine() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return hostname()
	}
	return strings.TrimSpace(string(id))
}

// Network returns a name that the processes of one machine share if they are in the same network namespace.
func Network() string {
	name, _ := os.Readlink("/proc/self/ns/net") // without it, a machine counts as one host
	return name
}

// Memory returns the bytes of memory that this host has.
func Memory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxInt
	}
	return int64(info.Totalram) * int64(info.Unit)
}

// CPUTime returns how much processor time a process has used, or 0 if that cannot be told.
func CPUTime(pid int) time.Duration {
	const processClock = 2 // as clock_getcpuclockid makes it
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|processClock), &used)
	return time.Duration(used.Nano())
}
