package comm_test

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
)

func TestByHandOneAddressServesJobAfterJob(t *testing.T) {
	t.Parallel()
	const jobs = 4
	addr, ranks := unusedAddress(t), make([]*rankProcess, 3)
	for _, rank := range []int{2, 0, 1} {
		ranks[rank] = startByHand(t, addr, rank, len(ranks), "TUTTI_TLS=1", "TUTTI_TRANSPORT=tcp", "TUTTI_LOG=debug")
		for range jobs {
			ranks[rank].ask("init").ask("barrier").ask("close")
		}
	}
	for _, p := range ranks {
		for range 3 * jobs {
			require.Equal(t, "ok", p.answer())
		}
		log := p.exit()
		assert.Contains(t, log, `"tls": "always"`)
		assert.NotContains(t, log, jobSecret)
	}
}

func TestByHandARankWithWrongSettingsIsToldAndHarmsNobody(t *testing.T) {
	t.Parallel()
	addr := unusedAddress(t)
	host := startByHand(t, addr, 0, 2, "TUTTI_LOG=warn").ask("init")
	assert.Contains(t, startByHand(t, addr, 1, 2, "TUTTI_SECRET=guess").ask("init").answer(), "wrong secret")
	assert.Regexp(t, "cannot listen on "+addr+".*already in use.*TUTTI_ADDR", startByHand(t, addr, 0, 2).ask("init").answer())
	startByHand(t, addr, 1, 2).must("init")
	require.Equal(t, "ok", host.answer())
	assert.Equal(t, 1, strings.Count(host.exit(), "turned away a rank"))
}

func TestByHandAllLearnThatTheyDisagreeAboutTLS(t *testing.T) {
	t.Parallel()
	for env, mode := range map[string]string{"TUTTI_TLS=0": "never", "TUTTI_TLS=1": "always"} {
		addr := unusedAddress(t)
		for _, p := range []*rankProcess{startByHand(t, addr, 0, 2).ask("init"), startByHand(t, addr, 1, 2, env).ask("init")} {
			assert.Contains(t, p.answer(), "TLS is used between hosts on rank 0, and "+mode+" on rank 1; give all ranks the same TUTTI_TLS")
		}
	}
}

func TestByHandAllLearnWhyTheJobDidNotForm(t *testing.T) {
	t.Parallel()
	addr := unusedAddress(t)
	for _, p := range []*rankProcess{startByHand(t, addr, 1, 2).ask("init"), startByHand(t, addr, 0, 3).ask("init")} {
		assert.Contains(t, p.answer(), "sizes disagree")
	}
}

func TestByHandTheJobOutlivesRank0(t *testing.T) {
	t.Parallel()
	ranks := joinedByHand(t, 3)
	ranks[0].must("close")
	ranks[0].exit()
	ranks[2].ask("receive", 1)
	time.Sleep(600 * time.Millisecond) // the loss of a rank would have failed the job by now
	ranks[1].must("send", 2)
	require.Equal(t, "ok", ranks[2].answer())
}

func TestByHandTheLossOfRank0IsToldToRanksThatNeverTalkToIt(t *testing.T) {
	for signal, want := range map[syscall.Signal]string{syscall.SIGKILL: "rank 0", syscall.SIGSTOP: "rank 0 has been silent"} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			ranks := joinedByHand(t, 3, "TUTTI_SILENCE=500ms")
			ranks[0].signal(signal)
			assert.Contains(t, ranks[1].ask("receive", 2).answer(), want)
		})
	}
}

func TestByHandAStoppedRankLearnsThatItWasGivenUp(t *testing.T) {
	t.Parallel()
	ranks := joinedByHand(t, 2, "TUTTI_SILENCE=500ms")
	ranks[1].signal(syscall.SIGSTOP)
	assert.Contains(t, ranks[0].ask("receive", 0).answer(), "rank 1 has been silent")
	ranks[0].must("close")
	ranks[1].signal(syscall.SIGCONT)
	assert.Regexp(t, "(rank 1|this rank).* silent", ranks[1].ask("receive", 1).answer())
}

func TestByHandAWholeJobMayBeSuspended(t *testing.T) {
	t.Parallel()
	ranks := joinedByHand(t, 2, "TUTTI_SILENCE=500ms")
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		for _, p := range ranks {
			p.signal(signal)
		}
		time.Sleep(600 * time.Millisecond)
	}
	allMust(ranks, "barrier")
}

func TestByHandWaitingKeepsToItsContext(t *testing.T) {
	addr := unusedAddress(t)
	setJobEnv(t, "1", "2", "", "")
	t.Setenv("TUTTI_ADDR", addr)
	t.Setenv("TUTTI_SECRET", jobSecret)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := comm.Init(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NotContains(t, err.Error(), jobSecret)
}
