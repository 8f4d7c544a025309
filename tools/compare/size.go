package main

import (
	"fmt"

	"github.com/tutti/tutti/internal/base/units"
)

// A size is the bytes of an operation's larger buffer.
type size int

const (
	elementSize size = 4
	kib         size = 1 << 10
	mib         size = 1 << 20
	// maxSize keeps counts well within C's int.
	maxSize = 1024 * mib
)

func parseSize(text string) (size, error) {
	bytes, ok := units.Parse(text)
	if !ok || bytes < 1 || bytes > int64(maxSize) || size(bytes)%elementSize != 0 {
		return 0, fmt.Errorf("%q is not a size such as 32, 4K or 16M: a multiple of %d bytes, up to %s", text, elementSize, maxSize)
	}
	return size(bytes), nil
}

func (s size) String() string {
	switch {
	case s >= mib && s%mib == 0:
		return fmt.Sprintf("%d MiB", s/mib)
	case s >= kib && s%kib == 0:
		return fmt.Sprintf("%d KiB", s/kib)
	}
	return fmt.Sprintf("%d B", s)
}
