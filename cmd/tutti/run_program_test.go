//go:build linux

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withChange returns a job on host a, whose login first runs a command. The launcher has looked at its files by then.
func (l launcher) withChange(t *testing.T, dir, command string, args ...string) *run {
	login := writeFiles(t, 0o700, map[string]string{"login": "#!/bin/sh\ncd " + dir + " && " + command + "\nexec ssh \"$@\"\n"})
	r := l.on(t, "a", append([]string{"--ssh", login + "/login"}, args...)...).with("PWD=" + dir)
	r.Dir = dir
	return r
}

func (l launcher) testProgramOnAnotherHost(t *testing.T) {
	app := func() string { return writeFiles(t, 0o700, map[string]string{"app": "#!/bin/sh\necho new $0 $PWD\n"}) }
	dir := app()
	r := l.withChange(t, dir, "true", "./app")
	assert.Equal(t, []string{"new " + dir + "/app " + dir}, r.sortedLines())
	assert.Empty(t, r.stderr.String())

	const makeStale = "sed -i s/new/old/ app"
	r = l.withChange(t, dir, makeStale, "./app")
	assert.Regexp(t, "^new "+r.tmp+"/.*/app ", r.sortedLines()[0])
	assert.Contains(t, r.stderr.String(), "tutti: on a: "+dir+"/app differs from the launcher's")

	dir = app()
	r = l.withChange(t, dir, makeStale, "-x", "PATH", "app")
	r.with("PATH=" + dir + ":" + sshOnPath(t))
	assert.Regexp(t, "^old ", r.sortedLines()[0])
	assert.Contains(t, r.stderr.String(), "tutti: on a: ranks run "+dir+"/app, which differs from the launcher's")

	dir = app()
	r = l.withChange(t, dir, "cd / && rm -r "+dir, "./app")
	assert.Regexp(t, "^new "+r.tmp+"/.*/app /usr$", r.sortedLines()[0])
	assert.Equal(t, "tutti: on a: cannot enter the directory "+dir+" (no such file or directory), so ranks start in /usr\n", r.stderr.String())
}

func (l launcher) testErrorsInStarting(t *testing.T) {
	shell, err := os.ReadFile("/bin/sh")
	require.NoError(t, err)
	const machineAt, vax = 18, 75
	foreign := bytes.Clone(shell)
	foreign[machineAt], foreign[machineAt+1] = vax, 0
	for content, want := range map[string]string{
		"#!/no/such/python -u\n":    "names the interpreter /no/such/python, which cannot be run (no such file or directory)",
		"#!/etc/passwd\n":           "names the interpreter /etc/passwd, which cannot be run (permission denied)",
		"#!/usr/bin/env nonesuch\n": "names the interpreter nonesuch, which is not on PATH",
		"#!/bin/sh\r\ntrue\r\n":     "has Windows line endings",
		"#!/usr/bin/env sh\r\ntrue": "has Windows line endings",
		"#!/bin/sh -e\r\ntrue":      "has Windows line endings",
		"#!/usr/bin/env -S no -u\n": "names the interpreter no, which is not on PATH",
		"\ufeff#!/bin/sh\n":         "has a byte-order mark",
		"echo hello\n":              "is neither a program for linux",
		string(foreign):             "is built for VAX",
		string(bytes.Replace(shell, []byte("/ld-"), []byte("/no-"), 1)): "needs the loader /",
	} {
		app := filepath.Join(writeFiles(t, 0o700, map[string]string{"app": content}), "app")
		l.command(t, "-n", "2", app).expectError(1, "tutti: cannot start rank 0: "+app+" "+want)
	}
	dir := writeFiles(t, 0o600, map[string]string{"tool": ""})
	l.command(t, "-n", "1", "tool").with("PATH="+dir).expectError(1, dir+"/tool is not executable")
}
