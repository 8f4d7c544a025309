// Package launch starts the ranks of a job on this host and looks after them until the last has ended.
//
// On Unix the work is done by a keeper: a second copy of the calling executable, in a session of its own.
// The caller only relays signals to it, so the keeper can clean up however the caller dies.
// Importing this package is what lets an executable act as a keeper.
package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/jobenv"
)

// A Job describes what to run. Its ranks share the caller's environment, directory and standard streams.
type Job struct {
	Path      string   // an executable, a Go package, or a .go file; further .go files lead Args
	Args      []string // the program's arguments
	Ranks     int
	Transport string // as for jobenv.ParseTransports; empty leaves the choice to the environment
	Tag       bool   // start each line of output with "[RANK] "
	NoBind    bool   // do not pin ranks to CPUs
	KeepGoing bool   // a rank's failure does not stop the others
	TLS       bool   // encrypt the job's TCP connections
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
func Run(ctx context.Context, job Job) error {
	if job.Ranks < 1 || job.Ranks > bootstrap.MaxRanks {
		return fmt.Errorf("cannot run %d ranks; give a number of ranks from 1 to %d, as in --ranks 4", job.Ranks, bootstrap.MaxRanks)
	}
	source := "--transport"
	if job.Transport == "" {
		source, job.Transport = jobenv.Transport, cmp.Or(os.Getenv(jobenv.Transport), "auto")
	}
	if _, err := jobenv.ParseTransports(source, job.Transport); err != nil {
		return err
	}
	// Only the name is chosen here, so that no directory exists before there is a keeper to remove it.
	buildDir, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("GOTMPDIR"), os.TempDir()), "tutti-run-"+rand.Text()))
	if err != nil {
		return err
	}
	err = runGuarded(ctx, plan{Job: job, BuildDir: buildDir})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// A plan is a checked job, as handed to the keeper.
type plan struct {
	Job
	BuildDir string
}

// execute does the whole job in this process, and treats all of the process's children as the job's.
func (p plan) execute(ctx context.Context, signals <-chan os.Signal) error {
	defer func() { _ = os.RemoveAll(p.BuildDir) }()
	family, err := newFamily()
	if err != nil {
		return err
	}
	defer family.killAll()

	argv, err := p.commandUnlessSignalled(ctx, signals)
	if err != nil {
		return err
	}
	return supervise(ctx, p.Job, argv, family, signals)
}

func (p plan) commandUnlessSignalled(ctx context.Context, signals <-chan os.Signal) (argv []string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		argv, err = command(ctx, p.Path, p.Args, p.BuildDir)
	}()
	for {
		select {
		case <-done:
			return argv, err
		case sig := <-signals:
			if asksToEnd(sig) {
				cancel()
				<-done
				return nil, signalled(sig, "before any rank started")
			}
		}
	}
}
