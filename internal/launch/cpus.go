package launch

import (
	"fmt"
	"io"
	"slices"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// divideCPUs gives each rank a disjoint and equal share of the CPUs, which come grouped by core.
// If there are too few, every share is empty. Of a list of CPUs, take returns so many, in the same order.
func divideCPUs(cores [][]int, ranks int, take func(cpus []int, n int) []int) [][]int {
	shares := make([][]int, ranks)
	// With the widest cores first, shares that are a multiple of their width split none.
	cores = slices.SortedStableFunc(slices.Values(cores), func(a, b []int) int { return len(b) - len(a) })
	cpus := slices.Concat(cores...)
	each := len(cpus) / ranks
	if each == 0 {
		return shares
	}
	if width := len(cores[0]); each >= width {
		each -= each % width
	} else if each == 1 {
		cpus = spread(cores)
	}
	cpus = take(cpus, each*ranks)
	for rank := range shares {
		shares[rank] = cpus[rank*each:][:each]
	}
	return shares
}

// spread orders CPUs so that every core is used once before any is used twice.
func spread(cores [][]int) []int {
	var cpus []int
	for thread := range cores[0] {
		for _, core := range cores {
			if thread < len(core) {
				cpus = append(cpus, core[thread])
			}
		}
	}
	return cpus
}

// cpuClaims tell the other jobs on this host which CPUs have ranks. A claim is the name of a socket, so it ends with its
// process, and two jobs that start together cannot both have it. A CPU's claims are numbered from 0.
type cpuClaims struct {
	scope string // sets the claims of a test apart
	held  []io.Closer
}

// take claims n of the CPUs: those with the fewest claims, and of those the first.
func (c *cpuClaims) take(cpus []int, n int) []int {
	taken := map[int]bool{}
	for claim := 0; len(taken) < n; claim++ {
		for _, cpu := range cpus {
			if taken[cpu] || len(taken) == n {
				continue
			}
			socket, err := sys.ListenLocal(fmt.Sprintf("tutti-cpu%s-%d-%d", c.scope, cpu, claim))
			if err == nil {
				c.held = append(c.held, socket)
			}
			if !netaddr.InUse(err) { // claims only help speed, so any other error is none
				taken[cpu] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return !taken[cpu] })
}

func (c *cpuClaims) release() {
	for _, socket := range c.held {
		_ = socket.Close()
	}
}
