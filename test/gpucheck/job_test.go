//go:build linux

package gpucheck

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/test/fakegpu"
	"github.com/tutti/tutti/transport/gpu"
)

var hardware = flag.Bool("hardware", false, "use this machine's driver and NCCL, and not the fakes")

// rankVariable makes the test binary a rank. It holds a folder that the job's processes share.
const rankVariable = "GPUCHECK_RANK_OF"

// jobContext ends a job that hangs in time for the others to run, and for all failures to be reported before the test binary's own timeout.
func jobContext(t testing.TB) (context.Context, context.CancelFunc) {
	const toReport = 5 * time.Second
	limit := 4 * time.Minute // for a machine that is heavily loaded
	if *hardware {
		limit = 45 * time.Second // which outlasts a trial of NCCL that hangs
	}
	if test, ok := t.(*testing.T); ok {
		if deadline, ok := test.Deadline(); ok {
			limit = min(limit, time.Until(deadline)-toReport)
		}
	}
	require.Positive(t, limit, "not run, since no time is left; run it alone with -test.run")
	return context.WithTimeout(t.Context(), limit)
}

func isRank() bool { return os.Getenv(rankVariable) != "" }

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// A job is processes that each run the current test again, as a rank.
type job struct {
	setup
	// env returns more variables for a rank.
	env func(rank int) []string
	// dies is the rank that is to be killed, plus one. Zero is none.
	dies int
	// fullSize keeps the working memory that users get.
	fullSize bool
	// newcomer says that the last rank is not in the job at first, and asks to join once a rank has signalled "grow".
	newcomer bool
	// leaks says that the ranks may end with device resources still allocated.
	leaks bool
}

// A rank is what the body of a job works with.
type rank struct {
	*comm.Comm
	ctx context.Context
	dev *gpu.Device
	// dir is shared by the job's processes.
	dir string
}

// signal and await let processes wait for each other with no communicator.
func (r rank) signal(name string) { _ = os.WriteFile(filepath.Join(r.dir, name), nil, 0o600) }

func (r rank) await(name string) {
	for errorOf(os.Stat(filepath.Join(r.dir, name))) != nil {
		time.Sleep(time.Millisecond)
	}
}

// run is runBare with a device, which must be on the setup's path.
func (j job) run(t testing.TB, body func(r rank)) outcome {
	return j.runBare(t, func(r rank) {
		var err error
		r.dev, err = gpu.Open(r.ctx, r.Comm)
		require.NoError(t, err)
		defer func() { assert.NoError(t, r.dev.Close()) }()
		require.Equal(t, j.path, r.dev.Info().Path, r.dev.Info().Reason)
		body(r)
	})
}

// An outcome is what a job's processes have left. In a rank it is zero.
type outcome struct {
	output  []string
	reports []fakegpu.Report
}

// calls returns how often the ranks called the fakes' symbols that start so.
func (o outcome) calls(prefix string) (n int) {
	for _, report := range o.reports {
		for symbol, count := range report.Calls {
			if strings.HasPrefix(symbol, prefix) {
				n += count
			}
		}
	}
	return n
}

// runBare calls body on each rank.
func (j job) runBare(t testing.TB, body func(r rank)) outcome {
	if isRank() {
		j.beRank(t, body)
		return outcome{}
	}
	dir := t.TempDir()
	env := append(j.environment(t), rankVariable+"="+dir, fakegpu.ReportDir+"="+dir, "GORACE=atexit_sleep_ms=0")
	processes := j.ranks
	if j.oneProcess {
		processes = 1
	} else {
		service, err := bootstrap.Listen("")
		require.NoError(t, err)
		defer func() { assert.NoError(t, service.Close()) }()
		id, err := service.NewID()
		require.NoError(t, err)
		size := j.ranks
		if j.newcomer {
			size--
		}
		env = append(env, jobenv.ID+"="+id.Text(), fmt.Sprint(jobenv.Size, "=", size))
	}
	ctx, cancel := jobContext(t)
	defer cancel()
	commands, outputs := make([]*exec.Cmd, processes), make([]bytes.Buffer, processes)
	for rank := range commands {
		cmd := exec.CommandContext(ctx, os.Args[0], sameTest(t)...)
		cmd.Env = slices.Concat(env, j.environmentOf(rank, dir))
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &outputs[rank], &outputs[rank], time.Second
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) } // which shows where it hangs
		require.NoError(t, cmd.Start())
		commands[rank] = cmd
	}
	var o outcome
	for rank, cmd := range commands {
		err := cmd.Wait()
		o.output = append(o.output, outputs[rank].String())
		if rank == j.dies-1 {
			assert.ErrorContains(t, err, "killed", "rank %d:\n%s", rank, o.output[rank])
		} else if assert.NoError(t, err, "rank %d:\n%s", rank, o.output[rank]) {
			assert.Contains(t, o.output[rank], ranMark, "rank %d did not run the test", rank)
		}
	}
	o.reports = fakegpu.ReadReports(t, dir)
	for _, report := range o.reports {
		assert.True(t, j.leaks || report.Live == fakegpu.Live{}, "left on the device: %+v", report.Live)
	}
	return o
}

const ranMark = "this rank has run"

func (j job) beRank(t testing.TB, body func(r rank)) {
	if !j.fullSize {
		// Short buffers then take many pieces.
		limits := &device.DefaultLimits
		limits.Staging, limits.Workspace, limits.Chunk = 32<<10, 96<<10, 100<<10
	}
	defer fmt.Println(ranMark)
	dir := os.Getenv(rankVariable)
	if j.oneProcess {
		commtest.Run(t, j.ranks, func(ctx context.Context, c *comm.Comm) error {
			body(rank{Comm: c, ctx: ctx, dir: dir})
			return nil
		})
		return
	}
	if os.Getenv(jobenv.Join) != "" {
		rank{dir: dir}.await("grow")
	}
	c, err := comm.Init(t.Context())
	require.NoError(t, err)
	defer func() { _ = c.Close() }() // after a failure it may have more to say
	body(rank{Comm: c, ctx: t.Context(), dir: dir})
}

func (j job) environmentOf(rank int, dir string) []string {
	env := j.setup.environmentOf(rank)
	if !j.oneProcess {
		env = append(env, fmt.Sprint(jobenv.Rank, "=", rank))
	}
	if j.newcomer && rank == j.ranks-1 {
		env = append(env, jobenv.Join+"=1")
	}
	if j.env != nil {
		env = append(env, j.env(rank)...)
	}
	return append(env, fakegpu.Busy+"="+busyFile(dir, rank), fakegpu.Stall+"="+stallFile(dir, rank))
}

// sameTest returns the arguments that run this test or benchmark alone.
func sameTest(t testing.TB) []string {
	var levels []string
	for level := range strings.SplitSeq(t.Name(), "/") {
		levels = append(levels, "^"+regexp.QuoteMeta(level)+"$")
	}
	args := []string{fmt.Sprint("-hardware=", *hardware), fmt.Sprint("-test.short=", testing.Short())}
	if _, ok := t.(*testing.B); ok {
		return append(args, "-test.run=^$", "-test.benchtime=1x", "-test.bench="+strings.Join(levels, "/"))
	}
	return append(args, "-test.run="+strings.Join(levels, "/"))
}

// onRankOne returns an env with variables for that rank alone.
func onRankOne(variables ...string) func(int) []string {
	return func(rank int) []string {
		if rank == 1 {
			return variables
		}
		return nil
	}
}

func onAll(variables ...string) func(int) []string { return func(int) []string { return variables } }
