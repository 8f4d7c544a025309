package control

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func notified(rank int, payload string) Event {
	return Event{Kind: Notified, Rank: rank, Payload: []byte(payload)}
}

func TestSendsReachOneRankInOrder(t *testing.T) {
	const sends = 5000
	j := newJob(t)
	s := j.form(3)
	for i := range sends {
		require.NoError(t, s[0].Send(1, []byte(strconv.Itoa(i))))
	}
	require.NoError(t, s[0].Close())
	for i := range sends {
		j.expect(s[1], notified(0, strconv.Itoa(i)))
	}
	j.expect(s[1], Event{Kind: Left, Rank: 0})
	j.expect(s[2], Event{Kind: Left, Rank: 0})

	require.NoError(t, s[1].Send(0, []byte("no final payload, so no answer")))
	require.NoError(t, s[1].Send(1, []byte("next")))
	j.expect(s[1], notified(1, "next"))
}

func TestAFinalPayloadAnswersLateAndUnhandledSends(t *testing.T) {
	j := newJob(t)
	s := j.form(4)
	require.NoError(t, s[1].Send(0, []byte("dealt with")))
	j.expect(s[0], notified(1, "dealt with"))
	require.NoError(t, s[2].Send(0, []byte("only just read")))
	j.expect(s[0], notified(2, "only just read"))
	require.NoError(t, s[3].Send(0, []byte("unread")))
	require.NoError(t, s[3].Send(3, []byte("passed on")))
	j.expect(s[3], notified(3, "passed on"))

	s[0].StartLeaving([]byte("bye"))
	require.NoError(t, s[0].Close())
	left := Event{Kind: Left, Rank: 0}
	j.expect(s[1], left)
	j.expect(s[2], notified(0, "bye"), left)
	j.expect(s[3], notified(0, "bye"), left)
	require.NoError(t, s[1].Send(0, nil))
	j.expect(s[1], notified(0, "bye"))

	s[2].StartLeaving(make([]byte, 2*MaxPayload))
	require.NoError(t, s[2].Close())
	j.expect(s[1], Event{Kind: Left, Rank: 2})
	require.NoError(t, s[1].Send(2, nil))
	j.expect(s[1], Event{Kind: Notified, Rank: 2, Payload: make([]byte, MaxPayload)})
}
