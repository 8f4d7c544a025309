package discover

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/control/jobenv"
)

// A lineage gives the ID and the initial environment of this process, and then of each ancestor, as far as those can be read.
type lineage = iter.Seq2[int, jobenv.Env]

func ownLineage(yield func(int, jobenv.Env) bool) {
	for pid := os.Getpid(); pid > 0; pid, _ = sys.ProcessState(pid) {
		env := sys.InitialEnv(pid)
		if env == nil || !yield(pid, func(name string) string { return env[name] }) {
			return
		}
	}
}

// innermost picks the launcher that has started this process, from those whose variables it has.
func innermost(candidates []launcher, env jobenv.Env, ancestors lineage) (launcher, error) {
	drop := func(unfit func(launcher) bool) {
		if fit := slices.DeleteFunc(slices.Clone(candidates), unfit); len(fit) > 0 {
			candidates = fit
		}
	}
	drop(func(l launcher) bool { return l.name == "Kubernetes" })                    // a pod is around everything
	drop(func(l launcher) bool { return l.name == "torchrun" && env(l.size) == "" }) // RANK alone may mean anything
	drop(func(l launcher) bool { return l.isCopy(env) })
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	candidates, sharers := setLast(candidates, env, ancestors)
	// tutti run claims the places of the launchers around it, so any other is within it.
	drop(func(l launcher) bool { return l.rank == jobenv.Rank && OfOuterJob(env, jobenv.ID) })
	// Where the ancestors are hidden, as in a container, a launcher is taken to run within Slurm's step, unless it is that step's task.
	if task, _ := strconv.Atoi(env("SLURM_TASK_PID")); env(candidates[0].proof) != "" && !slices.Contains(sharers, task) {
		drop(func(l launcher) bool { return l.name == "srun" })
	}
	first := candidates[0]
	if first.rank == jobenv.Rank && first.numbers(env) == [2]string{"0", "1"} {
		return first, nil // the way to run a program alone
	}
	for _, other := range candidates[1:] {
		if other.numbers(env) != first.numbers(env) {
			return first, fmt.Errorf("%s, but %s, and nothing shows which launcher has started this process; unset the pair that is left from another job",
				first.describe(env), other.describe(env))
		}
	}
	return first, nil
}

// isCopy reports whether the launcher's numbers only repeat another's, with no sign of the launcher itself.
func (l launcher) isCopy(env jobenv.Env) bool {
	original, mayBeCopied := map[string]launcher{
		"torchrun": {rank: jobenv.Rank, size: jobenv.Size},               // a rank's script sets these for other libraries
		"PMI":      {rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS"}, // Slurm's cray_shasta plugin sets these, and offers no PMI-1
	}[l.name]
	return mayBeCopied && env(l.proof) == "" && l.numbers(env) == original.numbers(env)
}

// setLast returns the launchers whose variables the nearest ancestor lacks, and the processes that have those of all.
func setLast(candidates []launcher, env jobenv.Env, ancestors lineage) (_ []launcher, sharers []int) {
	for pid, theirs := range ancestors {
		changed := slices.DeleteFunc(slices.Clone(candidates), func(l launcher) bool { return l.numbers(theirs) == l.numbers(env) })
		// A launcher passes on the variables of its own shell, which may differ from those of its daemon.
		if added := slices.DeleteFunc(slices.Clone(changed), func(l launcher) bool { return l.started(theirs) }); len(added) > 0 {
			return added, sharers
		}
		if len(changed) > 0 {
			return changed, sharers
		}
		sharers = append(sharers, pid)
	}
	return candidates, sharers
}

func (l launcher) numbers(env jobenv.Env) [2]string {
	return [2]string{strings.TrimSpace(env(l.rank)), strings.TrimSpace(env(l.size))}
}

func (l launcher) describe(env jobenv.Env) string {
	return fmt.Sprintf("%s=%s and %s=%s", l.rank, env(l.rank), l.size, env(l.size))
}

// Variables names those that give the rank and the size, with their values.
func (e *RankEnv) Variables() string { return e.launcher.describe(e.env) }

// StartedAsRank reports whether a launcher has started this very process as a rank, and not a script or a program that runs it.
func (e *RankEnv) StartedAsRank() bool {
	parent := sys.InitialEnv(os.Getppid())
	return !e.Alone() && e.launcher.numbers(func(name string) string { return parent[name] }) != e.launcher.numbers(e.inherited)
}
