package control

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheHostHearsOfAFailureLast(t *testing.T) {
	for _, otherIsStuck := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			j := newJobState(ID{}, func(*job) {})
			var streams [2]*io.PipeReader
			for rank := range streams {
				m := newMember(nil)
				m.hosts, j.members[rank] = rank == 0, m
				r, w := io.Pipe()
				streams[rank] = r
				go m.out.Deliver(w)
				defer m.out.Finish()
				defer func() { _ = r.Close() }()
			}
			start, want := time.Now(), YieldFor
			j.blame(Message{Kind: MessageKind(Aborted), Rank: 1})
			if !otherIsStuck {
				want = YieldFor / 2
				time.AfterFunc(want, func() { _, _ = ReadMessage(streams[1], MaxNote) })
			}
			_, err := ReadMessage(streams[0], MaxNote)
			require.NoError(t, err)
			assert.Equal(t, want, time.Since(start))
		})
	}
}
