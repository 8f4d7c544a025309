//go:build linux

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/profile"
)

func readJSON[T any](t *testing.T, path string) (value T) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

func (l launcher) testProfiles(t *testing.T) {
	for how, code := range map[string]int{"kill": 137, "exit": 3} {
		t.Run("what the others did survives a rank's "+how, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "job.json")
			l.command(t, "-n", "4", "--profile", path, l.rank, how).start().finish(code)
			survivors := 0
			for _, r := range readJSON[profile.Job](t, path).Ranks {
				if r.Rank == 2 {
					assert.Equal(t, profile.Running, r.State)
					continue
				}
				survivors++
				assert.Contains(t, r.Failure, "rank 2")
				var count, failed int64
				for _, record := range r.Records {
					count, failed = count+record.Count, failed+record.Failed
				}
				assert.InDelta(t, 20.5, count, 0.5, "the last that rank 2 finished may have failed here")
				assert.EqualValues(t, 1, failed)
			}
			assert.Equal(t, 3, survivors)
		})
	}
	for _, step := range []string{"allreduce", "ring", "messages", "wildcard"} {
		t.Run("the report names the rank that is late for "+step, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "job.json")
			l.command(t, "-n", "6", "--profile", path, l.rank, "lag", step).start().finish(0)
			report, err := exec.CommandContext(t.Context(), l.tutti, "report", path).CombinedOutput()
			require.NoError(t, err, "%s", report)
			assert.Contains(t, string(report), "The others wait most for rank 3 ")
			assert.Regexp(t, `(?m)^(allreduce|receive) +60 `, string(report))
		})
	}
	t.Run("the files are on the launcher's host", l.testFilesAcrossHosts)
	t.Run("bad files are refused before anything starts", func(t *testing.T) {
		dir := writeFiles(t, 0o600, map[string]string{"tuning": "tutti tuning 1\r\n\r\nnonsense\r\n"})
		l.command(t, "-n", "2", "--profile", dir+"/no/job.json", "echo").expectError(1, "cannot write "+dir+"/no/job.json")
		l.command(t, "-n", "2", "--profile", dir+"/tuning", "echo").expectError(1, "will not overwrite")
		l.command(t, "-n", "2", "--profile", "", "echo").expectError(1, "--profile is empty")
		l.command(t, "-n", "2", "--timeline", dir, "echo").expectError(1, "is a directory")
		l.command(t, "-n", "2", "--tuning", dir+"/tuning", "echo").expectError(1, dir+"/tuning:3:")
	})
	t.Run("a program that never joins leaves an old profile alone", func(t *testing.T) {
		path := writeFiles(t, 0o600, map[string]string{"job.json": "1"}) + "/job.json"
		r := l.command(t, "-n", "2", "--profile", path, "true")
		r.start().finish(0)
		assert.Contains(t, r.stderr.String(), "no rank got through comm.Init")
		assert.Equal(t, 1, readJSON[int](t, path))
	})
}

func (l launcher) testFilesAcrossHosts(t *testing.T) {
	var tuning strings.Builder
	tuning.WriteString("tutti tuning 1\n")
	for _, crowded := range []string{"yes", "no"} {
		tuning.WriteString("[ranks=4 hosts=1 links=shm crowded=" + crowded + "]\nallreduce 0 1M doublebinary\n")
	}
	dir := writeFiles(t, 0o600, map[string]string{"tuning": tuning.String() + "end\n"})
	// The ranks look for the file where it is not.
	r := l.on(t, "a:2,b:2", "--tls", "--tuning", "tuning", "--timeline", "trace.json", "sh", "-c", `cd /; exec "$0" lag allreduce`, l.rank)
	r.Dir, r.Env = dir, append(r.Env, "TUTTI_PROFILE=job.json", "PWD="+dir)
	r.start().finish(0)
	assert.Empty(t, r.stderr.String())

	job := readJSON[profile.Job](t, dir+"/job.json")
	require.Len(t, job.Ranks, 4)
	for _, r := range job.Ranks {
		require.Len(t, r.Records, 1)
		assert.Equal(t, []any{profile.Closed, "doublebinary", "<step>", int64(10)}, []any{r.State, r.Records[0].Algorithm, r.Records[0].Region, r.Records[0].Count})
	}
	spans := map[string]int{}
	for _, e := range readJSON[struct{ TraceEvents []struct{ Name, Ph string } }](t, dir+"/trace.json").TraceEvents {
		if e.Ph == "X" {
			spans[e.Name]++
		}
	}
	assert.Equal(t, map[string]int{"allreduce": 40, "<step>": 40}, spans)
}
