//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (l launcher) testSecretIsOnNoCommandLine(t *testing.T) {
	// The rank prints its ID, and then the command lines of itself, the supervisor and the launcher.
	const script = `echo "$TUTTI_ID"; for pid in $$ $PPID $(awk '/^PPid/ {print $2}' /proc/$PPID/status); do tr '\0' ' ' </proc/$pid/cmdline; echo; done`
	r := l.command(t, "-n", "1", "sh", "-c", script).start()
	id, commands := r.line(), r.finish(0)
	require.Greater(t, len(id), 60)
	require.Equal(t, 3, strings.Count(commands, "\n"))
	assert.Contains(t, commands, "rank-keeper")
	assert.NotContains(t, commands+r.stderr.String(), id[20:50])
}
