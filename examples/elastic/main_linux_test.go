package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/launch"
)

// TestMain also serves as the ranks' program, and as "tutti run -n 5 --max-restarts 3", which saves linking that command.
func TestMain(m *testing.M) {
	switch {
	case os.Getenv("TUTTI_RANK") != "" || len(os.Args) > 1 && os.Args[1] == "--steps=40":
		main()
	case len(os.Args) > 1 && os.Args[1] == "launch":
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		err := launch.Run(ctx, launch.Job{Path: os.Args[0], Args: os.Args[2:], Ranks: 5, MaxRestarts: 3})
		if cancel(); err != nil {
			log.Fatal(err)
		}
	default:
		m.Run()
	}
}

func TestKilledRanksAreReplacedAndTheChecksumStays(t *testing.T) {
	run := func(args string) (string, error) {
		out, err := exec.Command(os.Args[0], strings.Fields(args)...).CombinedOutput()
		return string(out), err
	}
	alone, err := run("--steps=40")
	require.NoError(t, err, alone)
	checksum, found := strings.CutPrefix(alone, "ranks = 1\nchecksum = ")
	require.True(t, found, alone)
	for _, kills := range []string{"--kill 0@0 --kill 2@39 --kill 3@39", "--kill 0@5 --kill 1@5 --kill 0@6"} {
		out, err := run("launch --steps=40 " + kills)
		require.NoError(t, err, out)
		assert.Equal(t, 3, strings.Count(out, " dies\n"), out)
		assert.True(t, strings.HasSuffix(out, "ranks = 5\nchecksum = "+checksum), out)
	}
}
