package main

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
)

const tuttiName = "tutti"

func buildTutti(ctx context.Context, work string) (library, error) {
	launcher, timer := filepath.Join(work, "tutti"), filepath.Join(work, "tutti-timer")
	for program, source := range map[string]string{launcher: "./cmd/tutti", timer: timers + "tutti"} {
		if _, err := newCommand("go", "build", "-C", source, "-o", program).output(ctx); err != nil {
			return library{}, err
		}
	}
	out, err := newCommand(launcher, "info", "--json").output(ctx)
	if err != nil {
		return library{}, err
	}
	var info struct{ Version string }
	if err := json.Unmarshal([]byte(out), &info); err != nil {
		return library{}, err
	}
	commands := func(j job, _ string) []command {
		launch := []string{launcher, "run", "-n", strconv.Itoa(j.Ranks), "--transport", string(j.Transport), timer}
		return []command{{args: slices.Concat(launch, j.timerArgs())}}
	}
	return library{tuttiName, info.Version, neverSkipped, commands}, nil
}
