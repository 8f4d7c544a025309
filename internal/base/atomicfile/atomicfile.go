// Package atomicfile replaces files so that a reader, or a crash, finds the old contents or the new, and never a part.
package atomicfile

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write gives the file at path what fill writes. It keeps the mode of an old file, and follows a symbolic link.
// A stream is appended to.
func Write(path string, fill func(io.Writer) error) error {
	target, old, err := resolve(path)
	switch {
	case err != nil:
	case IsStream(path):
		err = appendTo(path, fill)
	default:
		err = replace(target, old, fill)
	}
	return explain(path, err)
}

// Check reports why [Write] would fail, so that long work need not be done first. It changes nothing.
func Check(path string) error {
	target, _, err := resolve(path)
	if err == nil && !IsStream(path) {
		var temp *os.File
		if temp, err = createTemp(target); err == nil {
			err = cmp.Or(temp.Close(), os.Remove(temp.Name()))
		}
	}
	return explain(path, err)
}

// IsStream reports whether path is a pipe or device, or a descriptor such as /dev/stdout, whose file others are writing too.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	path = filepath.ToSlash(filepath.Clean(path))
	return err == nil && !info.IsDir() &&
		(!info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/"))
}

// resolve returns the file that path stands for, and what is there now, if anything.
func resolve(path string) (target string, old fs.FileInfo, err error) {
	old, err = os.Stat(path)
	switch {
	case path == "":
		return "", nil, errors.New("the name is empty")
	case errors.Is(err, fs.ErrNotExist):
		link, err := os.Readlink(path)
		if err != nil {
			return path, nil, nil //nolint:nilerr // It is not a link.
		} else if !filepath.IsAbs(link) {
			link = filepath.Join(filepath.Dir(path), link)
		}
		return resolve(link)
	case err != nil:
		return "", nil, err
	case old.IsDir():
		return "", nil, errors.New("it is a directory")
	case IsStream(path):
		return path, old, nil
	}
	target, err = filepath.EvalSymlinks(path)
	return target, old, err
}

// createTemp does not use os.CreateTemp, whose files only their owner can read.
func createTemp(target string) (*os.File, error) {
	return os.OpenFile(filepath.Join(filepath.Dir(target), ".tutti-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func replace(target string, old fs.FileInfo, fill func(io.Writer) error) error {
	temp, err := createTemp(target)
	if err != nil {
		return err
	}
	if old != nil {
		_ = temp.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	if err = cmp.Or(buffered(temp, fill), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), target)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // the first error says more
	}
	return err
}

func appendTo(target string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return cmp.Or(buffered(file, fill), file.Close())
}

func buffered(file *os.File, fill func(io.Writer) error) error {
	w := bufio.NewWriter(file)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}

func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // its path may be the temporary file's
	}
	return fmt.Errorf("cannot write %s: %w; name a file in a directory that exists and has room", path, err)
}
