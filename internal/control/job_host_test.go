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
				go m.out.deliver(w)
				defer m.out.finish()
				defer func() { _ = r.Close() }()
			}
			start, want := time.Now(), maxYield
			j.blame(message{Kind: kindAborted, Rank: 1})
			if !otherIsStuck {
				want = maxYield / 2
				time.AfterFunc(want, func() { _, _ = readMessage(streams[1], maxFrame) })
			}
			_, err := readMessage(streams[0], maxFrame)
			require.NoError(t, err)
			assert.Equal(t, want, time.Since(start))
		})
	}
}
