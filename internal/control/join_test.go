package control

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/test/long"
)

func TestTablesSurviveAnEarlyClose(t *testing.T) {
	// The larger table overflows a stream's window.
	sizes := []int{1, 3, long.Pick(52, 80)}
	if testing.Short() { // under the race detector, one process may not read so many tables in the time that Close allows
		sizes = sizes[:2]
	}
	for _, size := range sizes {
		j := newJob(t)
		cards := make([][]byte, size)
		for rank := range cards {
			cards[rank] = make([]byte, MaxCard-rank)
			rand.Read(cards[rank])
		}
		var ranks errgroup.Group
		for rank := range size {
			s := j.dial()
			ranks.Go(func() error {
				got, err := s.Join(t.Context(), rank, size, cards[rank], 0)
				if err != nil {
					return err
				}
				defer assert.Equal(t, cards, got)
				return j.service.Close()
			})
		}
		require.NoError(t, ranks.Wait())
	}
}

func TestJobsOfOneServiceAreApart(t *testing.T) {
	a := newJob(t)
	b := a.another()
	waiting := a.startJoin(t.Context(), a.dial(), 0, 2)
	sessions := b.form(3)
	require.NoError(t, a.join(1, 2))
	require.NoError(t, <-waiting)

	assert.Equal(t, sessions[0].Key(), sessions[1].Key())
	assert.NotEqual(t, sessions[0].Key(), a.dial().Key())
	assert.NotEqual(t, sessions[0].Key(), b.id.sessionKey().Secret)
	local, _, open := sessions[0].Route()
	assert.Equal(t, "127.0.0.1", local.String())
	assert.False(t, open)
}

func TestIPv6(t *testing.T) {
	service, err := Listen("[::1]:0", ServiceConfig{})
	if err != nil {
		t.Skip("no IPv6 loopback:", err)
	}
	t.Cleanup(func() { require.NoError(t, service.Close()) })
	local, remote, _ := testJob{T: t, service: service}.another().form(2)[0].Route()
	assert.Equal(t, "::1", local.String())
	assert.Equal(t, service.Addr(), remote)
}

func TestListenErrors(t *testing.T) {
	busy := newJob(t).service.Addr().String()
	for addr, want := range map[string]string{
		busy: busy, "[fe80::1%lo]:0": "should dial", "127.0.0.1": "host:port",
	} {
		_, err := Listen(addr, ServiceConfig{})
		require.ErrorContains(t, err, want)
	}
	_, err := (&Service{addr: netip.MustParseAddrPort("[::]:1")}).NewID()
	require.ErrorContains(t, err, "should dial")
}

func TestBadArgumentsLeaveTheSessionUsable(t *testing.T) {
	s := newJob(t).dial()
	for want, args := range map[string]struct{ rank, size, card int }{
		"rank 4 is out of range":     {4, 4, 0},
		"rank -1 is out of range":    {-1, 4, 0},
		"size 0 is out of range":     {0, 0, 0},
		"size 65537 is out of range": {0, MaxRanks + 1, 0},
		"card of 4097 bytes":         {0, 1, MaxCard + 1},
	} {
		_, err := s.Join(t.Context(), args.rank, args.size, make([]byte, args.card), 0)
		require.ErrorContains(t, err, want)
	}
	_, err := s.Join(t.Context(), 0, 1, nil, -1)
	require.ErrorContains(t, err, "silence limit is -1ns")
	_, err = s.Next()
	require.ErrorContains(t, err, "call Join first")
	require.ErrorContains(t, s.Publish(nil), "call Join first")

	_, err = s.Join(t.Context(), 0, 1, nil, 0)
	require.NoError(t, err)
	_, err = s.Join(t.Context(), 0, 1, nil, 0)
	require.ErrorContains(t, err, "called Join before")
	require.ErrorContains(t, s.Send(1, nil), "rank 1 is out of range")
	require.ErrorContains(t, s.Send(0, make([]byte, MaxPayload+1)), "payload of 4097 bytes")
	require.ErrorContains(t, s.Abort(1, nil), "rank 1 is out of range")
	require.ErrorContains(t, s.Publish(make([]byte, MaxPayload+1)), "payload of 4097 bytes")
}

func TestFormingFailsForPresentAndFutureJoiners(t *testing.T) {
	for want, cause := range map[string]func(j testJob){
		"rank 0 is used twice":                        func(j testJob) { require.Error(j, j.join(0, 3)) },
		"rank 0 gave size 3 and rank 1 gave size 2":   func(j testJob) { require.Error(j, j.join(1, 2)) },
		"rank 1 exited without joining":               func(j testJob) { j.service.Exited(j.id, 1) },
		"rank 2 had not arrived when rank 1 was lost": loseRank1,
	} {
		j := newJob(t)
		waiting := j.startJoin(t.Context(), j.dial(), 0, 3)
		cause(j)
		require.ErrorContains(t, <-waiting, want)
		require.ErrorContains(t, j.join(2, 3), want)
	}
}

func loseRank1(j testJob) {
	s := j.dial()
	result := j.startJoin(j.Context(), s, 1, 3)
	s.HangUp()
	require.Error(j, <-result)
	j.service.Exited(j.id, 1)
	j.expectCulprit(1)
}

func TestCancelledJoinNamesAbsentRanks(t *testing.T) {
	j := newJob(t)
	ctx, cancel := context.WithCancel(t.Context())
	patient := j.startJoin(t.Context(), j.dial(), 0, 1000)
	impatient := j.startJoin(ctx, j.dial(), 2, 1000)
	cancel()
	err := <-impatient
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorContains(t, err, "ranks 1, 3-999 had not arrived")
	require.ErrorContains(t, <-patient, "ranks 1, 3-999 had not arrived when rank 2 gave up")
}

func TestListOfAbsentRanksIsBounded(t *testing.T) {
	j := job{size: 1000, members: map[int]*member{}}
	for rank := 0; rank < j.size; rank += 2 {
		j.members[rank] = &member{}
	}
	assert.Regexp(t, `^ranks 1, 3, .*, 63 and 468 more$`, j.absentRanks())
}

func TestCloseUnblocksJoin(t *testing.T) {
	j := newJob(t)
	s := j.dial()
	waiting := j.startJoin(t.Context(), s, 0, 2)
	require.NoError(t, s.Close())
	require.Error(t, <-waiting)

	j = j.another()
	waiting = j.startJoin(t.Context(), j.dial(), 0, 2)
	require.NoError(t, j.service.Close())
	require.ErrorContains(t, <-waiting, "service was closed")
	_, err := j.service.NewID()
	require.ErrorContains(t, err, "closed")
}

func TestLatecomerDoesNotHarmAFormedJob(t *testing.T) {
	j := newJob(t)
	sessions := j.form(2)
	require.ErrorContains(t, j.join(1, 2), "used twice")
	require.NoError(t, sessions[1].Close())
	j.expect(sessions[0], Event{Kind: Left, Rank: 1})
}

func TestEndedJobsAreForgotten(t *testing.T) {
	j := newJob(t)
	require.NoError(t, j.form(1)[0].Close())
	j.service.Exited(j.id, 0)
	require.ErrorContains(t, j.join(0, 1), "job has ended")
	for range endedJobsKept {
		j.service.Exited(j.another().id, 0)
	}
	_, err := Dial(t.Context(), j.id)
	require.ErrorContains(t, err, "unknown or ended job")
}

func TestWrongSecretIsRefused(t *testing.T) {
	id := newJob(t).id
	data, err := id.MarshalBinary()
	require.NoError(t, err)
	secretIn(data)[0]++
	body := data[:len(data)-crc32.Size]
	require.NoError(t, id.UnmarshalBinary(binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body))))
	_, err = Dial(t.Context(), id)
	require.ErrorContains(t, err, "wrong secret")
}

func TestDialHonoursItsContext(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, silent.Close()) }()
	ctx, cancel := context.WithCancel(t.Context())
	accepted := make(chan net.Conn)
	go func() {
		conn, _ := silent.Accept()
		cancel()
		accepted <- conn
	}()
	_, err = Dial(ctx, RandomID(addrPortOf(silent.Addr()), secure.BetweenHosts))
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, (<-accepted).Close())
}

func TestStrangersAffectNothing(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	j := newJobWith(t, ServiceConfig{Log: zap.New(core)})
	service := j.service
	for _, words := range []string{"", "GET / HTTP/1.1\r\n\r\n", "tutti"} {
		for _, stays := range []bool{true, false} {
			conn, err := net.Dial("tcp", service.Addr().String())
			require.NoError(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			fmt.Fprint(conn, words)
			if !stays {
				require.NoError(t, conn.Close())
			}
		}
	}
	j.form(2)
	require.NoError(t, service.Close())
	assert.NotEmpty(t, logs.FilterMessage("connection dropped").All())
	assert.NotContains(t, fmt.Sprint(logs.All()), j.id.Text())
}
