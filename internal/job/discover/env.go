// Package discover reads a process's rank from the variables that its launcher has set, and finds the job's bootstrap service.
package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// A RankEnv is what the environment says about a process's place in a job.
type RankEnv struct {
	Rank, Size int

	launcher  launcher
	inherited jobenv.Env // all variables
	env       jobenv.Env // those that are not some other job's

	// The rest is set if the launcher gives it.
	name            string // identifies the job
	oneHost         bool
	rank0Host, port string // where rank 0 runs, and a port that is free for it there
	rank0HostErr    error  // why rank0Host cannot be used
	pmiFD           string
}

const byHand = "start the program with tutti run, or set all of " +
	jobenv.Rank + ", " + jobenv.Size + ", " + jobenv.Addr + " and " + jobenv.Secret

// Find reads the environment. A process with no sign of a job is rank 0 of 1, and so is the child of a rank.
func Find(env jobenv.Env) (*RankEnv, error) { return find(env, ownLineage) }

func choose(env jobenv.Env, ancestors lineage) (e *RankEnv, err error) {
	e = &RankEnv{Size: 1, inherited: env, env: settingsOf(env, "")}
	started := slices.DeleteFunc(slices.Clone(launchers), func(l launcher) bool { return !l.started(env) })
	if len(started) == 0 {
		err = checkAlone(e.env)
	}
	unclaimed := slices.DeleteFunc(started, func(l launcher) bool { return claimedByOther(env, l.place(env), "") })
	if len(unclaimed) > 0 {
		e.launcher, err = innermost(unclaimed, env, ancestors)
		e.env = settingsOf(env, e.launcher.job(env))
	}
	if newcomer, _ := e.env.Bool(jobenv.Join); newcomer {
		e.env = newcomerEnv(env)
	}
	return e, err
}

func find(env jobenv.Env, ancestors lineage) (*RankEnv, error) {
	e, err := choose(env, ancestors)
	if err != nil || e.launcher.name == "" {
		return e, err
	}
	var rankErr, sizeErr error
	e.Rank, rankErr = e.number(e.launcher.rank)
	e.Size, sizeErr = e.number(e.launcher.size)
	if err := cmp.Or(rankErr, sizeErr); err != nil {
		return nil, err
	}
	if size := env(jobenv.Size); size != "" && env(jobenv.Rank) == "" && e.launcher.size != jobenv.Size && !e.isSize(size) {
		return nil, fmt.Errorf("%s is %s, but %s is %d; unset the first, or set %s too", jobenv.Size, size, e.launcher.size, e.Size, jobenv.Rank)
	}
	e.launcher.readJob(e.env, e)
	return e, nil
}

// checkAlone fails if there are signs of a job but no rank. Such ranks would otherwise each run as a world of one.
func checkAlone(env jobenv.Env) error {
	for _, name := range []string{jobenv.Size, jobenv.ID, jobenv.Addr, jobenv.IDFile, jobenv.Service, "PMIX_RANK", "PMI_FD", "PMI_PORT"} {
		if env(name) != "" {
			return fmt.Errorf("%s is set, but %s is not, and no known launcher gives a rank; %s", name, jobenv.Rank, byHand)
		}
	}
	if above(env("WORLD_SIZE"), 1) { // under another launcher it is harmless, as batch scripts export it
		return fmt.Errorf("WORLD_SIZE is set, but RANK is not, and no known launcher gives a rank; %s", byHand)
	}
	return nil
}

func (e *RankEnv) number(name string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(e.env(name)))
	switch {
	case err == nil:
		return n, nil
	case e.launcher.rank == jobenv.Rank:
		return 0, fmt.Errorf("%s is %q, not a number; %s", name, e.env(name), byHand)
	case name == jobenv.Size:
		return 0, fmt.Errorf("%s is %q, not a number; set it to the number of completions of the Job", name, e.env(name))
	}
	return 0, fmt.Errorf("%s is %q, not a number, although other variables of %s are set; set it, or set %s and %s, which come first",
		name, e.env(name), e.launcher.name, jobenv.Rank, jobenv.Size)
}

// Alone reports whether the process is a whole job by itself.
func (e *RankEnv) Alone() bool {
	return e.launcher.name == "" || e.Rank == 0 && e.Size == 1 && len(e.chosenMethods()) == 0
}

// chosenMethods returns the variables by which the user has chosen a discovery method.
func (e *RankEnv) chosenMethods() []string {
	return slices.DeleteFunc([]string{jobenv.ID, jobenv.Addr, jobenv.IDFile, jobenv.Service}, func(name string) bool {
		return e.env(name) == "" || name == jobenv.Service && e.env(jobenv.ID) != "" // the ID has probably come from that service
	})
}
