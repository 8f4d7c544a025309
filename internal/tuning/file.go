package tuning

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// MaxFileBytes is room for some ten thousand rules.
const MaxFileBytes = 1 << 20

// Read returns the table in a file.
func Read(path string) (*Table, error) {
	data, err := readStart(path, MaxFileBytes+1)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the tuning file %s: %w; name one that 'tutti tune' wrote", path, err)
	case len(data) > MaxFileBytes:
		return nil, fmt.Errorf("%s:1: the file has over %s bytes, which is too long for a tuning file; name one that 'tutti tune' wrote",
			path, FormatSize(MaxFileBytes))
	}
	return Parse(path, data)
}

func readStart(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, errors.Join(err, file.Close())
}
