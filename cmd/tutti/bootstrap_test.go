package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
)

func TestBootstrapPrintsWhatRanksNeedAndHandsOutIDs(t *testing.T) {
	t.Setenv("TUTTI_SECRET", "")
	t.Setenv("TUTTI_LOG", "off")
	run := func(ctx context.Context, out io.Writer, args ...string) error {
		root := newRootCommand()
		root.SetArgs(append([]string{"bootstrap"}, args...))
		root.SetOut(out)
		return root.ExecuteContext(ctx)
	}
	require.ErrorContains(t, run(t.Context(), io.Discard, "new"), "no service to ask")
	require.ErrorContains(t, run(t.Context(), io.Discard, "new", "127.0.0.1:1"), "TUTTI_SECRET is not set")

	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	ended := make(chan error)
	go func() { ended <- run(ctx, out) }()
	lines := bufio.NewScanner(printed)
	settings := map[string]string{}
	for range 2 {
		require.True(t, lines.Scan())
		name, value, _ := strings.Cut(lines.Text(), "=")
		settings[name] = value
	}
	require.Regexp(t, `^127\.0\.0\.1:\d+$`, settings["TUTTI_SERVICE"])
	t.Setenv("TUTTI_SECRET", settings["TUTTI_SECRET"])
	require.ErrorContains(t, run(t.Context(), io.Discard, "--listen", settings["TUTTI_SERVICE"]), settings["TUTTI_SERVICE"])

	var text strings.Builder
	require.NoError(t, run(t.Context(), &text, "new", "--tls", settings["TUTTI_SERVICE"]))
	id, err := bootstrap.ParseID(text.String())
	require.NoError(t, err)
	assert.True(t, id.TLS())
	c, err := comm.Join(t.Context(), id, 0, 1)
	require.NoError(t, err)
	require.NoError(t, c.Close())

	stop()
	require.NoError(t, <-ended)
}
