package control

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// halfHeard returns a session whose service falls silent in the middle of a frame.
func halfHeard(t *testing.T) *Session {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	s, err := newSession(connection{Conn: near}, ID{})
	require.NoError(t, err)
	t.Cleanup(s.HangUp)
	_, err = far.Write([]byte{0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 100, 1}) // the header of 100 bytes for its stream, and one of them
	require.NoError(t, err)
	return s
}

func TestHalfAFrameDoesNotOutlastTheSilenceLimitOrAContext(t *testing.T) {
	t.Parallel()
	_, err := halfHeard(t).Join(t.Context(), 0, 2, nil, 50*time.Millisecond)
	require.ErrorContains(t, err, "has been silent")

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err = halfHeard(t).Join(ctx, 0, 2, nil, 0)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
