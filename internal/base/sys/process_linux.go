package sys

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

// ProcessState returns a process's parent, or 0 if that cannot be told, and whether a signal has stopped the process.
func ProcessState(pid int) (parent int, stopped bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	// The two follow the name, which is in parentheses and may hold anything.
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return parent, state == "T"
}

// InitialEnv returns the environment that a process was started with, or nil if that cannot be read.
func InitialEnv(pid int) map[string]string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if err != nil {
		return nil
	}
	env := map[string]string{}
	for entry := range strings.SplitSeq(string(text), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}
