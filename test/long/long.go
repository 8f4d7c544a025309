// Package long keeps long sweeps out of the default tests. "make soak" runs them, by setting TUTTI_TEST_LONG.
package long

import (
	"os"
	"testing"
)

var wanted = os.Getenv("TUTTI_TEST_LONG") != ""

// Pick returns full if the long sweeps are wanted, and otherwise quick.
func Pick[T any](quick, full T) T {
	if wanted {
		return full
	}
	return quick
}

// Only skips a test unless the long sweeps are wanted.
func Only(t testing.TB) {
	if !wanted {
		t.Skip("make soak runs this")
	}
}
