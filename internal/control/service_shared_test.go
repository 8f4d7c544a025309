package control

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/net/secure"
)

func sharedID(t *testing.T, addr string) ID {
	id, err := SharedID(addr, "secret", secure.BetweenHosts)
	require.NoError(t, err)
	return id
}

func newSharedJob(t *testing.T) testJob {
	j := newJob(t)
	j.id = sharedID(t, j.service.Addr().String())
	require.NoError(t, j.service.Serve(j.id))
	return j
}

func requireRefusal(t *testing.T, err error, reason Reason, text string) {
	t.Helper()
	var refusal *Refusal
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, reason, refusal.Reason, "%v", err)
	require.ErrorContains(t, err, text)
}

func TestRanksMaySpellTheAddressDifferently(t *testing.T) {
	j := newSharedJob(t)
	require.ErrorContains(t, j.service.Serve(j.id), "has had a job")
	require.ErrorIs(t, j.service.Serve(ID{}), ErrMalformedID)
	byName := j
	byName.id = sharedID(t, fmt.Sprint("localhost:", j.service.Addr().Port()))
	s := j.form(2, byName.dial())
	assert.Equal(t, s[0].Key(), s[1].Key())
}

func TestRanksOfTheNextJobAreToldToTryAgain(t *testing.T) {
	j := newSharedJob(t)
	j.form(2)
	requireRefusal(t, j.join(1, 2), Unavailable, "has had its rank 1")
	early := j.dial()
	require.NoError(t, j.service.Close())
	_, err := early.Join(t.Context(), 1, 2, nil, 0)
	requireRefusal(t, err, Unavailable, "is gone")

	j = newSharedJob(t)
	waiting := j.startJoin(t.Context(), j.dial(), 0, 3)
	requireRefusal(t, j.join(1, 2), Conflict, "sizes disagree")
	requireRefusal(t, <-waiting, Conflict, "sizes disagree")
	requireRefusal(t, j.join(2, 3), Conflict, "sizes disagree")
	for rank := range 3 {
		requireRefusal(t, j.join(rank, 3), Unavailable, "has had its rank")
	}
}

func TestTheLossOfTheHostFailsTheForming(t *testing.T) {
	j := newSharedJob(t)
	remote, _ := j.dialRemote()
	host := j.startJoin(t.Context(), j.dial(), 0, 3)
	waiting := j.startJoin(t.Context(), remote, 1, 3)
	j.service.mu.Lock()
	<-j.service.jobs[j.id.job].members[1].out.written()
	j.service.mu.Unlock()
	j.crash()
	requireRefusal(t, <-waiting, RankLost, "rank 0 was lost")
	require.Error(t, <-host)
}

func TestOtherProgramsAtTheAddressAreNamed(t *testing.T) {
	id := sharedID(t, "127.0.0.1:1")
	dialAt := func(addr net.Addr) error {
		_, err := Dial(t.Context(), testJob{T: t, id: id}.via(addr).id)
		return err
	}
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	requireRefusal(t, dialAt(web.Listener.Addr()), NoSuchJob, "something other than tutti")
	requireRefusal(t, dialAt(newJob(t).service.listener.Addr()), Unavailable, "serves some other job")
	requireRefusal(t, dialAt(serveEach(t, func(net.Conn) {})), Unavailable, "hung up")

	newer := serveEach(t, func(conn net.Conn) {
		fmt.Fprint(conn, "tutti\x09", strings.Repeat("\x00", 33))
		_, _ = io.Copy(io.Discard, conn)
	})
	require.ErrorContains(t, dialAt(newer), "protocol version 9")
}
