package main

import (
	"fmt"
	"math"
	"os"
)

// bytesPerEdge is about the peak of all ranks together under bruckinline, which forwards data. The others need half.
const bytesPerEdge = 200

func memoryFor(scale int) int64 { return bytesPerEdge * edgeFactor << scale }

// checkMemory counts the whole graph against one host, because that is where tutti run starts every rank.
func checkMemory(scale int, available int64) error {
	fits := scale
	for fits > minScale && memoryFor(fits) > available {
		fits--
	}
	if fits == scale {
		return nil
	}
	const gibibyte = 1 << 30
	return fmt.Errorf("--scale %d needs about %.1f GiB of memory, and this host has %.1f: give at most %d",
		scale, float64(memoryFor(scale))/gibibyte, float64(available)/gibibyte, fits)
}

// hostMemory returns the host's bytes of memory on Linux, and elsewhere all that a process can address.
func hostMemory() int64 {
	info, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return math.MaxInt
	}
	var kibibytes int64
	if _, err := fmt.Sscanf(string(info), "MemTotal: %d kB", &kibibytes); err != nil {
		return math.MaxInt
	}
	return min(kibibytes<<10, math.MaxInt)
}
