package comm_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport/shm"
)

const descriptorAdvice = `is out of file descriptors: it may need 1\d\d, and its limit \(RLIMIT_NOFILE\) is 100; raise`

func TestRunningOutOfDescriptorsGivesNeedAndLimit(t *testing.T) {
	for _, transport := range []string{"auto", "tcp"} {
		// With one to spare, a connection is made but cannot become a link.
		for name, c := range map[string]struct{ rank, spare int }{"dialer": {0, 0}, "dialer with one": {0, 1}, "acceptor": {1, 0}} {
			t.Run(transport+"/"+name, func(t *testing.T) {
				t.Parallel()
				ranks := joinedByHand(t, 2, "TUTTI_TRANSPORT="+transport)
				ranks[c.rank].must("spare-descriptors", c.spare)
				assert.Regexp(t, fmt.Sprint("rank ", c.rank, " ", descriptorAdvice), ranks[0].ask("send", 1).answer())
			})
		}
	}
}

func TestAServiceOutOfDescriptorsFailsTheForming(t *testing.T) {
	t.Parallel()
	addr, service := unusedAddress(t), startRankProcess(t)
	service.must("serve", addr)
	service.must("spare-descriptors", 1)
	for _, p := range []*rankProcess{startByHand(t, addr, 1, 3).ask("init"), startByHand(t, addr, 2, 3).ask("init")} {
		assert.Regexp(t, "bootstrap service "+descriptorAdvice, p.answer())
	}
}

func TestStrangersCannotHoldTheLastDescriptors(t *testing.T) {
	t.Parallel()
	addr, service := unusedAddress(t), startRankProcess(t)
	service.must("serve", addr)
	service.must("spare-descriptors", 4)
	for range 8 {
		stranger, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		t.Cleanup(func() { _ = stranger.Close() })
	}
	id, err := control.SharedID(addr, jobSecret, secure.BetweenHosts)
	require.NoError(t, err)
	_, err = join(t, bootstrap.ID(id), nil, nil)
	require.NoError(t, err)
}

func TestARankWithoutSharedMemoryFallsBackToTCP(t *testing.T) {
	t.Parallel()
	ranks := joinedByHand(t, 3, "TUTTI_LOG=info")
	for peer := 1; peer < 3; peer++ {
		ranks[peer].must("forbid-segments")
		ranks[0].must("send", peer)
	}
	allMust(ranks, "barrier")
	log := ranks[0].exit()
	assert.Equal(t, 1, strings.Count(log, "using a later transport"), log)
	assert.Contains(t, log, `"transport": "tcp"`)
}

func TestSharedMemoryIsClosedToOtherUsers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start a process of another user")
	}
	watched := spy{shm.New(), make(chan string, 2)}
	ctx, comms := local(t, 2, comm.WithTransports(watched))
	requireUsable(ctx, t, comms)
	attempt := "await-segment " + <-watched.addrs
	same, other := startRankProcess(t), startRankProcess(t)
	other.must("become-user", 65534)
	assert.Contains(t, other.ask(attempt).answer(), "EOF")
	same.must(attempt) // so the refusal is for the user
	requireUsable(ctx, t, comms)
}
