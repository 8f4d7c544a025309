package main

import (
	"fmt"
	"strconv"
	"strings"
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
	digits, unit := text, size(1)
	if before, ok := strings.CutSuffix(text, "K"); ok {
		digits, unit = before, kib
	} else if before, ok := strings.CutSuffix(text, "M"); ok {
		digits, unit = before, mib
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || size(n) > maxSize/unit || size(n)*unit%elementSize != 0 {
		return 0, fmt.Errorf("%q is not a size such as 32, 4K or 16M: a multiple of %d bytes, up to %s", text, elementSize, maxSize)
	}
	return size(n) * unit, nil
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
