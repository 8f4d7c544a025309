package bootstrap

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/control"
)

func TestTheHostHearsOfAFailureLast(t *testing.T) {
	for _, otherIsStuck := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			j := newJobState(control.ID{}, func(*job) {})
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
			start, want := time.Now(), control.YieldFor
			j.blame(control.Message{Kind: control.MessageKind(control.Aborted), Rank: 1})
			if !otherIsStuck {
				want = control.YieldFor / 2
				time.AfterFunc(want, func() { _, _ = control.ReadMessage(streams[1], control.MaxNote) })
			}
			_, err := control.ReadMessage(streams[0], control.MaxNote)
			require.NoError(t, err)
			assert.Equal(t, want, time.Since(start))
		})
	}
}
