// Package units reads and writes numbers of bytes, and other amounts that have prefixes. For bytes, K, M and G are powers of 1024.
package units

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

var prefixes = [...]string{"", "K", "M", "G"}

// Compact returns a number of bytes exactly, as flags and files have it: 1000, 64K or 16M.
func Compact(bytes int64) string {
	i := 0
	for ; i+1 < len(prefixes) && bytes != 0 && bytes%1024 == 0; i++ {
		bytes /= 1024
	}
	return strconv.FormatInt(bytes, 10) + prefixes[i]
}

// Bytes returns a number of bytes rounded for people to read: 1000 B, 1.5 KiB or 16 MiB.
func Bytes(bytes float64) string {
	return Scaled(bytes, 1024, "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
}

// Scaled returns x in the largest unit that suits it, with three digits, or more in front of the point.
// Each unit is step times the one before.
func Scaled(x, step float64, units ...string) string {
	for x >= step-0.5 && len(units) > 1 {
		x, units = x/step, units[1:]
	}
	if 999.5 <= x && x < 1e9 {
		return fmt.Sprintf("%.0f %s", x, units[0])
	}
	return fmt.Sprintf("%.3g %s", x, units[0])
}

// Parse is the reverse of [Compact]. It takes a whole number from 0, and a unit such as B, K, KB or KiB in either case.
func Parse(text string) (bytes int64, ok bool) {
	number, unit := cutUnit(text)
	n, err := strconv.ParseInt(number, 10, 64)
	return n * unit, err == nil && n >= 0 && n <= math.MaxInt64/unit
}

func cutUnit(text string) (number string, unit int64) {
	number = strings.TrimSuffix(strings.ToUpper(text), "B")
	for i := 1; i < len(prefixes); i++ {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(number, "I"), prefixes[i]); ok {
			return rest, 1 << (10 * i)
		}
	}
	return number, 1
}

// A Flag is a number of bytes on a command line. Unlike [Parse], it takes fractions such as 1.5K.
type Flag int64

// Type names the flag's value in help.
func (f *Flag) Type() string { return "size" }

// String implements [flag.Value].
func (f *Flag) String() string { return Compact(int64(*f)) }

// Set implements [flag.Value].
func (f *Flag) Set(text string) error {
	number, unit := cutUnit(text)
	n, err := strconv.ParseFloat(number, 64)
	n *= float64(unit)
	if err != nil || !(n >= 0 && n < math.MaxInt64) {
		return errors.New("give a number of bytes, such as 8, 4K, 64M or 1G")
	}
	*f = Flag(n)
	return nil
}
