package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTuneFindsMistakesBeforeAnyRankStarts(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("notes", []byte("precious"), 0o600))
	for args, want := range map[string]string{
		"--ranks 2":                             "no file to write",
		"allreduce --ranks 2 -o f":              "name collectives with -c",
		"--ranks 2 -o f -c allreduce,allredcue": `unknown collective "allredcue"`,
		"--ranks 2 -o f -c sparse":              "comm.Comm.Tune",
		"--ranks 2 -o f --collectives=":         "nothing to tune",
		"--ranks 2 -o f --budget 0s":            "the budget is 0s",
		"--ranks 2 -o f -b 0":                   "the first size is 0",
		"--ranks 2 -o f -b 2K -e 1K":            "lower -b or raise -e",
		"--ranks 2 -o f -e 8000000000G":         "do not fit",
		"--ranks 2 -o f --transport pigeon":     "pigeon",
		"--ranks 0 -o f":                        "cannot run 0 ranks",
		"--ranks 1 -o f":                        "give --ranks 2 or more",
		"-o f":                                  "give --ranks or --host",
		"-o f --tls":                            "--tls is for a job that tune starts",
		"--ranks 2 -o notes":                    "will not overwrite notes",
		"--ranks 2 -o absent/f":                 "cannot write absent/f",
	} {
		cmd := newTuneCommand()
		cmd.SilenceErrors, cmd.SilenceUsage = true, true
		cmd.SetArgs(strings.Fields(args))
		require.ErrorContains(t, cmd.Execute(), want, args)
	}
	assert.NoFileExists(t, "f")
}
