package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runReport(args ...string) (string, error) {
	var out strings.Builder
	cmd := newReportCommand()
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetOut(&out)
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	err := cmd.Execute()
	return out.String(), err
}

func TestReportCommand(t *testing.T) {
	const contents = `{"format": "tutti-profile", "version": 1, "size": 1, "ranks": [{"host": "here", "state": "closed"}]}`
	dir := t.TempDir()
	job, page, link := filepath.Join(dir, "job.json"), filepath.Join(dir, "job.html"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(job, []byte(contents), 0o600))
	require.NoError(t, os.Link(job, link))
	read := func(path string) string {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(data)
	}

	out, err := runReport(job)
	require.NoError(t, err)
	assert.Contains(t, out, "here (1 rank)")
	_, err = runReport(job, "--html", page)
	require.NoError(t, err)
	assert.Contains(t, read(page), "<dd>here (1 rank)</dd>")

	for _, test := range []struct {
		want string
		args []string
	}{
		{"name one profile", nil},
		{"name one profile", []string{job, page}},
		{"is not a tutti profile", []string{page, "--html", job}},
		{"would replace the profile", []string{job, "--html", job}},
		{"would replace the profile", []string{link, "--html", job}},
		{"the name is empty", []string{job, "--html="}},
		{"it is a directory", []string{job, "--html", dir}},
	} {
		_, err := runReport(test.args...)
		require.ErrorContains(t, err, test.want)
	}
	assert.JSONEq(t, contents, read(job))
}
