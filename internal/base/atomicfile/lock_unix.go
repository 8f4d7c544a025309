//go:build unix

package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// lockWithin keeps some other program's lock from hanging this one.
const lockWithin = 10 * time.Second

// Lock serialises processes that read a file and then replace it, if its file system has locks.
// It locks the directory, since a lock on the file would be lost when the file is replaced.
func Lock(path string) (unlock func()) {
	target, _, _ := resolve(path) // Write reports what is wrong
	dir, err := os.Open(filepath.Dir(target))
	if err != nil {
		return func() {}
	}
	for end := time.Now().Add(lockWithin); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
	}
	return func() { _ = dir.Close() }
}
