package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/tutti/tutti/comm"
)

// showPlace prints its second argument, its rank and the size.
func showPlace(ctx context.Context, c *comm.Comm) {
	must(c.Do(ctx, comm.Barrier()))
	fmt.Println(os.Args[2], c.Rank(), c.Size())
}

// runChild has rank 1 run the rest of the arguments as a command.
func runChild(ctx context.Context, c *comm.Comm) {
	if c.Rank() == 1 {
		child := exec.Command(os.Args[2], os.Args[3:]...)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		must(child.Run())
	}
	must(c.Do(ctx, comm.Barrier()))
}

// countSteps takes three steps, whoever is lost. In the second, each process runs its second argument as a script, and exits as that does if it fails.
func countSteps(ctx context.Context) {
	var state struct{ Step int }
	script := os.Args[2]
	c, err := comm.Elastic{State: &state, Step: func(ctx context.Context, c *comm.Comm) (bool, error) {
		if state.Step++; state.Step == 2 && script != "" {
			cmd := exec.Command("sh", "-c", script)
			script = ""
			if cmd.Run() != nil {
				os.Exit(cmd.ProcessState.ExitCode())
			}
		}
		return state.Step == 3, c.Do(ctx, comm.Barrier())
	}}.Run(ctx, connect(ctx))
	must(err)
	fmt.Printf("rank %s of %d on %q, local %s, join %q\n", os.Getenv("TUTTI_RANK"), c.Size(), os.Getenv("HOST"), os.Getenv("TUTTI_LOCAL_RANK"), os.Getenv("TUTTI_JOIN"))
	must(c.Close())
}
