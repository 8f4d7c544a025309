package launch

import "slices"

// divideCPUs gives each rank a disjoint and equal share of the CPUs, which come grouped by core.
// If there are too few, every share is empty.
func divideCPUs(cores [][]int, ranks int) [][]int {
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
