package control

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func noted(rank int, note string) Event {
	return Event{Kind: Noted, Rank: rank, Note: []byte(note)}
}

func TestTellsReachOneRankInOrder(t *testing.T) {
	const tells = 5000
	j := newJob(t)
	s := j.form(3)
	for i := range tells {
		require.NoError(t, s[0].Tell(1, []byte(strconv.Itoa(i))))
	}
	require.NoError(t, s[0].Close())
	for i := range tells {
		j.expect(s[1], noted(0, strconv.Itoa(i)))
	}
	j.expect(s[1], Event{Kind: Left, Rank: 0})
	j.expect(s[2], Event{Kind: Left, Rank: 0})

	require.NoError(t, s[1].Tell(0, []byte("no last words, so no answer")))
	require.NoError(t, s[1].Tell(1, []byte("next")))
	j.expect(s[1], noted(1, "next"))
}

func TestLastWordsAnswerLateAndCrossingTells(t *testing.T) {
	j := newJob(t)
	s := j.form(4)
	require.NoError(t, s[1].Tell(0, []byte("dealt with")))
	j.expect(s[0], noted(1, "dealt with"))
	require.NoError(t, s[2].Tell(0, []byte("only just read")))
	j.expect(s[0], noted(2, "only just read"))
	require.NoError(t, s[3].Tell(0, []byte("unread")))
	require.NoError(t, s[3].Tell(3, []byte("passed on")))
	j.expect(s[3], noted(3, "passed on"))

	s[0].Leave([]byte("bye"))
	left := Event{Kind: Left, Rank: 0}
	j.expect(s[1], left)
	j.expect(s[2], noted(0, "bye"), left)
	j.expect(s[3], noted(0, "bye"), left)
	require.NoError(t, s[1].Tell(0, nil))
	j.expect(s[1], noted(0, "bye"))

	s[2].Leave(make([]byte, 2*MaxNote))
	j.expect(s[1], Event{Kind: Left, Rank: 2})
	require.NoError(t, s[1].Tell(2, nil))
	j.expect(s[1], Event{Kind: Noted, Rank: 2, Note: make([]byte, MaxNote)})
}
