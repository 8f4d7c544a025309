// Package discover finds a process's place in a job from what its launcher has put in the environment,
// and brings the ranks together at one bootstrap service.
package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// A Seat is a process's place in a job.
type Seat struct {
	Rank, Size int

	launcher launcher
	env      jobenv.Env

	// What the launcher tells, if it does.
	name       string // tells the job from others
	oneHost    bool
	head, port string // where rank 0 runs, and a port that is free for it there
	headless   error  // why head is of no use
	pmiFD      string
}

const byHand = "start the program with tutti run, or set all of " +
	jobenv.Rank + ", " + jobenv.Size + ", " + jobenv.Addr + " and " + jobenv.Secret

// Find returns the seat that env describes: rank 0 of 1 if it has no sign of a job.
func Find(env jobenv.Env) (*Seat, error) {
	at := slices.IndexFunc(launchers, func(l launcher) bool { return l.started(env) })
	if at < 0 {
		return &Seat{Size: 1, env: env}, checkAlone(env)
	}
	s := &Seat{launcher: launchers[at], env: env}
	var rankErr, sizeErr error
	s.Rank, rankErr = s.number(s.launcher.rank)
	s.Size, sizeErr = s.number(s.launcher.size)
	if err := cmp.Or(rankErr, sizeErr); err != nil {
		return nil, err
	}
	if size := env(jobenv.Size); size != "" && s.launcher.size != jobenv.Size && !s.allAre(size) {
		return nil, fmt.Errorf("%s is %s, but %s is %d; unset the first, or set %s too", jobenv.Size, size, s.launcher.size, s.Size, jobenv.Rank)
	}
	s.launcher.tells(env, s)
	return s, nil
}

// checkAlone keeps ranks that lack a variable, or whose launcher is unknown, from each running as a world of one.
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

func (s *Seat) number(name string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(s.env(name)))
	switch {
	case err == nil:
		return n, nil
	case s.launcher.rank == jobenv.Rank:
		return 0, fmt.Errorf("%s is %q, not a number; %s", name, s.env(name), byHand)
	case name == jobenv.Size:
		return 0, fmt.Errorf("%s is %q, not a number; set it to the number of completions of the Job", name, s.env(name))
	}
	return 0, fmt.Errorf("%s is %q, not a number, although other variables of %s are set; set it, or set %s and %s, which come first",
		name, s.env(name), s.launcher.name, jobenv.Rank, jobenv.Size)
}

// Alone reports whether the process has nobody to meet.
func (s *Seat) Alone() bool { return s.Rank == 0 && s.Size == 1 && len(s.chosenVenues()) == 0 }

// chosenVenues returns the variables by which the user has said where to meet.
func (s *Seat) chosenVenues() []string {
	return slices.DeleteFunc([]string{jobenv.ID, jobenv.Addr, jobenv.IDFile, jobenv.Service}, func(name string) bool {
		return s.env(name) == "" || name == jobenv.Service && s.env(jobenv.ID) != "" // which has probably come from it
	})
}
