//go:build linux

package soak

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/test/long"
)

var (
	jobs      = flag.Uint64("jobs", long.Pick[uint64](4, 14), "how many jobs to run; four cover all kinds of link, and eight all faults")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first job; the others count up from it")
	atOnce    = flag.Int("at-once", min(3*runtime.NumCPU(), 24), "how many jobs to run at a time")
)

func TestMain(m *testing.M) {
	if encoded := os.Getenv(planVariable); encoded != "" {
		rankMain(encoded)
		return
	}
	if os.Getenv(elasticVariable) != "" {
		elasticMain()
		return
	}
	if os.Geteuid() != 0 {
		rerunAsRoot()
	}
	_ = flag.Set("test.parallel", "4") // the tests mostly wait for silence limits
	goleak.VerifyTestMain(m)
}

func try(t *testing.T, p plan) (j *job, excused bool, err error) {
	j, err = runJob(p, t.TempDir())
	excused, wrong := j.verdict()
	return j, excused, errors.Join(err, wrong)
}

func TestSoak(t *testing.T) {
	t.Parallel()
	// Other programs use /dev/shm too, so only a name tells whose a segment is.
	segments := func() []string {
		names, _ := filepath.Glob("/dev/shm/*tutti*")
		return names
	}
	before, total := segments(), newSummary()
	var running errgroup.Group
	running.SetLimit(max(*atOnce, 1))
	for i := range *jobs {
		p := planFor(*firstSeed + i)
		if p.Remote != nil && noNetworks() != nil {
			total.leftOut++
			continue
		}
		running.Go(func() error {
			j, excused, err := try(t, p)
			total.add(j, excused, err)
			if err != nil {
				t.Errorf("%v\nrepeat with: go test ./test/soak -run TestSoak -jobs 1 -seed %d\n%+v\n%s", err, j.Seed, j.plan, j.transcript())
			}
			return nil
		})
	}
	require.NoError(t, running.Wait())
	assert.Subset(t, before, segments())
	fmt.Print(total)
}
