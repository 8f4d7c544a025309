package secure

import (
	"fmt"
	"syscall"

	"github.com/tutti/tutti/internal/base/sys"
)

// OutOfDescriptors reports whether err says that this process may open no more files.
func OutOfDescriptors(err error) bool { return sys.Errno(err) == syscall.EMFILE }

// A Shortage is the error of a process that has run out of file descriptors.
type Shortage struct{ Need, Limit uint64 }

// ShortBy returns the Shortage of this process, which is at its limit and wants more descriptors.
func ShortBy(more int) Shortage {
	limit := descriptorLimit()
	return Shortage{Need: limit + uint64(more), Limit: limit}
}

func (s Shortage) Error() string {
	return fmt.Sprintf("out of file descriptors: it may need %d, and its limit (RLIMIT_NOFILE) is %d; raise that, as with ulimit -n %[1]d",
		s.Need, s.Limit)
}
