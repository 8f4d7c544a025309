//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (l launcher) testDryRun(t *testing.T) {
	dir := writeFiles(t, 0o600, map[string]string{"hosts": "\ufeffada@a slots=2\r\n[::1]:1 # last", "bad": "a\n\nb slots=x\n"})
	command := func(args string) *run {
		r := l.command(t, strings.Fields("--dry-run "+args+" ./missing")...)
		r.Dir = dir
		return r
	}
	for args, hosts := range map[string]string{
		"-n 2":                                  "localhost localhost",
		"--hostfile hosts":                      "a a ::1",
		"-np 2 -machinefile hosts -map-by node": "a ::1",
		"-H n[1-2]:2 -host c --map-by host":     "n1 n2 c n1 n2",
		"--host a,b -n 3 --oversubscribe":       "a a b",
	} {
		var want strings.Builder
		for rank, host := range strings.Fields(hosts) {
			fmt.Fprintln(&want, "rank", rank, host)
		}
		assert.Equal(t, want.String(), command(args).start().finish(0), args)
	}
	for args, want := range map[string]string{
		"--hostfile bad":            `bad:3: "x" is not a number of slots`,
		"--hostfile none":           "cannot read the host file",
		"--hostfile hosts --host a": "given twice",
		"--host a,b -n 3":           "a bare name is one slot",
		"--host a -n 0":             "from 1 to 65536",
		"--host=-oProxyCommand":     "--host: ",
		"--host a --map-by core":    "--map-by slot or --map-by host",
	} {
		command(args).expectError(1, want)
	}
}

func (l launcher) testExport(t *testing.T) {
	r := l.command(t, "-n", "1", "-x", "A", "-x", "B=1,2=3", "--listen", "lo:7000", "--compress",
		"sh", "-c", "echo $A $B $TUTTI_LISTEN $TUTTI_COMPRESS ${TUTTI_ADDR-no} ${TUTTI_ID_FILE-no} ${TUTTI_SERVICE-no} ${TUTTI_SECRET-no}")
	r.Env = append(r.Env, "A=a", "TUTTI_ADDR=x", "TUTTI_ID_FILE=x", "TUTTI_SERVICE=x", "TUTTI_SECRET=x")
	assert.Equal(t, []string{"a 1,2=3 lo:7000 1 no no no no"}, r.sortedLines())
	l.command(t, "-n", "1", "-x", "NEVER_SET", "true").expectError(1, "-x NEVER_SET: no such variable is set")
}

func (l launcher) testThisHostNeedsNoSSH(t *testing.T) {
	own, _ := os.Hostname()
	r := l.command(t, "--host", "localhost,127.0.0.1,"+own, "/bin/sh", "-c", "echo $TUTTI_LOCAL_RANK ${TUTTI_LISTEN-unset}")
	r.Env = append(r.Env, "PATH="+filepath.Join(r.tmp, "empty"))
	assert.Equal(t, []string{"0 unset", "1 unset", "2 unset"}, r.sortedLines())

	r = l.command(t, "--host", "ada@localhost", "/bin/sh")
	r.Env = append(r.Env, "PATH=")
	r.expectError(1, "cannot reach host localhost: ssh is not on PATH")
}
