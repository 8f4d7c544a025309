// Package gpucheck tests package gpu in jobs of real processes.
//
// By default they load the fake driver and NCCL of package fakegpu, which shows that tutti keeps the rules as we understand
// them, and nothing about hardware. With -hardware, the same tests load the machine's own, and the benchmark runs.
// make test-gpu bundles them for a machine that has no Go.
package gpucheck
