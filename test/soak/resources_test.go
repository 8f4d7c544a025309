//go:build linux

package soak

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

// resources are what a rank must give back.
type resources struct {
	goroutines            int
	descriptors, mappings []string
}

func resourcesHeld() (h resources) {
	// The runtime opens its poller's descriptors when it is first needed, and keeps them.
	if r, w, err := os.Pipe(); err == nil {
		_, _ = r.Close(), w.Close()
	}
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			h.descriptors = append(h.descriptors, target)
		}
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if _, name, ok := strings.Cut(line, "/memfd:"); ok {
			h.mappings = append(h.mappings, strings.TrimSpace(name))
		}
	}
	h.goroutines = runtime.NumGoroutine()
	return h
}

func (h resources) beyond(before resources) (err error) {
	if h.goroutines > before.goroutines {
		stacks := make([]byte, 1<<16)
		err = fmt.Errorf("leaked goroutines: has %d, and had %d\n%s", h.goroutines, before.goroutines, stacks[:runtime.Stack(stacks, true)])
	}
	if len(h.descriptors) > len(before.descriptors) {
		err = errors.Join(err, fmt.Errorf("leaked descriptors: has %q, and had %q", h.descriptors, before.descriptors))
	}
	if len(h.mappings) > len(before.mappings) {
		err = errors.Join(err, fmt.Errorf("leaked mappings: %q", h.mappings))
	}
	return err
}

// awaitRelease gives goroutines that are on their way out the time to go.
// It forces no garbage collection, which would hide sockets that were not closed.
func awaitRelease(before resources, p plan) error {
	timeout := p.Timeout / 4
	if p.Defect != "" {
		timeout = 200 * time.Millisecond
	}
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if err := resourcesHeld().beyond(before); err == nil || time.Since(began) > timeout {
			return err
		}
	}
}
