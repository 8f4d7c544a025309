package discover

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/base/nodelist"
	"github.com/tutti/tutti/internal/control/jobenv"
)

// A launcher is a program that starts ranks, known by the variables that it sets.
type launcher struct {
	name       string
	rank, size string   // variables
	identity   []string // the variables that tell one of its jobs from another
	proof      string   // a variable which shows that the launcher itself has set the two, if there is one
	// present reports whether it started this process. If nil, either of the two variables shows that.
	present func(jobenv.Env) bool
	// readJob reads what else its variables say about the job.
	readJob func(jobenv.Env, *RankEnv)
	// advice is how to give a variable to all ranks.
	advice string
}

// launchers nest, as when mpirun runs inside a Slurm job. Of those that give the same rank and size, the first counts.
var launchers = []launcher{
	{
		name: "tutti", rank: jobenv.Rank, size: jobenv.Size,
		identity: []string{jobenv.ID, jobenv.Addr, jobenv.IDFile},
		present:  func(env jobenv.Env) bool { return env(jobenv.Rank) != "" },
		readJob:  func(jobenv.Env, *RankEnv) {},
		advice:   "give every rank the same, or start the program with tutti run",
	},
	{
		name: "torchrun", rank: "RANK", size: "WORLD_SIZE", proof: "TORCHELASTIC_RUN_ID",
		identity: []string{"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"},
		present: func(env jobenv.Env) bool {
			return env("RANK") != "" && above(env("WORLD_SIZE"), 1) || above(env("RANK"), 0) || env("TORCHELASTIC_RUN_ID") != ""
		},
		readJob: torchrun,
		advice:  "export the same on every host before torchrun",
	},
	{
		name: "Open MPI", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", proof: "OMPI_COMM_WORLD_RANK",
		identity: []string{"PMIX_NAMESPACE"},
		readJob:  openMPI,
		advice:   "pass each variable with mpirun -x",
	},
	{
		name: "PMI", rank: "PMI_RANK", size: "PMI_SIZE", proof: "PMI_FD",
		identity: []string{"PMI_FD", "PMI_JOBID"},
		readJob:  pmi,
		advice:   "export what you set before mpiexec",
	},
	{
		// A batch script or an interactive shell has SLURM_PROCID=0 too, but is not a step.
		name: "srun", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS",
		identity: []string{"SLURM_JOB_ID", "SLURM_STEP_ID"},
		present:  func(env jobenv.Env) bool { return env("SLURM_STEP_NUM_TASKS") != "" || above(env("SLURM_PROCID"), 0) },
		readJob:  srun,
		advice:   "export what you set before srun, or use srun --mpi=pmi2, which needs nothing",
	},
	{
		name: "Kubernetes", rank: "JOB_COMPLETION_INDEX", size: jobenv.Size,
		present: func(env jobenv.Env) bool { return env("JOB_COMPLETION_INDEX") != "" },
		readJob: func(jobenv.Env, *RankEnv) {},
		advice:  "put what you set in the env of the Job's pod template",
	},
}

func (l launcher) started(env jobenv.Env) bool {
	if l.present != nil {
		return l.present(env)
	}
	return env(l.rank)+env(l.size) != ""
}

func above(text string, limit int) bool {
	n, err := strconv.Atoi(text)
	return err == nil && n > limit
}

func (e *RankEnv) isSize(count string) bool { return count == strconv.Itoa(e.Size) }

func torchrun(env jobenv.Env, e *RankEnv) {
	host, port := strings.Trim(env("MASTER_ADDR"), "[]"), env("MASTER_PORT")
	e.oneHost = e.isSize(env("LOCAL_WORLD_SIZE"))
	if env("LOCAL_WORLD_SIZE") == "" {
		e.oneHost = isLoopback(host)
	}
	if host == "" || port == "" {
		return
	}
	e.name, e.rank0Host = "torchrun "+env("TORCHELASTIC_RUN_ID")+" "+port, host
	if agentListens, _ := strconv.ParseBool(env("TORCHELASTIC_USE_AGENT_STORE")); !agentListens {
		e.port = port
	}
}

func openMPI(env jobenv.Env, e *RankEnv) {
	e.oneHost = e.isSize(env("OMPI_COMM_WORLD_LOCAL_SIZE"))
	if namespace := env("PMIX_NAMESPACE"); namespace != "" {
		e.name = "mpirun " + namespace
	}
}

func pmi(env jobenv.Env, e *RankEnv) {
	e.pmiFD = env("PMI_FD")
	e.oneHost = e.isSize(env("MPI_LOCALNRANKS"))
	if env("MPI_LOCALNRANKS") == "" {
		e.oneHost = env("SLURM_STEP_NUM_NODES") == "1" && e.isSize(env("SLURM_STEP_NUM_TASKS"))
	}
}

func srun(env jobenv.Env, e *RankEnv) {
	e.oneHost = env("SLURM_STEP_NUM_NODES") == "1"
	if job, step := env("SLURM_JOB_ID"), env("SLURM_STEP_ID"); job != "" {
		e.name = "srun " + env("SLURM_CLUSTER_NAME") + " " + job + "." + step
	}
	if list := env("SLURM_STEP_NODELIST"); list != "" && e.name != "" {
		e.rank0Host, e.rank0HostErr = nodelist.First(list)
	}
	if e.Rank == 0 && above(env("SLURM_NODEID"), 0) {
		e.rank0HostErr = fmt.Errorf("rank 0 is not on the first host of SLURM_STEP_NODELIST, %s, where the others will look for it", e.rank0Host)
	}
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
