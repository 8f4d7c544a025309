package recovery

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

func readAll(data []byte, size int) (statuses []status, err error) {
	err = readStatuses(bytes.NewReader(data), size, func(time.Duration) {}, func(st status) { statuses = append(statuses, st) })
	return statuses, err
}

func largestStatus(size int) status {
	all := ranksExcept(size, nil)
	return status{Gone: all, Exited: all, Leader: size - 1, Attempt: math.MaxUint64, Awaited: all, Invitation: &invitation{
		Attempt: math.MaxUint64, View: view{PortAbove: math.MinInt16, Nonce: strings.Repeat("N", 64), Gone: all, Unreached: all},
	}}
}

func TestLargestStatusFits(t *testing.T) {
	for _, size := range []int{1, 1 << 16} {
		got, err := readAll(slices.Concat(heartbeatFrame(0), heartbeatFrame(heartbeat.MaxLag), largestStatus(size).frame()), size)
		require.ErrorIs(t, err, io.EOF)
		assert.Equal(t, []status{largestStatus(size)}, got)
	}
}

func TestBadStatusesAreRefused(t *testing.T) {
	for _, text := range []string{
		`{"Gone":[4]}`, `{"Gone":[-1]}`, `{"Gone":[1,1]}`, `{"Awaited":[2,1]}`, `{"Leader":4}`, `{"Leader":-2}`,
		`{"Invitation":{"View":{"Gone":[9]}}}`, `{"Exited":[4]}`, `{"Invitation":{"View":{"Unreached":[4]}}}`,
	} {
		_, err := readAll(control.EncodeFrame(json.RawMessage(`{"Status":`+text+`}`)), 4)
		require.ErrorIs(t, err, errMalformed, text)
	}
	_, err := readAll(bytes.Repeat([]byte(" "), 1<<20), 4)
	require.ErrorIs(t, err, control.ErrFrameTooLong)
	_, err = readAll([]byte("\x00\x00\x00\x01x"), 4)
	require.ErrorAs(t, err, new(*json.SyntaxError))
	_, err = readAll(status{}.frame()[:10], 4)
	require.NotErrorIs(t, err, io.EOF, "that would count as an exit")
}

func TestLargestHelloFits(t *testing.T) {
	assert.LessOrEqual(t, len(control.Encode(watcher{control.MaxRanks - 1, math.MaxInt64, false})), auth.MaxHello)
}

func FuzzReadStatuses(f *testing.F) {
	f.Add(largestStatus(4).frame(), uint8(4))
	f.Add(slices.Concat(heartbeatFrame(0), status{}.frame(), heartbeatFrame(time.Second), status{Gone: []int{0, 2}}.frame()), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		statuses, err := readAll(data, int(size))
		require.Error(t, err)
		for _, st := range statuses {
			assert.Len(t, ranksExcept(int(size), st.Gone), int(size)-len(st.Gone))
			if inv := st.Invitation; inv != nil {
				assert.Len(t, ranksExcept(int(size), inv.View.Gone), int(size)-len(inv.View.Gone))
			}
		}
	})
}
