package control

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/test/long"
)

// A faultyConn lets a test stop the traffic from the service, or end as a killed process does.
type faultyConn struct {
	*net.TCPConn
	stopped, closed chan struct{}
	closeOnce       sync.Once
}

func (c *faultyConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	return n, c.unlessStopped(err)
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if err := c.unlessStopped(nil); err != nil {
		return 0, err
	}
	return c.TCPConn.Write(p)
}

func (c *faultyConn) unlessStopped(err error) error {
	select {
	case <-c.stopped:
		<-c.closed
		return net.ErrClosed
	default:
		return err
	}
}

// Close resets the connection.
func (c *faultyConn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	_ = c.SetLinger(0)
	return c.TCPConn.Close()
}

func (j testJob) dialFaulty() (*Session, *faultyConn) {
	tcp, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(j.service.Addr()))
	require.NoError(j, err)
	conn := &faultyConn{TCPConn: tcp, stopped: make(chan struct{}), closed: make(chan struct{})}
	return j.dialOver(conn), conn
}

func TestEvents(t *testing.T) {
	j := newJob(t)
	s := j.form(4)
	notified := Event{Kind: Notified, Rank: 1, Payload: []byte("hello")}
	aborted := Event{Kind: Aborted, Rank: 3, Payload: []byte("why")}
	require.NoError(t, s[1].Publish(notified.Payload))
	require.NoError(t, s[1].Abort(3, aborted.Payload))
	j.expect(s[1], aborted)
	require.NoError(t, s[2].Abort(0, []byte("too late")))
	s[3].HangUp()
	j.service.Exited(j.id, 3)
	require.NoError(t, s[2].Close())
	j.expect(s[0], notified, aborted, Event{Kind: Left, Rank: 2})
	j.expect(s[1], Event{Kind: Left, Rank: 2})

	require.NoError(t, j.service.Close())
	j.expectCulprit(3)
	_, err := s[0].Next()
	require.ErrorContains(t, err, "is gone")
	require.ErrorContains(t, s[0].Publish(nil), "is gone")
	assert.Equal(t, "aborted", string(Aborted))
}

func TestAllRanksSeeOneOrder(t *testing.T) {
	const payloads = 50
	s := newJob(t).form(5)
	var publishers errgroup.Group
	for _, publisher := range s[2:] {
		for i := range payloads {
			publishers.Go(func() error { return publisher.Publish([]byte{byte(i)}) })
		}
	}
	for range 3 * payloads {
		event, err := s[0].Next()
		require.NoError(t, err)
		testJob{T: t}.expect(s[1], event)
	}
	require.NoError(t, publishers.Wait())
}

func TestTheLastPayloadSurvivesAReset(t *testing.T) {
	for range long.Pick(5, 50) {
		j := newJob(t)
		dying, conn := j.dialFaulty()
		s := j.form(3, dying)
		// The service is busy writing to rank 0 when the reset comes.
		var noise errgroup.Group
		for range 10 {
			noise.Go(func() error { return s[2].Publish(make([]byte, MaxPayload)) })
		}
		dying.out.post(message{Kind: kindPublish, Body: []byte("bye")}.frame())
		require.NoError(t, dying.flush())
		require.NoError(t, conn.Close())
		j.expect(s[2], Event{Kind: Notified, Rank: 0, Payload: []byte("bye")}, Event{Kind: Lost, Rank: 0})
		j.expectCulprit(0)
		require.NoError(t, noise.Wait())
	}
}

func TestStoppedRankBlocksNobody(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	stopped, conn := j.dialFaulty()
	s := j.form(3, stopped)
	close(conn.stopped)
	payload := make([]byte, MaxPayload)
	for range 200 {
		require.NoError(t, s[1].Publish(payload))
		j.expect(s[2], Event{Kind: Notified, Rank: 1, Payload: payload})
	}
	require.NoError(t, j.service.Close())
	_, blamed := j.service.Culprit(j.id)
	assert.False(t, blamed)
}

func TestBacklogIsBounded(t *testing.T) {
	j := newJob(t)
	s := j.form(2)
	j.service.mu.Lock()
	deaf := j.service.jobs[j.id.job].members[1]
	payload := message{Kind: kindPublish, Body: make([]byte, MaxPayload)}.frame()
	for range 3 * maxBacklog / MaxPayload {
		deaf.post(payload)
	}
	j.service.mu.Unlock()
	j.expect(s[0], Event{Kind: Lost, Rank: 1, Payload: []byte("has left 64 MiB of events unread")})
}

func TestStoppedServiceBlocksNoCall(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	s, conn := j.dialFaulty()
	j.form(1, s)
	close(conn.stopped)
	var calls errgroup.Group
	calls.Go(func() error {
		_, err := s.Next()
		return err
	})
	require.ErrorContains(t, s.Abort(0, nil), "not responding")
	calls.Go(s.Close)
	require.NoError(t, s.Close())
	require.ErrorIs(t, calls.Wait(), net.ErrClosed)
}

func TestStoppedServiceBlocksNoCancelledJoin(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	s, conn := j.dialFaulty()
	ctx, cancel := context.WithCancel(t.Context())
	waiting := j.startJoin(ctx, s, 0, 2)
	close(conn.stopped)
	cancel()
	require.ErrorIs(t, <-waiting, context.Canceled)
}
