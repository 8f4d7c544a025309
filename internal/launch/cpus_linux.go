package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/base/sys"
)

// usableCores returns the CPUs that this thread may run on, grouped by core and ordered by socket.
func usableCores() [][]int {
	var cores [][]int
	coreOf := map[string]int{} // by its list of siblings
	socketOf := map[int]int{}  // by CPU
	for _, cpu := range sys.CPUs() {
		socketOf[cpu], _ = strconv.Atoi(topology(cpu, "physical_package_id"))
		siblings := cmp.Or(topology(cpu, "thread_siblings_list"), strconv.Itoa(cpu))
		if _, known := coreOf[siblings]; !known {
			coreOf[siblings] = len(cores)
			cores = append(cores, nil)
		}
		cores[coreOf[siblings]] = append(cores[coreOf[siblings]], cpu)
	}
	slices.SortStableFunc(cores, func(a, b []int) int { return socketOf[a[0]] - socketOf[b[0]] })
	return cores
}

// topology returns a fact about a CPU, or "" where sysfs is hidden.
func topology(cpu int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/%s", cpu, name))
	return strings.TrimSpace(string(text))
}

// pinThread confines the calling thread, and so the children it starts, to cpus if there are any.
// Pinning only helps speed, so a sandbox that refuses it is no error.
func pinThread(cpus []int) (restore func()) {
	var before, mask unix.CPUSet
	if len(cpus) == 0 || unix.SchedGetaffinity(0, &before) != nil {
		return func() {}
	}
	for _, cpu := range cpus {
		mask.Set(cpu)
	}
	_ = unix.SchedSetaffinity(0, &mask)
	return func() { _ = unix.SchedSetaffinity(0, &before) }
}
