package comm_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/profile"
)

func TestAProfileByVariableSurvivesAKilledRank(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "job.json")
	ranks := joinedByHand(t, 3, "TUTTI_PROFILE="+path, "TUTTI_TLS=1", "TUTTI_TRANSPORT=mux")
	allMust(ranks, "barrier")
	ranks[2].signal(syscall.SIGKILL)
	assert.Contains(t, ranks[0].ask("barrier").answer(), "lost a peer")
	ranks[0].exit() // without Close

	job := readProfile(t, path)
	assert.Equal(t, []profile.State{profile.Failed, profile.Failed}, []profile.State{job.Ranks[0].State, job.Ranks[1].State})
	assert.Equal(t, []int64{2, 1}, []int64{countOf(job.Ranks[0], "barrier"), countOf(job.Ranks[1], "barrier")})
}

func TestAProfileIsWrittenAsTheJobGoes(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "job.json")
	ranks := joinedByHand(t, 2, "TUTTI_PROFILE="+path)
	allMust(ranks, "barrier")
	for counted := int64(0); counted < 2; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			counted = 0
			for _, r := range readProfile(t, path).Ranks {
				counted += countOf(r, "barrier")
			}
		}
	}
	ranks[0].signal(syscall.SIGKILL)
	require.Contains(t, ranks[1].ask("barrier").answer(), "lost a peer")
	ranks[1].must("close")
	assert.Equal(t, profile.Running, readProfile(t, path).Ranks[0].State)
}
