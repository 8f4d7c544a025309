// Package sys holds the system calls and CPU instructions that the standard library does not offer.
package sys

import (
	"os"
	"runtime"
)

func allCPUs() []int {
	cpus := make([]int, runtime.NumCPU())
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}

func hostname() string {
	name, _ := os.Hostname() // the name only guides tuning, so an empty one will do
	return name
}
