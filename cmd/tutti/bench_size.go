package main

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// A byteSize is a flag such as 8, 1.5K or 64M.
type byteSize int64

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	n, suffix := int64(*b), ""
	for _, unit := range []string{"K", "M", "G"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, suffix = n/1024, unit
	}
	return strconv.FormatInt(n, 10) + suffix
}

func (b *byteSize) Set(text string) error {
	number, unit := strings.TrimSuffix(strings.ToUpper(text), "B"), 1.0
	for i, letter := range []string{"K", "M", "G"} {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(number, "I"), letter); ok {
			number, unit = rest, math.Ldexp(1, 10*(i+1))
			break
		}
	}
	n, err := strconv.ParseFloat(number, 64)
	n *= unit
	if err != nil || !(n >= 0 && n < math.MaxInt64) {
		return errors.New("give a number of bytes, such as 8, 4K, 64M or 1G")
	}
	*b = byteSize(n)
	return nil
}
