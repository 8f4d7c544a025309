package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A library is tutti or a peer, with its timer built.
type library struct {
	name, version string
	// skipReason says why the library cannot run an operation in a setup, or is empty if it can.
	skipReason func(setup, operation) string
	// commands start a job together. They may use scratch, a directory that holds only the socket.
	commands func(s setup, scratch string) []command
}

func neverSkipped(setup, operation) string { return "" }

const socketFile = "orders"

// timerArgs returns the arguments that every timer takes.
func (s setup) timerArgs(scratch string) []string {
	return []string{strconv.Itoa(s.Ranks), filepath.Join(scratch, socketFile)}
}

// timers is where the timers' sources are, from the root of the source tree.
const timers = "./tools/compare/timers/"

var errNotFound = errors.New("not found")

// buildLibraries returns the peers that are installed, and then tutti. It prints what it finds and what it misses.
func buildLibraries(ctx context.Context, prefixes []string, work string) ([]library, error) {
	peers := []struct {
		name, advice string
		build        func(ctx context.Context, prefixes []string, work string) (library, error)
	}{
		{openMPI.name, "install Debian's openmpi-bin and libopenmpi-dev, or conda-forge's openmpi", openMPI.build},
		{mpich.name, "install Debian's mpich and libmpich-dev, or conda-forge's mpich", mpich.build},
		{glooName, "install Debian's libgloo-dev and g++", buildGloo},
	}
	var found []library
	for _, peer := range peers {
		l, err := peer.build(ctx, prefixes, work)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, errNotFound):
			fmt.Printf("%s was NOT FOUND: %s. If it is not on the usual paths, give its directory to -prefixes.\n", peer.name, peer.advice)
		case err != nil:
			fmt.Printf("%s is LEFT OUT, since its timer does not build: %s.\n%v\n", peer.name, peer.advice, err)
		default:
			fmt.Println("Found", l.name, l.version)
			found = append(found, l)
		}
	}
	if len(found) == 0 {
		return nil, errors.New("there is nothing to compare tutti with")
	}
	own, err := buildTutti(ctx, work)
	return append(found, own), err
}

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
	commands := func(s setup, scratch string) []command {
		launch := []string{launcher, "run", "-n", strconv.Itoa(s.Ranks), "--transport", string(s.Transport), timer}
		return []command{{args: slices.Concat(launch, s.timerArgs(scratch))}}
	}
	return library{tuttiName, info.Version, neverSkipped, commands}, nil
}

// A command is a program with its arguments, and the variables that it needs besides the user's.
type command struct{ args, env []string }

func newCommand(args ...string) command { return command{args: args} }

// unwanted matches variables that would replace a library's defaults, or lead a launcher to the other hosts of an allocation.
var unwanted = regexp.MustCompile(`^(TUTTI|OMPI_MCA|PRTE_MCA|MPIR_CVAR|HYDRA|UCX|FI|SLURM|PBS|LSB|PE)_`)

// stopWithin is how long an interrupted launcher has to end its ranks.
const stopWithin = 5 * time.Second

// output runs the command and returns what it printed.
func (c command) output(ctx context.Context) (string, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), unwanted.MatchString), c.env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopWithin
	if err := cmd.Run(); err != nil {
		line := strings.Join(slices.Concat(c.env, c.args), " ")
		return "", fmt.Errorf("%s: %w\n%s%s", line, errors.Join(context.Cause(ctx), err), &stdout, &stderr)
	}
	return stdout.String(), nil
}
