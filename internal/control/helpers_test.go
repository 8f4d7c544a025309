package control

import (
	"context"
	"flag"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the parallel tests mostly wait
	goleak.VerifyTestMain(m)
}

// A testJob is a service and one of its jobs.
type testJob struct {
	*testing.T
	service *Service
	id      ID
	silence time.Duration // of the ranks that join next
}

func newJob(t *testing.T) testJob { return newJobWith(t, ServiceConfig{}) }

func newJobWith(t *testing.T, config ServiceConfig) testJob {
	service, err := Listen("", config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, service.Close()) })
	return testJob{T: t, service: service}.another()
}

func (j testJob) another() testJob {
	id, err := j.service.NewID()
	require.NoError(j, err)
	return testJob{T: j.T, service: j.service, id: id}
}

func (j testJob) dial() *Session {
	s, err := Dial(j.Context(), j.id)
	require.NoError(j, err)
	j.Cleanup(func() { require.NoError(j, s.Close()) })
	return s
}

func (j testJob) join(rank, size int) error {
	_, err := j.dial().Join(j.Context(), rank, size, nil, 0)
	return err
}

// startJoin returns once the service has taken the rank in. The channel gets the result of Join.
func (j testJob) startJoin(ctx context.Context, s *Session, rank, size int) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := s.Join(ctx, rank, size, nil, j.silence)
		result <- err
	}()
	for !j.has(rank) && len(result) == 0 {
		runtime.Gosched()
	}
	return result
}

func (j testJob) has(rank int) bool {
	j.service.mu.Lock()
	defer j.service.mu.Unlock()
	return j.service.jobs[j.id.job].members[rank] != nil
}

// form joins all ranks, using the given sessions for the first of them.
func (j testJob) form(size int, sessions ...*Session) []*Session {
	for len(sessions) < size {
		sessions = append(sessions, j.dial())
	}
	var results []<-chan error
	for rank, s := range sessions {
		results = append(results, j.startJoin(j.Context(), s, rank, size))
	}
	for _, result := range results {
		require.NoError(j, <-result)
	}
	return sessions
}

func (j testJob) expect(s *Session, events ...Event) {
	j.Helper()
	for _, want := range events {
		got, err := s.Next()
		require.NoError(j, err)
		require.Equal(j, want, got)
	}
}

func (j testJob) expectCulprit(want int) {
	j.Helper()
	got, ok := j.service.Culprit(j.id)
	require.True(j, ok)
	require.Equal(j, want, got)
}

// dialOver is Dial on a connection that the test has made.
func (j testJob) dialOver(conn net.Conn) *Session {
	greeted, err := greet(conn, j.id, message{Kind: kindSession})
	require.NoError(j, err)
	s, err := newSession(greeted, j.id)
	require.NoError(j, err)
	j.Cleanup(s.HangUp)
	return s
}

// via returns the job as ranks see it that dial addr.
func (j testJob) via(addr net.Addr) testJob {
	var err error
	j.id, err = j.id.Via(addr.String())
	require.NoError(j, err)
	return j
}

// secretIn returns the secret within an ID's binary form.
func secretIn(data []byte) []byte { return data[10:42] }
