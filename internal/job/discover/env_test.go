package discover

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// envOf reads "A=1 B=2". The last of two values wins.
func envOf(text string) jobenv.Env {
	values := map[string]string{}
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

const (
	slurmStep = "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=6 SLURM_JOB_ID=12 SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=3 SLURM_STEP_NODELIST=n[08-10] "
	torch     = "RANK=1 WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 MASTER_ADDR=head MASTER_PORT=29500 "
	mpirun    = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 "
	hydra     = "PMI_RANK=3 PMI_SIZE=5 PMI_FD=9 "
)

func TestTheInnermostLauncherCounts(t *testing.T) {
	for env, want := range map[string]string{
		"":                              "0/1",
		"SLURM_PROCID=0 SLURM_NTASKS=8": "0/1", // a batch script or an interactive shell
		"RANK=gold WORLD_SIZE=large":    "0/1",
		"TUTTI_SECRET=x":                "0/1",
		slurmStep:                       "5/6",
		slurmStep + "WORLD_SIZE=6":      "5/6",
		slurmStep + hydra:               "3/5",
		slurmStep + mpirun:              "2/3",
		slurmStep + torch + "TORCHELASTIC_RUN_ID=x":     "1/4",
		slurmStep + "RANK=5 WORLD_SIZE=6":               "5/6",
		slurmStep + torch + "TUTTI_RANK=0 TUTTI_SIZE=1": "0/1",
		"JOB_COMPLETION_INDEX=7 TUTTI_SIZE=8":           "7/8",
		"JOB_COMPLETION_INDEX=7 " + torch:               "1/4",
	} {
		s, err := Find(envOf(env))
		require.NoError(t, err, env)
		assert.Equal(t, want, fmt.Sprint(s.Rank, "/", s.Size), env)
		assert.Equal(t, want == "0/1", s.Alone(), env)
	}
}

func TestTheLauncherThatSetItsVariablesLastCounts(t *testing.T) {
	const byHand = "TUTTI_RANK=6 TUTTI_SIZE=7 "
	// Each case lists what a process and then its ancestors have added. They have the IDs 1, 2 and so on.
	for layers, want := range map[string]string{
		mpirun + "|" + torch:                          "2/3",
		"|" + torch + "|" + mpirun + "|" + slurmStep:  "1/4",
		mpirun + "|" + byHand + "|" + hydra:           "2/3",
		"RANK=8|" + mpirun:                            "2/3",
		byHand + "|" + mpirun:                         "6/7",
		slurmStep + "|" + hydra:                       "5/6",
		hydra + "SLURM_PROCID=0|" + slurmStep:         "3/5",
		mpirun + torch:                                "RANK=1 and WORLD_SIZE=4, but OMPI_COMM_WORLD_RANK=2 and OMPI_COMM_WORLD_SIZE=3",
		slurmStep + byHand + "|":                      "TUTTI_RANK=6 and TUTTI_SIZE=7, but SLURM_PROCID=5",
		slurmStep + torch + "|":                       "RANK=1 and WORLD_SIZE=4, but SLURM_PROCID=5",
		"|" + slurmStep + hydra + "SLURM_TASK_PID=2|": "PMI_RANK=3 and PMI_SIZE=5, but SLURM_PROCID=5",
	} {
		var envs []jobenv.Env
		var all string
		for _, added := range slices.Backward(strings.Split(layers, "|")) {
			all += " " + added
			envs = slices.Insert(envs, 0, envOf(all))
		}
		e, err := find(envs[0], func(yield func(int, jobenv.Env) bool) {
			for i := 0; i < len(envs) && yield(i+1, envs[i]); {
				i++
			}
		})
		if err != nil {
			assert.ErrorContains(t, err, want, layers)
		} else {
			assert.Equal(t, want, fmt.Sprint(e.Rank, "/", e.Size), layers)
		}
	}
}

func TestAChildTakesNeitherThePlaceNorTheSettings(t *testing.T) {
	const parent = slurmStep + "TUTTI_RANK=1 TUTTI_SIZE=2 TUTTI_ID=outer TUTTI_JOIN=1 TUTTI_PROFILE=p TUTTI_LISTEN=:7 TUTTI_STALL=1s "
	claims := LauncherClaims(envOf(parent), []string{jobenv.ID, jobenv.Listen})
	see := func(changes string) string {
		env := func(name string) string {
			if name == jobenv.Claims {
				return claims
			}
			return envOf(parent + changes)(name)
		}
		e, err := Find(env)
		require.NoError(t, err)
		return fmt.Sprint(e.Rank, "/", e.Size, " ", e.env(jobenv.ID), e.env(jobenv.Join), e.env(jobenv.Profile), e.env(jobenv.Listen), e.env(jobenv.Stall))
	}
	assert.Equal(t, "1/2 outer1p:71s", see(""))
	assert.Equal(t, "1/2 outer1p:71s", see("TUTTI_JOB=x SLURM_PROCID= SLURM_STEP_NUM_TASKS="))
	assert.Equal(t, "5/6 1s", see("SLURM_STEP_ID=1"), "srun passes on the variables of the rank that runs it")
	assert.Equal(t, "0/1 1s", see("TUTTI_RANK=0 TUTTI_SIZE=1"))
	ofLauncher := claims
	claims += " " + joinClaims(launchers[0].claims(envOf(parent), nil, ownPID()))
	assert.Equal(t, "1/2 outer1p:71s", see(""), "the rank itself may call Init again")
	claims = ofLauncher + " " + joinClaims(launchers[0].claims(envOf(parent), nil, "0"))
	assert.Equal(t, "0/1 1s", see(""))
	assert.Equal(t, "0/1 q1s", see("TUTTI_PROFILE=q"))
	assert.Equal(t, "2/3 1s", see(mpirun))
	assert.Equal(t, "1/2 1s", see("TUTTI_ID_FILE=f"))
}

func TestARanksNewcomerGetsItsIDButNotItsNumber(t *testing.T) {
	const parent = "TUTTI_RANK=0 TUTTI_SIZE=1 TUTTI_ID=job "
	claims := launchers[0].claims(envOf(parent), nil, "0")
	require.Len(t, claims, 1)
	e, err := choose(envOf(parent+"TUTTI_JOIN=1 TUTTI_CLAIMS="+claims[0]), ownLineage)
	require.NoError(t, err)
	assert.Equal(t, []string{"job", "1", ""}, []string{e.env(jobenv.ID), e.env(jobenv.Join), e.env(jobenv.Rank)})
}

func TestCopiesOfALaunchersNumbersDoNotCount(t *testing.T) {
	e, err := Find(envOf(slurmStep + "PMI_RANK=5 PMI_SIZE=6")) // as from srun --mpi=cray_shasta
	require.NoError(t, err)
	assert.Equal(t, "n08", e.rank0Host)

	const rank = "TUTTI_RANK=1 TUTTI_SIZE=4 TUTTI_ID=x "
	e, err = find(envOf(rank+torch), func(yield func(int, jobenv.Env) bool) { yield(1, envOf(rank)) })
	require.NoError(t, err)
	assert.Equal(t, "tutti", e.launcher.name)
}

func discoveryOf(env string) (discovery, error) {
	s, err := Find(envOf(env))
	if err != nil {
		return discovery{}, err
	}
	return s.discovery(0)
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	for env, want := range map[string]string{
		slurmStep:                    "TUTTI_SECRET is not set.* srun --mpi=pmi2",
		torch:                        "TUTTI_SECRET is not set.* before torchrun",
		"RANK=1 WORLD_SIZE=4":        "WORLD_SIZE=4 makes this one of several ranks.* TUTTI_ID_FILE .* TUTTI_ADDR .* TUTTI_SECRET",
		"RANK=0 WORLD_SIZE=2":        "because it has RANK=0 and WORLD_SIZE=2",
		"RANK=1":                     `WORLD_SIZE is "", not a number`,
		"WORLD_SIZE=4":               "WORLD_SIZE is set, but RANK is not",
		mpirun:                       "TUTTI_ID_FILE .* TUTTI_ADDR .* mpirun -x",
		mpirun + slurmStep:           "mpirun -x",
		mpirun + "TUTTI_SIZE=4":      "TUTTI_SIZE is 4, but OMPI_COMM_WORLD_SIZE is 3",
		mpirun + "TUTTI_ADDR=head:7": "TUTTI_SECRET is not set",
		"OMPI_COMM_WORLD_SIZE=3":     "OMPI_COMM_WORLD_RANK is",
		"PMI_RANK=0 PMI_SIZE=2":      "nothing says where they are to meet",
		"PMIX_RANK=0":                "PMIX_RANK is set, but TUTTI_RANK is not",
		"PMI_PORT=head:7":            "PMI_PORT is set, but TUTTI_RANK is not",
		"SLURM_PROCID=1":             "SLURM_STEP_NUM_TASKS is",
		"JOB_COMPLETION_INDEX=0":     "TUTTI_SIZE .* completions",
		"TUTTI_ID_FILE=f":            "TUTTI_ID_FILE is set, but TUTTI_RANK is not",
		hydra + "TUTTI_WAIT=5":       `TUTTI_WAIT is "5"; give a time with its unit`,
		hydra + "TUTTI_ID_FILE=f TUTTI_SERVICE=a:1":                "both TUTTI_ID_FILE and TUTTI_SERVICE are set",
		hydra + "TUTTI_SERVICE=a:1 TUTTI_SECRET=x":                 "TUTTI_JOB is not set",
		slurmStep + "TUTTI_SERVICE=head TUTTI_SECRET=x":            `TUTTI_SERVICE: "head" is not host:port`,
		slurmStep + "TUTTI_SECRET=x SLURM_STEP_NODELIST=n[1":       "TUTTI_ID_FILE",
		slurmStep + "TUTTI_SECRET=x SLURM_PROCID=0 SLURM_NODEID=1": "rank 0 is not on the first host",
		torch + "TUTTI_SECRET=x MASTER_PORT=http":                  "MASTER_ADDR and MASTER_PORT",
		"JOB_COMPLETION_INDEX=0 TUTTI_SIZE=2":                      "TUTTI_ADDR .* pod template",
	} {
		_, err := discoveryOf(env)
		require.Error(t, err, env)
		assert.Regexp(t, want, err.Error(), env)
	}
}

func TestPortsFollowTheLauncher(t *testing.T) {
	if testing.Short() {
		t.Skip("stretching a secret is slow under the race detector")
	}
	address := func(env string) string {
		d, err := discoveryOf(env + " TUTTI_SECRET=x")
		require.NoError(t, err)
		return d.method.(*atAddress).address()
	}
	assert.Equal(t, "head:29500", address(torch))
	assert.Equal(t, "[fd00::1]:29500", address(torch+"MASTER_ADDR=fd00::1"))
	assert.Regexp(t, `^head:2[0-8]\d\d\d(,2[0-8]\d\d\d){3}$`, address(torch+"TORCHELASTIC_USE_AGENT_STORE=True"))

	step := address(slurmStep)
	assert.Regexp(t, "^n08:", step)
	assert.Equal(t, step, address(slurmStep+"SLURM_PROCID=1"))
	assert.NotEqual(t, step, address(slurmStep+"SLURM_STEP_ID=1"))
	assert.NotEqual(t, step, address(slurmStep+"SLURM_JOB_ID=13"))

	s, err := Find(envOf(slurmStep + "TUTTI_SECRET=x"))
	require.NoError(t, err)
	d, err := s.discovery(7000)
	require.NoError(t, err)
	assert.Equal(t, "n08:7000", d.method.(*atAddress).address(), "the one port that mux needs")
}

func TestStepsWithTheSameSettingsStayApart(t *testing.T) {
	if testing.Short() {
		t.Skip("stretching a secret is slow under the race detector")
	}
	for _, method := range []string{"TUTTI_ADDR=a:1", "TUTTI_ID_FILE=f", "TUTTI_SERVICE=a:1"} {
		env := slurmStep + "TUTTI_SECRET=x TUTTI_JOB=sweep " + method
		first, err := discoveryOf(env)
		require.NoError(t, err)
		second, err := discoveryOf(env + " SLURM_STEP_ID=1")
		require.NoError(t, err)
		assert.NotEqual(t, first, second, method)
	}
}

func TestOneHostNeedsNoSecret(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it takes abstract sockets")
	}
	for _, env := range []string{
		slurmStep + "SLURM_STEP_NUM_NODES=1",
		torch + "LOCAL_WORLD_SIZE=4",
		torch + "LOCAL_WORLD_SIZE= MASTER_ADDR=127.0.0.1",
		mpirun + "OMPI_COMM_WORLD_LOCAL_SIZE=3 PMIX_NAMESPACE=prterun-a-1@1",
	} {
		d, err := discoveryOf(env)
		require.NoError(t, err, env)
		assert.IsType(t, &localSocket{}, d.method.(*announced).store, env)
		assert.True(t, d.method.(*announced).oneHost, env)
	}
}
