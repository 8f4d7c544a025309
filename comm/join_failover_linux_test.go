package comm_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/test/long"
)

func TestByHandALossIsFoundAfterRank0HasClosed(t *testing.T) {
	for signal, want := range map[syscall.Signal]string{syscall.SIGKILL: "died", syscall.SIGSTOP: "has been silent"} {
		// Rank 3 is the one that takes over the service.
		for _, victim := range []int{2, 3} {
			for _, first := range long.Pick([]bool{victim == 3}, []bool{false, true}) {
				t.Run(fmt.Sprint(signal, " ", victim, " first ", first), func(t *testing.T) {
					t.Parallel()
					ranks := joinedByHand(t, 4, map[syscall.Signal]string{syscall.SIGKILL: "TUTTI_SILENCE=0", syscall.SIGSTOP: "TUTTI_SILENCE=1s"}[signal])
					if first {
						ranks[victim].signal(syscall.SIGSTOP)
					}
					ranks[0].must("close")
					ranks[0].exit()
					ranks[victim].signal(signal)
					assert.Contains(t, ranks[1].ask("listen").answer(), fmt.Sprintf("rank %d %s", victim, want))
				})
			}
		}
	}
}

func TestByHandAHealthyJobPrintsNothing(t *testing.T) {
	t.Parallel()
	ranks := joinedByHand(t, 3)
	allMust(ranks, "barrier")
	for _, rank := range []int{0, 2, 1} {
		ranks[rank].must("close")
		assert.Empty(t, ranks[rank].exit())
	}
}

func TestByHandAMismatchThatNoCallReturnsReachesStderr(t *testing.T) {
	for level, logged := range map[string]bool{"": true, "off": false} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			ranks := joinedByHand(t, 2, "TUTTI_LOG="+level)
			allMust(ranks, "barrier")
			printed := ""
			for rank, p := range ranks {
				p.ask("broadcast", rank).answer()
			}
			for _, p := range ranks {
				p.ask("close").answer()
				printed += p.exit()
			}
			assert.Equal(t, logged, strings.Contains(printed, "root 0") && strings.Contains(printed, "root 1"), printed)
		})
	}
}

func TestByHandTheWarningOfAWaitNamesTheAbsentRanks(t *testing.T) {
	long.Only(t) // it waits for the warning; the tests of package job have the quick form
	t.Parallel()
	p := startByHand(t, unusedAddress(t), 0, 3, "TUTTI_WAIT=7s")
	assert.Regexp(t, "TUTTI_WAIT.*ranks 1, 2 had not arrived", p.ask("init").answer())
	assert.Regexp(t, `waiting for other ranks to join.*"absent": "ranks 1, 2"`, p.exit())
}

func TestByHandABusyProcessIsNotLost(t *testing.T) {
	for _, busy := range long.Pick([]int{3}, []int{0, 1, 3}) {
		t.Run(fmt.Sprint("rank ", busy), func(t *testing.T) {
			t.Parallel()
			ranks := joinedByHand(t, 4, "TUTTI_SILENCE=1s", "GOMAXPROCS=1")
			ranks[busy].ask("spin", 100)
			ranks[2].ask("receive", busy) // their link is made meanwhile
			if busy == 3 {                // which must take over the service, too
				ranks[0].must("close")
			}
			require.Equal(t, "ok", ranks[busy].answer())
			ranks[busy].must("send", 2)
			require.Equal(t, "ok", ranks[2].answer())
		})
	}
}

func TestByHandARankKeepsItsOwnLimitInAHandover(t *testing.T) {
	if testing.Short() {
		t.Skip("stretching a secret is slow under the race detector")
	}
	t.Parallel()
	addr := unusedAddress(t)
	ranks := []*rankProcess{
		startByHand(t, addr, 0, 3), startByHand(t, addr, 1, 3, "TUTTI_SILENCE=0"),
		startByHand(t, addr, 2, 3, "TUTTI_SILENCE=500ms", "TUTTI_STALL=1s"),
	}
	allMust(ranks, "init")
	ranks[1].signal(syscall.SIGSTOP)
	ranks[0].must("close")
	ranks[2].ask("close")
	time.Sleep(2 * time.Second)
	ranks[1].signal(syscall.SIGCONT)
	require.Equal(t, "ok", ranks[2].answer())
	assert.Regexp(t, `Close is waiting for a rank.*"waitingFor": 1`, ranks[2].exit())
	assert.Contains(t, ranks[1].ask("listen").answer(), "every other rank has closed")
}

func TestByHandADeathInAHandoverIsFoundOnMuxAndBehindAStoppedRank(t *testing.T) {
	t.Parallel()
	ranks := joinedByHand(t, 5, "TUTTI_TRANSPORT=mux", "TUTTI_SILENCE=0")
	ranks[1].signal(syscall.SIGSTOP)
	ranks[2].signal(syscall.SIGSTOP)
	ranks[0].must("close")
	ranks[2].signal(syscall.SIGKILL)
	assert.Contains(t, ranks[3].ask("listen").answer(), "rank 2 died")
}
