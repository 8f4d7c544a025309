// Package launch starts the ranks of a job and supervises them until the last has ended.
//
// On Unix, up to four kinds of process take part. All are copies of the calling executable.
//
//   - The launcher is the caller. It relays signals to the supervisor, and looks after the terminal.
//   - The supervisor (rank-keeper in ps) runs the ranks of this host, and makes every decision for the whole job.
//     It has a session of its own, so it can clean up however the launcher dies.
//   - An agent (rank-agent) runs the ranks of one remote host. The supervisor copies it there with one ssh,
//     and talks to it through that ssh's standard streams.
//   - A watchdog (rank-guard) is an agent's parent. Each of the two cleans up if the other is killed.
//
// Importing this package is what lets an executable act in these roles. On Windows the launcher is the supervisor,
// and there are no remote hosts.
package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job/builtin"
	"github.com/tutti/tutti/internal/launch/hostlist"
	"github.com/tutti/tutti/internal/profile"
)

// workDirPrefix starts the name of a job's temporary directory on each host.
const workDirPrefix = "tutti-run-"

// A Job describes what to run. Its ranks share the caller's standard streams and, on this host, its environment and directory.
type Job struct {
	Path        string   // an executable, a Go package, or a .go file; further .go files lead Args
	Args        []string // the program's arguments
	Ranks       int
	Hosts       []hostlist.Share // where each rank runs; none means all on this host
	SSH         string           // a shell command to use in place of ssh
	Env         []string         // NAME=VALUE, or a NAME of the caller's, to set for every rank
	Transport   string           // as for builtin.ParseTransports; empty leaves the choice to the environment
	Tag         bool             // start each line of output with "[RANK] "
	NoBind      bool             // do not pin ranks to CPUs
	KeepGoing   bool             // a rank's failure does not stop the others
	MaxRestarts int              // how many times in all a lost rank is replaced
	Tuning      string           // a file to load; empty leaves that to the environment
	Output      profile.Output   // the profile and the timeline; empty leaves those to the environment
}

// An ExitError is a failed job, with the code that the launcher should exit with.
type ExitError struct {
	Code    int
	Message string // empty if there is nothing to say
}

// Error returns the message.
func (e *ExitError) Error() string { return e.Message }

// Run builds the job's program if need be, runs its ranks, and returns when they and all their descendants are gone.
// Meanwhile it forwards this process's signals to them. If ctx ends, they are killed and the error is ctx.Err().
// The failure of a rank is an [*ExitError].
func Run(ctx context.Context, job Job) error { return run(ctx, job, nil) }

// run gives the results that ranks send to take, unless that is nil.
func run(ctx context.Context, job Job, take func(json.RawMessage)) error {
	if err := CheckRanks(job.Ranks); err != nil {
		return err
	}
	if job.MaxRestarts < 0 {
		return fmt.Errorf("cannot restart ranks %d times; give --max-restarts 0 or more", job.MaxRestarts)
	}
	inherited := ownEnv().exported()
	env, err := inherited.withRequests(job.Env)
	if err != nil {
		return err
	}
	if job.MaxRestarts > 0 {
		env = env.withDefault(jobenv.MinRanks, strconv.Itoa(job.Ranks))
	}
	if env, err = job.withFiles(env); err != nil {
		return err
	}
	source := "--transport"
	if job.Transport == "" {
		source, job.Transport = jobenv.Transport, cmp.Or(env.get(jobenv.Transport), "auto")
	}
	if _, err := builtin.ParseTransports(source, job.Transport); err != nil {
		return err
	}
	// Only the name is chosen here, so that no directory exists before there is a supervisor to remove it.
	buildDir, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("GOTMPDIR"), os.TempDir()), workDirPrefix+rand.Text()))
	if err != nil {
		return err
	}
	err = runSupervised(ctx, jobSpec{
		Path: control.RawString(job.Path), Args: convert[control.RawString](job.Args), Env: env.with(jobenv.Transport, job.Transport),
		Ranks: job.Ranks, Hosts: job.Hosts, SSH: control.RawString(job.SSH), BuildDir: control.RawString(buildDir),
		Tag: job.Tag, Bind: !job.NoBind, KeepGoing: job.KeepGoing, MaxRestarts: job.MaxRestarts, Inherited: inherited, Results: take != nil,
	}, take)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// CheckRanks returns an error unless a job can have that many ranks.
func CheckRanks(ranks int) error {
	if ranks < 1 || ranks > control.MaxRanks {
		return fmt.Errorf("cannot run %d ranks; give a number of ranks from 1 to %d, as in --ranks 4", ranks, control.MaxRanks)
	}
	return nil
}
