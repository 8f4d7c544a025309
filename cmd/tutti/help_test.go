package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
)

func TestEveryCommandShowsAnExample(t *testing.T) {
	root := newRootCommand()
	for _, cmd := range append(root.Commands(), root) {
		assert.Contains(t, cmd.Example, cmd.CommandPath())
	}
}

func TestVersionFlag(t *testing.T) {
	var out strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetArgs([]string{"--version"})
	require.NoError(t, root.Execute())
	assert.Equal(t, "tutti version "+comm.Version()+"\n", out.String())
}
