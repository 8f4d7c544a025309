package comm

import (
	"fmt"
	"os"
	"strconv"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/jobenv"
)

const envAdvice = "start the program with tutti run, or set all of " +
	jobenv.Rank + ", " + jobenv.Size + ", " + jobenv.Addr + " and " + jobenv.Secret

// A seat is a process's place in a job.
type seat struct {
	id         bootstrap.ID
	rank, size int
	addr       string // where rank 0 is to host the service, if the ranks are started by hand
}

func envDescribesJob() bool {
	return os.Getenv(jobenv.Rank)+os.Getenv(jobenv.Size)+os.Getenv(jobenv.ID)+os.Getenv(jobenv.Addr) != ""
}

func seatFromEnv() (s seat, err error) {
	if s.rank, err = numberFromEnv(jobenv.Rank); err != nil {
		return s, err
	}
	if s.size, err = numberFromEnv(jobenv.Size); err != nil {
		return s, err
	}
	s.addr = os.Getenv(jobenv.Addr)
	s.id, err = idFromEnv(s.addr)
	return s, err
}

func numberFromEnv(name string) (int, error) {
	n, err := strconv.Atoi(os.Getenv(name))
	if err != nil {
		return 0, fmt.Errorf("%s is %q, not a number; %s", name, os.Getenv(name), envAdvice)
	}
	return n, nil
}

func idFromEnv(addr string) (id bootstrap.ID, err error) {
	var tls bool
	if text := os.Getenv(jobenv.TLS); text != "" {
		if tls, err = strconv.ParseBool(text); err != nil {
			return id, fmt.Errorf("%s is %q; set it to 1 or 0", jobenv.TLS, text)
		}
	}
	text, secret := os.Getenv(jobenv.ID), os.Getenv(jobenv.Secret)
	switch {
	case text != "" && addr != "":
		return id, fmt.Errorf("both %s and %s are set; unset the first to start ranks by hand, or the second to use a launcher", jobenv.ID, jobenv.Addr)
	case text != "":
		if id, err = bootstrap.ParseID(text); err != nil {
			return id, fmt.Errorf("%s: %w; %s", jobenv.ID, err, envAdvice)
		}
		if tls && !id.TLS() {
			return id, fmt.Errorf("%s asks for TLS, but the job of %s has none; use tutti run --tls, or unset %[1]s", jobenv.TLS, jobenv.ID)
		}
		return id, nil
	case addr == "":
		return id, fmt.Errorf("neither %s nor %s is set, so the ranks cannot find each other; %s", jobenv.ID, jobenv.Addr, envAdvice)
	case secret == "":
		return id, fmt.Errorf("%s is not set; give every rank the same long, random one", jobenv.Secret)
	}
	if id, err = bootstrap.SharedID(addr, secret, tls); err != nil {
		return id, fmt.Errorf("%s: %w", jobenv.Addr, err)
	}
	return id, nil
}
