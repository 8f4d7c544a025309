package control

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A rank that aborts and closes at once may hang up before its own abort has been echoed to it. The service's host
// must hear all the same, and before it takes the closed link for the cause. The clock here is synctest's.
func TestAnOutboxYieldsOnlyWhileTheOtherMayYetWrite(t *testing.T) {
	hangUp := func(peer *io.PipeReader) { _ = peer.Close() }
	for name, c := range map[string]struct {
		before, after func(peer *io.PipeReader)
		held          time.Duration
	}{
		"it writes":         {after: func(peer *io.PipeReader) { _, _ = peer.Read(make([]byte, 1)) }},
		"its write fails":   {after: hangUp},
		"it has failed":     {before: hangUp},
		"its peer is stuck": {held: maxYield},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := func() (*outbox, *io.PipeReader) {
					peer, stream := io.Pipe()
					o := newOutbox()
					go o.deliver(stream)
					t.Cleanup(func() { o.finish(); hangUp(peer) })
					return o, peer
				}
				other, otherPeer := start()
				host, hostPeer := start()
				act := func(f func(*io.PipeReader)) {
					synctest.Wait()
					if f != nil {
						f(otherPeer)
					}
					synctest.Wait()
				}
				other.post([]byte{1})
				act(c.before)
				began := time.Now()
				host.yieldTo([]*outbox{other})
				host.post([]byte{2})
				act(c.after)
				_, err := hostPeer.Read(make([]byte, 1))
				require.NoError(t, err)
				assert.Equal(t, c.held, time.Since(began))
			})
		})
	}
}
