//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/engine/tuning"
)

func TestTuneJobs(t *testing.T) {
	t.Parallel()
	l := build(t, "rank")
	// asTune turns a use of run into one of tune, which takes the same flags for its ranks.
	asTune := func(r *run) *run {
		r.Args[1] = "tune"
		return r
	}
	requireRules := func(t *testing.T, path string, sections int) {
		table, err := tuning.Read(path)
		require.NoError(t, err)
		require.Len(t, table.Sections, sections)
		require.NotEmpty(t, table.Sections[sections-1].Rules)
	}

	t.Run("own job, and then another launcher's", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tuning")
		r := asTune(l.command(t, "--ranks", "2", "-c", "alltoallv,gatherv", "--transport", "tcp", "-o", path))
		r.Env = append(r.Env, "TUTTI_TUNING="+path)
		out := r.start().finish(0)
		assert.Regexp(t, `(?s)^Tuning 2 calls for \[ranks=2 hosts=1 links=network.*Tuned 2 of 2 calls.*Wrote `, out)
		assert.NotContains(t, out, "tutti tuning")
		requireRules(t, path, 1)

		out = l.command(t, "-n", "3", l.tutti, "tune", "-c", "alltoallv", "-o", path).start().finish(0)
		assert.Equal(t, 1, strings.Count(out, "Wrote "))
		requireRules(t, path, 2)
	})

	t.Run("remote hosts", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tuning")
		asTune(l.on(t, "a,b", "-c", "alltoallv", "-o", path)).start().finish(0)
		requireRules(t, path, 1)
	})

	t.Run("through the relay, with a profile and TLS", func(t *testing.T) {
		dir := t.TempDir()
		r := asTune(l.on(t, "a,b", "-c", "alltoallv", "--tls", "--transport", "mux", "-o", filepath.Join(dir, "tuning")))
		r.with("TUTTI_PROFILE=" + filepath.Join(dir, "job.json")).start().finish(0)
		requireRules(t, filepath.Join(dir, "tuning"), 1)
		assert.FileExists(t, filepath.Join(dir, "job.json"))
	})

	t.Run("a file that cannot be saved ends the job", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "dir")
		require.NoError(t, os.Mkdir(dir, 0o700))
		r := asTune(l.command(t, "--ranks", "2", "--budget", "40s", "-c", "allreduce", "-o", filepath.Join(dir, "tuning"))).start()
		r.line()
		require.NoError(t, os.Rename(dir, dir+"2"))
		assert.NotContains(t, r.finish(1), "Tuned")
		assert.Equal(t, 1, strings.Count(r.stderr.String(), "tutti: cannot write"), &r.stderr)
	})

	t.Run("a file that rank 0 must not write", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "notes")
		require.NoError(t, os.WriteFile(path, []byte("precious"), 0o600))
		r := l.command(t, "-n", "2", l.tutti, "tune", "-o", path)
		assert.NotContains(t, r.start().finish(1), "elapsed")
		assert.Equal(t, 1, strings.Count(r.stderr.String(), "will not overwrite"), &r.stderr)
	})

	t.Run("no time at all", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tuning")
		r := asTune(l.command(t, "--ranks", "4", "--budget", "1ns", "-o", path))
		r.start().finish(1)
		assert.Equal(t, 1, strings.Count(r.stderr.String(), "give a longer --budget"), &r.stderr)
		assert.NoFileExists(t, path)
	})

	t.Run("interrupted", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tuning")
		r := asTune(l.command(t, "--ranks", "2", "--budget", "20s", "-c", "gatherv,allreduce", "-o", path)).start()
		for line := ""; !strings.Contains(line, "allreduce         32"); {
			line = r.line()
		}
		require.NoError(t, r.Process.Signal(syscall.SIGINT))
		assert.Contains(t, r.finish(130), "has the sizes that were finished")
		requireRules(t, path, 1)
	})
}
