package profile

import (
	"bytes"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/control"
)

func TestAnUpdateArrivesWhole(t *testing.T) {
	c := Collect(2, Output{Profile: filepath.Join(t.TempDir(), "job.json")})
	sent := &update{
		Rank: Rank{
			Rank: 1, Command: []string{"a", "<b>"}, Start: time.Unix(1e9, 1).UTC(), State: Failed, Failure: "why",
			Records: []Record{{Key: Key{Call: "send", Peer: NoPeer}, Bytes: 1<<62 + 1}},
		},
		Spans:   []span{{"send", "ring", 1, true, true, NoPeer, 2, 3, 4}, {Name: "scan"}, {"send", "ring", 1, true, true, NoPeer, 5, 6, 7}},
		Dropped: 5,
	}
	conn := c.Connect()
	require.NoError(t, writeUpdate(conn, *sent))
	require.NoError(t, control.ReadFrame(conn, new(ack), maxFrame))

	require.NoError(t, writeUpdate(conn, update{Rank: Rank{Rank: 2}}))
	require.Error(t, control.ReadFrame(conn, new(ack), maxFrame), "the job has no such rank")
	require.NoError(t, c.Close())
	assert.Equal(t, []*update{nil, sent}, c.ranks)
}

func TestASpanOfNoKnownShapeIsRefused(t *testing.T) {
	for _, shape := range []int64{-1, 1} {
		frame := control.EncodeFrame(updateMessage{update{Spans: []span{{}}}, [][4]int64{{shape}}})
		_, err := readUpdate(bytes.NewReader(frame), 1)
		require.ErrorIs(t, err, errBadUpdate)
	}
}
