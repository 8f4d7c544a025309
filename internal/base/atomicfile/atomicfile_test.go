//go:build unix

package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func requireOnly(t *testing.T, path, want string) {
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func TestTheOldContentsStayUntilTheNewAreWhole(t *testing.T) {
	path, broken := filepath.Join(t.TempDir(), "file"), errors.New("broken")
	require.NoError(t, Write(path, text("old")))
	require.ErrorIs(t, Write(path, func(w io.Writer) error {
		require.NoError(t, text(strings.Repeat("new", 1<<16))(w))
		meanwhile, _ := os.ReadFile(path)
		assert.Equal(t, "old", string(meanwhile))
		return broken
	}), broken)
	require.NoError(t, Check(path))
	requireOnly(t, path, "old")
}

func TestLinksAndModesAreKept(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, Write(link, text("new")))
	requireOnly(t, path, "new")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestPlacesThatCannotBeWritten(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{"": "empty", dir: "is a directory", dir + "/no/file": "/no/file: no such file"} {
		require.ErrorContains(t, Check(path), want)
		assert.ErrorContains(t, Write(path, text("")), want)
	}
}

func TestALinkToNothingIsFollowed(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, Write(link, text("new")))
	requireOnly(t, path, "new")
}

func TestADescriptorsFileIsAppendedTo(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer func() { _ = log.Close() }()
	require.NoError(t, text("output, ")(log))
	require.NoError(t, Write(fmt.Sprint("/dev/fd/", log.Fd()), text("profile")))
	requireOnly(t, log.Name(), "output, profile")
}

func TestUpdatesUnderTheLockAreAllKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			defer Lock(path)()
			old, _ := os.ReadFile(path)
			assert.NoError(t, Write(path, text(string(old)+"x")))
		})
	}
	writers.Wait()
	requireOnly(t, path, "xxxxxxxx")
}
