package recovery

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readAll(data []byte, size int) (statuses []status, err error) {
	err = readStatuses(bytes.NewReader(data), size, func(time.Duration) {}, func(st status) { statuses = append(statuses, st) })
	return statuses, err
}

func largestStatus(size int) status {
	all := ranksExcept(size, nil)
	return status{Gone: all, Exited: all, Follows: size - 1, Ticket: math.MaxUint64, Awaited: all, Invitation: &invitation{
		Ticket: math.MaxUint64, Plan: plan{PortAbove: math.MinInt16, Nonce: strings.Repeat("N", 64), Gone: all, Unreached: all},
	}}
}

func TestLargestStatusFits(t *testing.T) {
	for _, size := range []int{1, 1 << 16} {
		got, err := readAll(append([]byte("0\n120\n"), largestStatus(size).encode()...), size)
		require.ErrorIs(t, err, io.EOF)
		assert.Equal(t, []status{largestStatus(size)}, got)
	}
}

func TestBadStatusesAreRefused(t *testing.T) {
	for _, line := range []string{
		`x`, `{"Gone":[4]}`, `{"Gone":[-1]}`, `{"Gone":[1,1]}`, `{"Awaited":[2,1]}`, `{"Follows":4}`, `{"Follows":-2}`,
		`{"Invitation":{"Plan":{"Gone":[9]}}}`, `{"Exited":[4]}`, `{"Invitation":{"Plan":{"Unreached":[4]}}}`,
	} {
		_, err := readAll([]byte(line+"\n"), 4)
		require.ErrorIs(t, err, errMalformed, line)
	}
	_, err := readAll(bytes.Repeat([]byte(" "), 1<<20), 4)
	require.ErrorIs(t, err, bufio.ErrTooLong)
}

func FuzzReadStatuses(f *testing.F) {
	f.Add(largestStatus(4).encode(), uint8(4))
	f.Add([]byte("0\n{}\n7\n{\"Gone\":[0,2]}\n"), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		statuses, err := readAll(data, int(size))
		require.Error(t, err)
		for _, st := range statuses {
			assert.Len(t, ranksExcept(int(size), st.Gone), int(size)-len(st.Gone))
			if inv := st.Invitation; inv != nil {
				assert.Len(t, ranksExcept(int(size), inv.Plan.Gone), int(size)-len(inv.Plan.Gone))
			}
		}
	})
}
