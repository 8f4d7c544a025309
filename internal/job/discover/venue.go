package discover

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job"
)

// A venue is a way for ranks to find one bootstrap service.
type venue interface {
	// prepare does rank 0's part, which may be to start o.Service. The caller closes that, also after an error.
	prepare(ctx context.Context, o *job.Options) error
	// find returns the IDs under which the service may be found, the likeliest first.
	// It returns a refusal as Unavailable if it is worth asking again.
	find(ctx context.Context) ([]control.ID, error)
	// tidy undoes prepare, but for the service, once the job has formed or failed to.
	tidy()
	// describe says what is waited for, and what to check if it never comes.
	describe() (awaited, advice string)
}

// defaultWait allows for a scheduler that starts ranks far apart.
const defaultWait = 10 * time.Minute

// A meeting is a seat with the way to the other ranks.
type meeting struct {
	rank, size int
	venue      venue
	wait       time.Duration // zero is for ever
}

// meeting says how the ranks will find each other, or what the user must set so that they can.
// sharedPort, unless 0, may be the only one that is open.
func (s *Seat) meeting(sharedPort uint16) (m meeting, err error) {
	m = meeting{rank: s.Rank, size: s.Size}
	tls, err := s.env.Bool(jobenv.TLS)
	if err != nil {
		return m, err
	}
	if m.wait, err = s.env.Duration(jobenv.Wait, defaultWait); err != nil {
		return m, err
	}
	switch chosen := s.chosenVenues(); len(chosen) {
	case 0:
		m.venue, err = s.launchersVenue(tls, sharedPort)
	case 1:
		m.venue, err = s.usersVenue(chosen[0], tls)
	default:
		err = fmt.Errorf("both %s and %s are set, and each says where the ranks are to meet; unset one", chosen[0], chosen[1])
	}
	return m, err
}

func (s *Seat) usersVenue(variable string, tls bool) (v venue, err error) {
	value, secret, name := strings.TrimSpace(s.env(variable)), s.env(jobenv.Secret), s.jobName()
	switch {
	case variable == jobenv.ID:
		return parseGiven(value, tls)
	case variable == jobenv.IDFile:
		return s.invite(&idFile{path: value, job: name}, tls), nil
	case secret == "":
		return nil, s.lacksSecret()
	case variable == jobenv.Addr:
		v, err = newFixedPort(value, secret, name, tls, false)
	case name == "":
		return nil, fmt.Errorf("%s is not set, so the service at %s cannot tell this job from others; give all its ranks one name of its own",
			jobenv.Job, value)
	default:
		if s.env(jobenv.Job) == "" {
			name += " " + s.head // only with its host is the name of a torchrun job unique
		}
		v, err = newRequested(bootstrap.Request{Addr: value, Secret: secret, Name: name, TLS: tls})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return v, nil
}

func (s *Seat) launchersVenue(tls bool, sharedPort uint16) (venue, error) {
	secret, name := s.env(jobenv.Secret), s.jobName()
	switch {
	case s.pmiFD != "":
		return s.invite(&pmiStore{fd: s.pmiFD}, tls), nil
	case s.oneHost && name != "" && runtime.GOOS == "linux" && (secret == "" || s.head == ""):
		return s.invite(newLocalSocket(name), tls), nil
	case s.headless != nil:
		return nil, s.lacksVenue(s.headless.Error())
	case s.head == "":
		return nil, s.lacksVenue(fmt.Sprintf("%s=%d makes this one of several ranks, but nothing says where they are to meet", s.launcher.size, s.Size))
	case secret == "":
		return nil, s.lacksSecret()
	case s.port == "" && sharedPort != 0:
		return newFixedPort(net.JoinHostPort(s.head, strconv.Itoa(int(sharedPort))), secret, name, tls, !s.oneHost)
	case s.port == "":
		return newDerivedPorts(s.head, secret, name, tls, !s.oneHost)
	}
	v, err := newFixedPort(net.JoinHostPort(s.head, s.port), secret, name, tls, !s.oneHost)
	if err != nil {
		return nil, fmt.Errorf("MASTER_ADDR and MASTER_PORT: %w", err)
	}
	return v, nil
}

// jobName has both the launcher's and the user's, since steps that run side by side inherit the same variables.
func (s *Seat) jobName() string { return strings.TrimSpace(s.name + " " + s.env(jobenv.Job)) }

func (s *Seat) invite(b board, tls bool) venue {
	return &invited{board: b, tls: tls, oneHost: s.oneHost}
}

func (s *Seat) lacksVenue(why string) error {
	return fmt.Errorf("%s; set %s to a path on a disk that all hosts share, or %s to a free host:port of rank 0 and %s to a random word; %s",
		why, jobenv.IDFile, jobenv.Addr, jobenv.Secret, s.launcher.advice)
}

func (s *Seat) lacksSecret() error {
	return fmt.Errorf("%s is not set, and without one anybody could join the job; make a long, random one, as with openssl rand -hex 16; %s",
		jobenv.Secret, s.launcher.advice)
}

func absent(format string, args ...any) error {
	return control.Refuse(control.Unavailable, control.NoRank, fmt.Sprintf(format, args...))
}
