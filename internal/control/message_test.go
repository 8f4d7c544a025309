package control

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

func readBack(m message) (message, error) { return readMessage(bytes.NewReader(m.frame()), maxFrame) }

func TestTheLargestMessagesFit(t *testing.T) {
	ones := bytes.Repeat([]byte{0xff}, max(MaxCard, MaxPayload))
	for _, sent := range []message{
		{Kind: kindLeft, Rank: MaxRanks - 1, Body: ones[:MaxPayload], Handled: math.MaxUint64},
		{Kind: kindJoin, Entry: &entry{MaxRanks - 1, MaxRanks, math.MaxInt64, heartbeat.Process(ones), ones[:MaxCard]}},
		{Kind: kindDelay, Delay: heartbeat.MaxLag},
		Refuse(Conflict, NoRank, string(ones)+"too much").message(),
	} {
		got, err := readBack(sent)
		require.NoError(t, err)
		assert.Equal(t, sent, got)
	}
}

func TestMessagesOutOfRangeAreRefused(t *testing.T) {
	for _, sent := range []message{
		{Kind: kindAborted, Rank: NoRank}, {Kind: kindHost, Rank: NoRank - 1}, {Rank: MaxRanks},
		{Body: make([]byte, MaxPayload+1)}, {Body: make([]byte, maxFrame)}, {Delay: -1}, {Delay: heartbeat.MaxLag + 1},
	} {
		_, err := readBack(sent)
		require.ErrorContains(t, err, "beyond the limits")
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(message{Kind: kindJoin, Entry: &entry{Rank: 1, Size: 2, Card: []byte("card")}}.frame())
	f.Add(bytes.Repeat([]byte{0xff}, frameHeaderSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := readMessage(bytes.NewReader(data), maxFrame); err == nil {
			require.LessOrEqual(t, len(m.Body), MaxPayload)
			again, err := readMessage(bytes.NewReader(m.frame()), math.MaxInt32)
			require.NoError(t, err)
			require.Equal(t, m.frame(), again.frame())
		}
	})
}
