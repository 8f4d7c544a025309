package discover

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/secure"
)

// A method is a way for ranks to find their bootstrap service.
type method interface {
	// prepare does rank 0's part, and returns the service if it has started one. The caller closes that, also after an error.
	prepare(ctx context.Context, r *job.Rank) (*control.Service, error)
	// find returns the IDs under which the service may be found, the likeliest first.
	// It returns a refusal as Unavailable if it is worth asking again.
	find(ctx context.Context) ([]control.ID, error)
	// cleanUp undoes prepare, except for the service, once the job has formed or has failed to.
	cleanUp()
	// describe says what is waited for, and what to check if it never comes.
	describe() (awaited, advice string)
}

// A discovery is one rank's search for its job.
type discovery struct {
	rank, size int
	method     method
	tls        secure.Mode
	wait       time.Duration // zero is for ever
	origin     string        // why the process counts as a rank, if that may be a surprise
}

// discovery chooses how the ranks will find each other, or says what the user must set so that they can.
// sharedPort, unless 0, may be the only port that is open.
func (e *RankEnv) discovery(sharedPort uint16) (d discovery, err error) {
	d = discovery{rank: e.Rank, size: e.Size}
	if e.env(jobenv.ID) == "" {
		d.origin = fmt.Sprintf("this process is a rank because it has %s; if those are left from another job, unset them, or set %s=0 and %s=1 to run alone",
			e.launcher.describe(e.env), jobenv.Rank, jobenv.Size)
	}
	if d.tls, err = e.env.TLS(); err != nil {
		return d, err
	}
	if d.wait, err = e.env.Duration(jobenv.Wait, jobenv.DefaultWait); err != nil {
		return d, err
	}
	switch chosen := e.chosenMethods(); len(chosen) {
	case 0:
		if d.method, err = e.methodFromLauncher(sharedPort); err != nil {
			err = fmt.Errorf("%w (%s)", err, d.origin)
		}
	case 1:
		d.method, err = e.methodFromUser(chosen[0])
	default:
		err = fmt.Errorf("both %s and %s are set, and each says where the ranks are to meet; unset one", chosen[0], chosen[1])
	}
	return d, err
}

func (e *RankEnv) methodFromUser(variable string) (v method, err error) {
	value, secret, name := strings.TrimSpace(e.env(variable)), e.env(jobenv.Secret), e.jobName()
	switch {
	case variable == jobenv.ID:
		return parseGivenID(value)
	case variable == jobenv.IDFile:
		return e.announce(&idFile{path: value, job: name}), nil
	case secret == "":
		return nil, e.noSecretError()
	case variable == jobenv.Addr:
		v, err = newFixedPort(value, secret, name, false)
	case name == "":
		return nil, fmt.Errorf("%s is not set, so the service at %s cannot tell this job from others; give all its ranks one name of its own",
			jobenv.Job, value)
	default:
		if e.env(jobenv.Job) == "" {
			name += " " + e.rank0Host // a torchrun job's name is unique only together with its host
		}
		v, err = newIDService(value, secret, name)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return v, nil
}

func (e *RankEnv) methodFromLauncher(sharedPort uint16) (method, error) {
	secret, name := e.env(jobenv.Secret), e.jobName()
	switch {
	case e.pmiFD != "":
		return e.announce(&pmiStore{fd: e.pmiFD}), nil
	case e.oneHost && name != "" && runtime.GOOS == "linux" && (secret == "" || e.rank0Host == ""):
		return e.announce(newLocalSocket(name)), nil
	case e.rank0HostErr != nil:
		return nil, e.noMethodError(e.rank0HostErr.Error())
	case e.rank0Host == "":
		return nil, e.noMethodError(fmt.Sprintf("%s=%d makes this one of several ranks, but nothing says where they are to meet", e.launcher.size, e.Size))
	case secret == "":
		return nil, e.noSecretError()
	}
	v, err := e.atRank0Host(secret, name, sharedPort)
	if err == nil {
		v.slurmNode = e.launcher.name == "srun"
	}
	return v, err
}

func (e *RankEnv) atRank0Host(secret, name string, sharedPort uint16) (*atAddress, error) {
	switch {
	case e.port == "" && sharedPort != 0:
		return newFixedPort(net.JoinHostPort(e.rank0Host, strconv.Itoa(int(sharedPort))), secret, name, !e.oneHost)
	case e.port == "":
		return newDerivedPorts(e.rank0Host, secret, name, !e.oneHost)
	}
	v, err := newFixedPort(net.JoinHostPort(e.rank0Host, e.port), secret, name, !e.oneHost)
	if err != nil {
		return nil, fmt.Errorf("MASTER_ADDR and MASTER_PORT: %w", err)
	}
	return v, nil
}

// jobName joins the launcher's name for the job and the user's, since steps that run side by side inherit the same variables.
func (e *RankEnv) jobName() string { return strings.TrimSpace(e.name + " " + e.env(jobenv.Job)) }

func (e *RankEnv) announce(b store) method {
	return &announced{store: b, oneHost: e.oneHost}
}

func (e *RankEnv) noMethodError(why string) error {
	return fmt.Errorf("%s; set %s to a path on a disk that all hosts share, or %s to a free host:port of rank 0 and %s to a random word; %s",
		why, jobenv.IDFile, jobenv.Addr, jobenv.Secret, e.launcher.advice)
}

func (e *RankEnv) noSecretError() error {
	return fmt.Errorf("%s is not set, and without one anybody could join the job; make a long, random one, as with openssl rand -hex 16; %s",
		jobenv.Secret, e.launcher.advice)
}

func unavailable(format string, args ...any) error {
	return control.Refuse(control.Unavailable, control.NoRank, fmt.Sprintf(format, args...))
}
