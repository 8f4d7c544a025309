package discover

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/tcp"
)

func TestMain(d *testing.M) { goleak.VerifyTestMain(d) }

// slow marks a test that mostly waits, or stretches secrets.
func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("stretching a secret is slow under the race detector")
	}
	t.Parallel()
}

// joinAs joins on loopback only, and leaves when the test ends.
func joinAs(t *testing.T, env string) (*job.Generation, error) {
	d, err := discoveryOf(env)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	spec, _ := netaddr.Parse("127.0.0.1", "")
	g, err := d.join(ctx, job.NewRank(ctx, job.Options{Log: zap.NewNop(), Listen: spec, Transports: []transport.Transport{tcp.New()}}))
	if err == nil {
		t.Cleanup(func() { g.World().Close() })
	}
	return g, err
}

// form starts three ranks, the last first, with their numbers in place of each # in env.
func form(t *testing.T, env string) error {
	var ranks errgroup.Group
	for rank := 2; rank >= 0; rank-- {
		ranks.Go(func() error {
			g, err := joinAs(t, strings.ReplaceAll(env, "#", fmt.Sprint(rank)))
			if err == nil && (g.World().Rank != rank || g.World().Size != 3) {
				err = fmt.Errorf("rank %d became %d of %d", rank, g.World().Rank, g.World().Size)
			}
			return err
		})
		time.Sleep(firstRetryPause)
	}
	return ranks.Wait()
}

func TestJobsOnOneHostMeetWithNoSettings(t *testing.T) {
	slow(t)
	env := "OMPI_COMM_WORLD_RANK=# OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_SIZE=3 PMIX_NAMESPACE=" + rand.Text()
	var jobs errgroup.Group
	for _, suffix := range []string{"a", "b"} {
		jobs.Go(func() error { return form(t, env+suffix) })
	}
	require.NoError(t, jobs.Wait())
	require.NoError(t, form(t, env+"a"), "the same processes may join again")
}

func TestADerivedPortThatIsTakenIsPassedOver(t *testing.T) {
	slow(t)
	env := "SLURM_PROCID=# SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=1 SLURM_STEP_NODELIST=127.77.0.1 TUTTI_SECRET=x SLURM_JOB_ID=" + rand.Text()
	d, err := discoveryOf(strings.ReplaceAll(env, "#", "0"))
	require.NoError(t, err)
	ports := d.method.(*atAddress).ports

	if silent, err := net.Listen("tcp", "127.77.0.1:"+ports[0]); err == nil {
		defer func() { _ = silent.Close() }()
	}
	if otherJob, err := control.Listen("127.77.0.1:"+ports[1], control.ServiceConfig{}); err == nil {
		defer func() { _ = otherJob.Close() }()
		id, err := control.SharedID(otherJob.Addr().String(), "x", secure.BetweenHosts)
		require.NoError(t, err)
		require.NoError(t, otherJob.Serve(id.Named("another job with the same secret")))
	}
	require.NoError(t, form(t, env))
}

func TestAnIDFile(t *testing.T) {
	slow(t)
	path := filepath.Join(t.TempDir(), "id")
	env := "JOB_COMPLETION_INDEX=# TUTTI_SIZE=3 TUTTI_ID_FILE=" + path

	var first errgroup.Group
	first.Go(func() error {
		_, err := joinAs(t, strings.ReplaceAll(env, "#", "0")+" TUTTI_SIZE=2")
		return err
	})
	var stale []byte
	require.Eventually(t, func() bool { stale, _ = os.ReadFile(path); return stale != nil }, 30*time.Second, time.Millisecond)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	_, err = joinAs(t, strings.ReplaceAll(env, "#", "1")+" TUTTI_SIZE=2 TUTTI_JOB=other TUTTI_WAIT=50ms")
	require.ErrorContains(t, err, "the file is not this job's")
	_, err = joinAs(t, strings.ReplaceAll(env, "#", "1")+" TUTTI_SIZE=2")
	require.NoError(t, err)
	require.NoError(t, first.Wait())
	assert.NoFileExists(t, path)

	require.NoError(t, os.WriteFile(path, stale, 0o600))
	require.NoError(t, form(t, env), "a file that is left from a job which is still running")
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Empty(t, left)

	require.NoError(t, os.WriteFile(path, []byte("results"), 0o600))
	_, err = joinAs(t, strings.ReplaceAll(env, "#", "0"))
	require.ErrorContains(t, err, "holds something other than an ID")
	kept, _ := os.ReadFile(path)
	assert.Equal(t, "results", string(kept))

	_, err = joinAs(t, strings.ReplaceAll(env, "#", "0")+"/below")
	require.ErrorIs(t, err, call.ErrInvalid)
	require.ErrorContains(t, err, "rank 0 cannot write TUTTI_ID_FILE")
}

func TestAnAbsentRankIsNamedWhenTheWaitIsOver(t *testing.T) {
	slow(t)
	_, err := joinAs(t, "TUTTI_RANK=0 TUTTI_SIZE=3 TUTTI_WAIT=2s TUTTI_ID_FILE="+filepath.Join(t.TempDir(), "id"))
	require.ErrorContains(t, err, "gave up after 2s, which TUTTI_WAIT can raise")
	require.ErrorContains(t, err, "had not arrived")
}

func TestJobsShareARunningService(t *testing.T) {
	slow(t)
	service, err := control.Listen("", control.ServiceConfig{RequestSecret: new("x")})
	require.NoError(t, err)
	t.Cleanup(func() { _ = service.Close() })
	env := "TUTTI_RANK=# TUTTI_SIZE=3 TUTTI_SECRET=x TUTTI_SERVICE=" + service.Addr().String()
	var jobs errgroup.Group
	for _, name := range []string{"a", "b"} {
		jobs.Go(func() error { return form(t, env+" TUTTI_JOB="+name) })
	}
	require.NoError(t, jobs.Wait())
	_, err = joinAs(t, strings.ReplaceAll(env, "#", "0")+" TUTTI_JOB=c TUTTI_SECRET=y")
	require.ErrorContains(t, err, "wrong secret")
}

// A processManager serves PMI-1 strictly: short values, puts that show only after the barrier, keys in its own order.
type processManager struct {
	barrier   sync.WaitGroup
	mu        sync.Mutex
	store     map[string]string
	finalized int
}

func (m *processManager) connect(t *testing.T) (fd int) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(pair[0]) })
	m.barrier.Add(1)
	go m.serve(os.NewFile(uintptr(pair[1]), "manager"))
	return pair[0]
}

func (m *processManager) serve(conn *os.File) {
	defer func() { _ = conn.Close() }()
	puts := map[string]string{}
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		keys := envOf(lines.Text())
		reply := map[string]string{
			"init": "pmi_version=1 cmd=response_to_init rc=0", "get_maxes": "cmd=maxes vallen_max=256", "get_my_kvsname": "cmd=my_kvsname kvsname=kvs_0",
		}[keys("cmd")]
		switch keys("cmd") {
		case "put":
			reply = "cmd=put_result rc=-1"
			if len(keys("value")) < 256 && strings.Count(lines.Text(), "=") == 4 && keys("kvsname") == "kvs_0" {
				reply, puts[keys("key")] = "cmd=put_result", keys("value")
			}
		case "barrier_in":
			m.mu.Lock()
			for key, value := range puts {
				m.store[key] = value
			}
			m.mu.Unlock()
			m.barrier.Done()
			m.barrier.Wait()
			reply = "cmd=barrier_out"
		case "get":
			reply = "value=" + m.store[keys("key")] + " msg=success cmd=get_result rc=0"
		case "finalize":
			m.mu.Lock()
			m.finalized++
			m.mu.Unlock()
			fmt.Fprintln(conn, "cmd=finalize_ack")
			return
		}
		fmt.Fprintln(conn, reply)
	}
}

func TestRanksMeetThroughPMI(t *testing.T) {
	slow(t)
	manager := &processManager{store: map[string]string{}}
	var envs []string
	for rank := range 3 {
		envs = append(envs, fmt.Sprintf("PMI_RANK=%d PMI_SIZE=3 PMI_FD=%d", rank, manager.connect(t)))
	}
	var ranks errgroup.Group
	for _, env := range envs {
		ranks.Go(func() error {
			_, err := joinAs(t, env)
			return err
		})
	}
	require.NoError(t, ranks.Wait())
	assert.Equal(t, 3, manager.finalized)

	_, err := joinAs(t, envs[1])
	require.ErrorContains(t, err, "it serves one Init or MPI_Init a process")
	_, err = joinAs(t, "PMI_RANK=1 PMI_SIZE=2 PMI_FD=9999")
	require.ErrorContains(t, err, "no such descriptor is open")
}

func TestALongTextCrossesPMIInPieces(t *testing.T) {
	manager := &processManager{store: map[string]string{}}
	text := strings.Repeat("a =", pmiPiece)
	poster, reader := &pmiStore{fd: fmt.Sprint(manager.connect(t))}, &pmiStore{fd: fmt.Sprint(manager.connect(t))}
	var posting errgroup.Group
	posting.Go(func() error { return poster.post(t.Context(), text) })
	got, err := reader.read(t.Context())
	require.NoError(t, err)
	require.NoError(t, posting.Wait())
	assert.Equal(t, text, got)
}

func TestAPMIRefusalIsReported(t *testing.T) {
	var requests strings.Builder
	_, err := newPMIClient(struct {
		*strings.Reader
		*strings.Builder
	}{strings.NewReader("cmd=response_to_init rc=-1 msg=too_old\n"), &requests}).share("text")
	require.EqualError(t, err, "it answered init with cmd=response_to_init rc=-1 too_old")
	assert.Equal(t, "cmd=init pmi_version=1 pmi_subversion=1\n", requests.String())
}
