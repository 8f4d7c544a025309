// Package limitfile reads files up to a limit, so that a vast or endless one cannot use up the memory.
package limitfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/tutti/tutti/internal/base/units"
)

// Open returns a reader that fails beyond limit bytes. A file that is known to be longer is refused at once.
// Errors name the limit, and leave the path to the caller.
func Open(path string, limit int64) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > limit {
		_ = file.Close() // nothing was written
		return nil, tooLong(limit)
	}
	return &reader{file: file, limit: limit}, nil
}

// Read returns all that [Open] would give.
func Read(path string, limit int64) ([]byte, error) {
	r, err := Open(path, limit)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	return io.ReadAll(r)
}

type reader struct {
	file        *os.File
	limit, read int64
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	r.read += int64(n)
	if r.read > r.limit {
		return 0, tooLong(r.limit)
	}
	return n, withoutPath(err)
}

func (r *reader) Close() error { return r.file.Close() }

func tooLong(limit int64) error {
	return fmt.Errorf("it is too long, over the limit of %s", units.Bytes(float64(limit)))
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
