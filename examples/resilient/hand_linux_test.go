package main

import (
	"bufio"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/test/long"
)

var seeds = flag.Int("seeds", long.Pick(2, 20), "the number of runs with random kills")

// A handJob is started without the launcher, so its rank 0 hosts the bootstrap service.
type handJob struct {
	t     *testing.T
	ranks []*exec.Cmd
	out   *bufio.Reader
}

// startByHand starts one rank for each list of variables.
func startByHand(t *testing.T, flags string, envs ...string) handJob {
	// On a loopback address of its own, nothing takes the port before rank 0 does.
	free, err := net.Listen("tcp", fmt.Sprintf("127.5.%d.%d:0", mathrand.IntN(256), 1+mathrand.IntN(254)))
	require.NoError(t, err)
	require.NoError(t, free.Close())
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	defer func() { _ = w.Close() }()

	h, secret := handJob{t: t, out: bufio.NewReader(r)}, rand.Text()
	for rank, env := range envs {
		cmd := command(t, arguments(flags)...)
		env += fmt.Sprintf(" TUTTI_RANK=%d TUTTI_SIZE=%d TUTTI_ADDR=%s TUTTI_SECRET=%s", rank, len(envs), free.Addr(), secret)
		cmd.Env, cmd.Stdout = append(cmd.Env, strings.Fields(env)...), w
		require.NoError(t, cmd.Start())
		h.ranks = append(h.ranks, cmd)
	}
	return h
}

func (h handJob) expectSuccess(ranks ...int) {
	for _, rank := range ranks {
		assert.NoError(h.t, h.ranks[rank].Wait(), "rank %d: %s", rank, h.ranks[rank].Stderr)
	}
}

// output waits for all ranks.
func (h handJob) output() string {
	out, _ := io.ReadAll(h.out)
	for _, cmd := range h.ranks {
		_ = cmd.Wait()
	}
	return string(out)
}

func TestHostOfTheServiceIsKilled(t *testing.T) {
	t.Parallel()
	h := startByHand(t, "--kill 0@5", "", "", "", "")
	h.expectSuccess(1, 2, 3)
	assert.Contains(t, h.output(), result+", lost [0]\n")
}

func TestLeaderOfTheRecoveryIsKilled(t *testing.T) {
	t.Parallel()
	h := startByHand(t, "--kill 1@2 --kill 0@5 --pause 20ms", "", killVariable+"=leading", "", "")
	h.expectSuccess(2, 3)
	assert.Contains(t, h.output(), result+", lost [0 1]\n")
}

func TestStoppedRankDoesNotGoOnAlone(t *testing.T) {
	t.Parallel()
	const silence = "TUTTI_SILENCE=500ms "
	h := startByHand(t, "--kill 0@5", silence+killVariable+"=stop", silence, silence)
	h.expectSuccess(1, 2)
	require.NoError(t, h.ranks[0].Process.Signal(syscall.SIGCONT))
	out := h.output()
	assert.Contains(t, out, result+", lost [0]\n")
	assert.Equal(t, 1, strings.Count(out, "result"), out)
	assert.Contains(t, fmt.Sprint(h.ranks[0].Stderr), "have given up on this one")
}

func TestKillsAtRandomMoments(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := mathrand.New(mathrand.NewPCG(seed, 0))
			h := startByHand(t, "--pause 2ms", make([]string, 5)...)
			_, err := h.out.ReadString('\n') // all have joined
			require.NoError(t, err)
			order, victims := random.Perm(5), 1+random.IntN(4)
			for i, rank := range order[:victims] {
				time.Sleep(time.Duration(random.IntN(60+600*min(i, 1))) * time.Millisecond)
				_ = h.ranks[rank].Process.Kill()
			}
			h.expectSuccess(order[victims:]...)
			out := h.output()
			assert.Contains(t, out, result)
			assert.Equal(t, strings.Count(out, "result"), strings.Count(out, result), out)
		})
	}
}
