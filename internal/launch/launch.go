// Package launch starts the ranks of a job and looks after them until the last has ended.
//
// On Unix the work is done by a keeper: a second copy of the calling executable, in a session of its own.
// The caller only relays signals to it, so the keeper can clean up however the caller dies.
//
// For each other host the keeper runs one ssh, copies the executable there to act as the host's agent, and talks to that
// through ssh's standard streams. The keeper's supervisor decides for all ranks; it and each agent run theirs as a crew.
//
// Importing this package is what lets an executable act as a keeper or an agent.
package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/launch/hostlist"
	"github.com/tutti/tutti/internal/profile"
)

// workDirPrefix starts the name of a job's temporary directory on each host.
const workDirPrefix = "tutti-run-"

// A Job describes what to run. Its ranks share the caller's standard streams and, on this host, its environment and directory.
type Job struct {
	Path      string   // an executable, a Go package, or a .go file; further .go files lead Args
	Args      []string // the program's arguments
	Ranks     int
	Hosts     []hostlist.Share // where each rank runs; none means all on this host
	SSH       string           // a shell command to use in place of ssh
	Env       []string         // NAME=VALUE, or a NAME of the caller's, to set for every rank
	Transport string           // as for jobenv.ParseTransports; empty leaves the choice to the environment
	Tag       bool             // start each line of output with "[RANK] "
	NoBind    bool             // do not pin ranks to CPUs
	KeepGoing bool             // a rank's failure does not stop the others
	TLS       bool             // encrypt the job's TCP connections
	Tuning    string           // a file to load; empty leaves that to the environment
	Output    profile.Output   // likewise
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
func Run(ctx context.Context, job Job) error { return RunTo(ctx, job, os.Stdout) }

// RunTo is Run with another standard output for the ranks.
func RunTo(ctx context.Context, job Job, stdout *os.File) error {
	if err := CheckRanks(job.Ranks); err != nil {
		return err
	}
	passed, err := passedOn(job.Env)
	if err != nil {
		return err
	}
	if passed, err = job.withFiles(passed); err != nil {
		return err
	}
	source := "--transport"
	if job.Transport == "" {
		source, job.Transport = jobenv.Transport, cmp.Or(passed.get(jobenv.Transport), "auto")
	}
	if _, err := jobenv.ParseTransports(source, job.Transport); err != nil {
		return err
	}
	// Only the name is chosen here, so that no directory exists before there is a keeper to remove it.
	buildDir, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("GOTMPDIR"), os.TempDir()), workDirPrefix+rand.Text()))
	if err != nil {
		return err
	}
	err = runGuarded(ctx, plan{Job: job, Passed: passed, BuildDir: buildDir, stdout: stdout})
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

// A plan is a checked job, as handed to the keeper.
type plan struct {
	Job
	Passed   environment
	BuildDir string
	stdout   *os.File // nil in a keeper, whose own it is
}

// execute does the whole job in this process, and treats all of the process's children as the job's.
func (p plan) execute(ctx context.Context, signals <-chan os.Signal) error {
	defer func() { _ = os.RemoveAll(p.BuildDir) }()
	family, err := newFamily()
	if err != nil {
		return err
	}
	defer family.killAll()

	hosts, err := sortHosts(ctx, p.Job)
	if err != nil {
		return err
	}
	defer hosts.hangUp()
	var prog program
	err = unlessSignalled(ctx, signals, func(ctx context.Context) (err error) {
		if prog, err = findProgram(ctx, p.Path, p.Args, p.BuildDir, len(hosts.localRanks) > 0); err != nil {
			return err
		}
		return hosts.connect(ctx, p, prog)
	})
	if err != nil {
		return err
	}
	return supervise(ctx, p, prog, hosts, family, signals)
}

// unlessSignalled runs prepare, and cancels it if a signal asks the job to end.
func unlessSignalled(ctx context.Context, signals <-chan os.Signal, prepare func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = prepare(ctx)
	}()
	for {
		select {
		case <-done:
			return err
		case sig := <-signals:
			if asksToEnd(sig) {
				cancel()
				<-done
				return signalled(sig, "before any rank started")
			}
		}
	}
}
