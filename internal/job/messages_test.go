package job

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
)

func TestTheLongestMessagesFitTheLimitAndKeepEveryByte(t *testing.T) {
	text := strings.Repeat("\x00\xff", engine.MaxText/2)
	event := engine.ControlEvent{Kind: engine.Closed, Rank: 65535, Comm: math.MaxUint64, Seq: math.MaxUint64, Class: call.Mismatch, First: 49152, Text: text}
	long := event
	long.Text += "cut off"
	assert.LessOrEqual(t, len(encodeEvent(long)), control.MaxPayload)
	got, ok := decodeEvent(encodeEvent(long), control.MaxRanks)
	assert.True(t, ok)
	assert.Equal(t, event, got)

	payload := encodeFailure(call.Notice{Culprit: 3, Class: call.GaveUp, Text: long.Text})
	assert.LessOrEqual(t, len(payload), control.MaxPayload)
	f, ok := decodeFailure(payload, 3)
	assert.True(t, ok)
	assert.Equal(t, call.Notice{Culprit: 3, Class: call.GaveUp, Text: text}, f)
}

func TestAMalformedEventIsDropped(t *testing.T) {
	for _, payload := range []string{"", "{", `{"Rank":2}`, `{"Rank":-1}`, `{"First":-1}`, `{"Text":"!"}`} {
		_, ok := decodeEvent([]byte(payload), 2)
		assert.False(t, ok, payload)
	}
}
