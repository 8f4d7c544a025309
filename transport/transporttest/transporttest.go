// Package transporttest checks that a transport keeps the rules of package transport.
//
//	func TestMine(t *testing.T) { transporttest.Run(t, mine.New()) }
package transporttest

import (
	"context"
	"crypto/rand"
	"net/netip"
	"testing"
	"time"

	"github.com/tutti/tutti/transport"
)

// checkTimeout is how long any one check may take before it counts as a hang.
const checkTimeout = 30 * time.Second

// Run checks tr on loopback, with one subtest for each rule.
func Run(t *testing.T, tr transport.Transport) {
	t.Helper()
	for _, rule := range rules {
		t.Run(rule.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), checkTimeout)
			defer cancel()
			if err := rule.run(ctx, tr); err != nil {
				t.Error(err)
			}
		})
	}
}

// A rule is checked on two fresh endpoints with a link between them.
type rule struct {
	name  string
	check func(*fixture) error
}

var rules = []rule{
	{"an idle link gives nothing", checkIdle},
	{"bytes arrive whole and in order both ways", checkStreams},
	{"peeking consumes nothing", checkPeek},
	{"a full link takes nothing and then wakes its writer", checkBackPressure},
	{"a reader is woken every time", checkWakeUps},
	{"what was written arrives after a close", checkClose},
	{"a close wakes the peer and fails its writes", checkPeerClosed},
	{"closing a stuck link keeps to its context", checkStuckClose},
	{"links between two endpoints are apart", checkManyLinks},
	{"a closed endpoint keeps its links and makes no more", checkEndpointClose},
}

func (r rule) run(ctx context.Context, tr transport.Transport) error {
	f := &fixture{ctx: ctx}
	defer f.release()
	key := []byte(rand.Text())
	for i := range f.endpoints {
		var err error
		f.endpoints[i], err = tr.Listen(ctx, transport.Config{Host: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Rank: i, Size: 2, Key: key})
		if err != nil {
			return err
		}
	}
	var err error
	if f.a, f.b, err = f.connect(); err != nil {
		return err
	}
	return r.check(f)
}
