package limitfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const limit = 1 << 20

func TestTheLimitIsExact(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	_, err := Read(path, limit)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.NotContains(t, err.Error(), path)

	require.NoError(t, os.WriteFile(path, make([]byte, limit), 0o600))
	data, err := Read(path, limit)
	require.NoError(t, err)
	assert.Len(t, data, limit)

	require.NoError(t, os.Truncate(path, limit+1))
	_, err = Open(path, limit)
	assert.EqualError(t, err, "it is too long, over the limit of 1 MiB")
}

func TestAnEndlessFileIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs /dev/zero")
	}
	_, err := Read("/dev/zero", limit)
	assert.EqualError(t, err, "it is too long, over the limit of 1 MiB")
}
