package control

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

const (
	testSilence = 400 * time.Millisecond
	silentText  = "has been silent for 400ms"
)

// A valveConn holds up the traffic in a direction while that direction's lock is held.
type valveConn struct {
	net.Conn
	in, out sync.Mutex
}

func pass(valve *sync.Mutex) {
	valve.Lock()
	defer valve.Unlock()
}

func (c *valveConn) Read(p []byte) (int, error) {
	defer pass(&c.in)
	return c.Conn.Read(p)
}

func (c *valveConn) Write(p []byte) (int, error) {
	pass(&c.out)
	return c.Conn.Write(p)
}

// stop silences s until out is unlocked. Like a stopped process, it does not count the service's silence meanwhile.
func (c *valveConn) stop(s *Session) {
	c.out.Lock()
	go func() {
		for !s.mux.IsClosed() {
			s.heartbeats.Hear()
			time.Sleep(testSilence / 10)
		}
	}()
}

// dialRemote returns a session that seems to be in another process than the service.
func (j testJob) dialRemote() (*Session, *valveConn) {
	tcp, err := net.Dial("tcp", j.service.Addr().String())
	require.NoError(j, err)
	conn := &valveConn{Conn: tcp}
	s := j.dialOver(conn)
	s.process = heartbeat.Process{1}
	return s, conn
}

func (j testJob) expectEnd(s *Session, text string) {
	j.Helper()
	for range 2 {
		_, err := s.Next()
		require.ErrorContains(j, err, text)
	}
}

// crash ends the service's connections as the death of its process would.
func (j testJob) crash() {
	j.service.mu.Lock()
	defer j.service.mu.Unlock()
	for m := range j.service.members {
		_ = m.conn.Close() // that of a rank that has just left may be closed already
	}
}

// deafTo makes s deaf to the service for its limit, while the service has no limit for s.
func (j testJob) deafTo(s *Session, conn *valveConn) {
	conn.in.Lock()
	defer conn.in.Unlock()
	s.watchService(10 * time.Millisecond)
}

func TestASilentRankIsLostToAllAndLearnsOfIt(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.silence = testSilence
	silent, conn := j.dialRemote()
	s := j.form(3, j.dial(), silent)
	require.NoError(t, s[0].Abort(2, nil)) // an earlier failure does not hide it
	conn.stop(silent)
	aborted, lost := Event{Kind: Aborted, Rank: 2}, Event{Kind: Lost, Rank: 1, Payload: []byte(silentText)}
	j.expect(s[0], aborted, lost)
	conn.out.Unlock()
	j.expect(silent, aborted, lost)
	j.expectEnd(silent, "the service at") // and does not blame the host

	require.NoError(t, s[0].Publish([]byte("still here")))
	j.expect(s[2], aborted, lost, notified(0, "still here")) // it has not called Next in all that time
}

func TestASilentRankFailsTheForming(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	waiting := j.startJoin(t.Context(), j.dial(), 0, 3)
	j.silence = testSilence
	silent, conn := j.dialRemote()
	own := j.startJoin(t.Context(), silent, 1, 3)
	conn.stop(silent)
	err := <-waiting
	conn.out.Unlock()
	require.ErrorContains(t, err, "rank 1 was lost while the job was forming: it "+silentText)
	require.Error(t, <-own)
	j.expectCulprit(1)
}

func TestTheEndOfAServiceIsTheLossOfItsHost(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(j testJob, s []*Session)
		want []Event
	}{
		"crashed": {func(j testJob, _ []*Session) { j.crash() }, []Event{{Kind: Lost, Rank: 1}}},
		"closed":  {func(j testJob, _ []*Session) { require.NoError(j, j.service.Close()) }, nil},
		"crashed after one of its ranks left": {func(j testJob, s []*Session) {
			require.NoError(j, s[1].Close())
			j.expect(s[0], Event{Kind: Left, Rank: 1})
			j.crash()
		}, []Event{{Kind: Lost, Rank: 2}}},
		"crashed after both left": {func(j testJob, s []*Session) {
			for _, rank := range []int{1, 2} {
				require.NoError(j, s[rank].Close())
				j.expect(s[0], Event{Kind: Left, Rank: rank})
			}
			j.crash()
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			remote, _ := j.dialRemote()
			c.end(j, j.form(3, remote))
			j.expect(remote, c.want...)
			j.expectEnd(remote, "is gone")
		})
	}
}

func TestNoRankBlamesItsOwnProcess(t *testing.T) {
	j := newJob(t)
	s := j.form(2)
	j.crash()
	j.expectEnd(s[1], "is gone")
}

func TestASilentHostIsLostAndLearnsOfIt(t *testing.T) {
	j := newJob(t)
	remote, conn := j.dialRemote()
	s := j.form(2, remote)
	j.deafTo(remote, conn)
	lost := Event{Kind: Lost, Rank: 1, Payload: []byte("has been silent for 10ms")}
	j.expect(remote, lost)
	j.expectEnd(remote, "has been silent for 10ms")
	j.expect(s[1], lost)
}

func TestAServiceThatResumesLosesNobody(t *testing.T) {
	j := newJob(t)
	first, conn := j.dialRemote()
	second, _ := j.dialRemote()
	j.form(2, first, second)
	j.deafTo(first, conn)
	j.expectEnd(first, "has been silent")
	require.ErrorContains(t, first.Send(1, nil), "has been silent")
	require.NoError(t, first.Close())
	j.expect(second, Event{Kind: Notified, Rank: 0})
	j.expect(second, Event{Kind: Left, Rank: 0})
	_, blamed := j.service.Culprit(j.id)
	assert.False(t, blamed)
}
