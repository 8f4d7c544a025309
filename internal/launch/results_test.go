package launch

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/control"
)

func TestOnlyWholeResultsArrive(t *testing.T) {
	const ranks = 2
	service, err := control.Listen("", control.ServiceConfig{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, service.Close()) }()
	id, err := service.NewID()
	require.NoError(t, err)
	require.ErrorContains(t, sendResult(t.Context(), id, 0, ranks, "nobody collects this"), "cannot relay")

	var got []string
	stop, err := jobSpec{Ranks: ranks, Results: true}.collectResults(t.Context(), id, func(r json.RawMessage) { got = append(got, string(r)) })
	require.NoError(t, err)
	require.NoError(t, sendResult(t.Context(), id, 0, ranks, 1))

	relay, err := control.OpenRelay(t.Context(), id, 1)
	require.NoError(t, err)
	conn, err := relay.Dial(t.Context(), resultsAddress(ranks))
	require.NoError(t, err)
	frame := control.EncodeFrame(22)
	_, err = conn.Write(frame[:len(frame)-1])
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	require.NoError(t, relay.Close())

	require.NoError(t, sendResult(t.Context(), id, 0, ranks, 3))
	stop()
	assert.Equal(t, []string{"1", "3"}, got)
}
