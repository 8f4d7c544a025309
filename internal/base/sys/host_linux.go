package sys

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Yield offers this core to another thread or process.
func Yield() {
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
}

// MoveTo moves this thread to a CPU, if it may run there, and leaves the scheduler free to move it again.
func MoveTo(cpu int) {
	var now uint32
	if _, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&now)), 0, 0); errno != 0 || int(now) == cpu {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, only unix.CPUSet
	only.Set(cpu)
	if unix.SchedGetaffinity(0, &allowed) == nil && allowed.IsSet(cpu) && unix.SchedSetaffinity(0, &only) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it holds the CPU that has just been accepted
	}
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

// CacheOf returns a number that is the same for CPUs that share their NUMA node and their level 3 cache.
func CacheOf(cpu int) uint32 { return cacheOf(os.DirFS("/sys/devices/system/cpu"), cpu) }

func cacheOf(cpus fs.FS, cpu int) uint32 {
	dir, _ := fs.Sub(cpus, fmt.Sprint("cpu", cpu))
	sharers, _ := fs.ReadFile(dir, "cache/index3/shared_cpu_list") // what cannot be read tells no CPUs apart
	nodes, _ := fs.Glob(dir, "node*")
	return crc32.ChecksumIEEE(fmt.Append(sharers, nodes))
}

// CPUQuotas returns how many CPUs' worth of time each cgroup around this process allows, for those that have a limit.
// The keys are inode numbers, which unlike paths are the same in all containers of a machine.
func CPUQuotas() map[uint64]float64 { return cpuQuotas(os.DirFS("/")) }

func cpuQuotas(root fs.FS) map[uint64]float64 {
	read := func(dir, name string) string {
		text, _ := fs.ReadFile(root, filepath.Join(".", dir, name)) // what cannot be read sets no limit
		return string(text)
	}
	own, quotas := "", map[uint64]float64{}
	for line := range strings.SplitSeq(read("proc/self", "cgroup"), "\n") {
		// The line of version 2 names no controllers. It counts unless version 1 has the CPUs.
		if f := strings.SplitN(line, ":", 3); len(f) == 3 && (f[1] == "" && own == "" || strings.Contains(","+f[1]+",", ",cpu,")) {
			own = f[2]
		}
	}
	for line := range strings.Lines(read("proc/self", "mountinfo")) {
		f := strings.Fields(line)
		if len(f) < 5 || !strings.Contains(line, " - cgroup") {
			continue
		}
		// A container's mount shows only the cgroups from some top one down. Odd bytes are escaped as in Go.
		top, _ := strconv.Unquote(`".` + f[3] + `"`)
		mount, _ := strconv.Unquote(`".` + f[4] + `"`)
		for below, _ := filepath.Rel(top, "."+own); filepath.IsLocal(below); below = filepath.Join(below, "..") {
			dir := filepath.Join(mount, below)
			var quota, period float64 // no limit is "max" in version 2, and -1 in version 1
			_, _ = fmt.Sscan(read(dir, "cpu.max")+read(dir, "cpu.cfs_quota_us")+read(dir, "cpu.cfs_period_us"), &quota, &period)
			if info, err := fs.Stat(root, dir); err == nil && quota > 0 && period > 0 {
				quotas[info.Sys().(*syscall.Stat_t).Ino] = quota / period
			}
		}
	}
	return quotas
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
