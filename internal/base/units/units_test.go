package units

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFlag(t *testing.T) {
	for text, want := range map[string]Flag{"0": 0, "8": 8, "4k": 4096, "1.5K": 1536, "64M": 64 << 20, "2GiB": 2 << 30, "1MB": 1 << 20} {
		var got, again Flag
		require.NoError(t, got.Set(text))
		require.NoError(t, again.Set(got.String()))
		assert.Equal(t, []Flag{want, want}, []Flag{got, again}, text)
	}
	for _, text := range []string{"", "K", "-1", "1T", "NaN", "1e30", "8I"} {
		assert.Error(t, new(Flag).Set(text), text)
	}
}

func TestParseTakesWholeNumbersExactly(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "1000B": 1000, "64kib": 64 << 10, "2048G": 2 << 40, Compact(math.MaxInt64): math.MaxInt64} {
		got, ok := Parse(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "K", "-1", "1.5K", "1e3", "1T", "8I", "8IB", "1KK", "9000000000G"} {
		_, ok := Parse(text)
		assert.False(t, ok, text)
	}
}

func TestBytes(t *testing.T) {
	for bytes, want := range map[float64]string{0: "0 B", 1000: "1000 B", 1536: "1.5 KiB", 1<<20 - 1: "1 MiB", 128 << 20: "128 MiB"} {
		assert.Equal(t, want, Bytes(bytes))
	}
}
