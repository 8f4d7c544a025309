package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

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
