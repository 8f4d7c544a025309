package control

import (
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// Jobs is what launchers and hosting ranks can do with a service, beyond its public methods.
type Jobs interface {
	// Serve starts a job with an ID from [SharedID]. A service takes one job with each such ID.
	Serve(id ID) error
	// Done returns a channel that is closed once the job has failed, or all its ranks have left.
	Done(id ID) <-chan struct{}
	// Exited tells the job that a rank's process is gone. If the rank never joined, present and future joiners get
	// an error that names it. If it did, Exited waits, at most a second, until the service has read all that the rank
	// sent, so that Culprit takes it into account.
	Exited(id ID, rank int)
	// Decline is [Session.Decline] on behalf of a rank. It does nothing if that has joined, and reports whether it has.
	Decline(id ID, rank int, why string) (joined bool)
	// Culprit returns the rank blamed by the job's first Lost or Aborted event, or the rank whose going kept the job
	// from forming. It answers for running jobs and for the last 1,024 that ended, also once the service is closed.
	Culprit(id ID) (rank int, ok bool)
	// Resume starts to serve a job that has outlived another service. Events wait for the ranks that have yet to come.
	// While there are such, it asks now and then whether one is alive, and else it is lost. Then it closes arrived.
	Resume(job Remainder, alive func(rank int) bool) (id ID, arrived <-chan struct{}, err error)
}

// A Remainder is a job whose service has gone.
type Remainder struct {
	Ranks []Pulse
	Left  map[int][]byte // the ranks that have, and their last words where those are known
}

// A Pulse is what it takes to tell whether a rank is silent.
type Pulse struct {
	Silence time.Duration
	Process heartbeat.Process
}

// A Handle holds Jobs. It has no exported methods, so it adds nothing to the API of the service, which embeds one.
type Handle struct{ jobs Jobs }

// Hold returns the Handle of jobs.
func Hold(jobs Jobs) Handle { return Handle{jobs} }

func (h Handle) held() Jobs { return h.jobs }

// JobsOf returns the jobs of a *bootstrap.Service.
func JobsOf(service interface{ held() Jobs }) Jobs { return service.held() }
