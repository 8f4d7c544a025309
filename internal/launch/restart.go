package launch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"syscall"

	"github.com/tutti/tutti/internal/base/ranklist"
)

// restarts is the supervisor's account of replacing lost ranks.
type restarts struct {
	used, limit int
	lastCode    int         // of the latest rank that was lost
	exitCodes   map[int]int // of the ranks whose last process exited by itself
	dismissed   bool        // the ranks that remain have been killed, since nobody was left to admit them
}

// replaces reports whether a loss now would be met by a replacement, or by the failure of the job for lack of one.
func (s *supervisor) replaces() bool {
	return s.restarts.limit > 0 && len(s.succeeded) == 0 && s.tolerates()
}

// replace starts new processes for ranks that have been lost at a site. That is nil if it is lost too.
func (s *supervisor) replace(ranks []int, at site, loss *ExitError) {
	r := &s.restarts
	r.lastCode = loss.Code
	switch {
	case r.used+len(ranks) > r.limit:
		s.fail(&ExitError{loss.Code, fmt.Sprintf("%s, and --max-restarts %d allows no more than the %d so far", loss.Message, r.limit, r.used)})
		return
	case len(s.running) == 0:
		s.fail(&ExitError{loss.Code, loss.Message + "; " + stateLost})
		return
	}
	for _, rank := range ranks {
		to := at
		if to == nil {
			to = s.leastLoaded()
		}
		r.used++
		s.running[rank] = to
		s.output.report(fmt.Sprintf("%s; restarting rank %d%s (%d of %d)", loss.Message, rank, s.onHost(rank), r.used, r.limit))
		if err := to.restart(rank); err != nil {
			s.forget(rank)
			s.fail(err)
			return
		}
	}
}

// leastLoaded returns the site that has the fewest ranks beyond those that it began with. Some rank must be running.
func (s *supervisor) leastLoaded() site {
	extra := map[site]int{}
	for _, at := range s.running {
		extra[at]++
	}
	var best site
	consider := func(at site, began int) {
		if _, inUse := extra[at]; inUse {
			if extra[at] -= began; best == nil || extra[at] < extra[best] {
				best = at
			}
		}
	}
	consider(s.local, len(s.hosts.local))
	for _, h := range s.hosts.remote {
		consider(h, len(h.Ranks))
	}
	return best
}

const stateLost = "all ranks that held the job's state are lost"

// dismissWaiting ends a job in which all processes wait to be admitted, so that none can admit the others.
func (s *supervisor) dismissWaiting() {
	waiting, over := s.service.Waiting(s.id), len(s.succeeded) > 0
	if len(waiting) == 0 || s.failure != nil || s.stopped.suspended || s.restarts.dismissed {
		return
	}
	for rank := range s.running {
		_, isStopped := s.stopped.ranks[rank]
		if leftBehind := isStopped && over; !leftBehind && !slices.Contains(waiting, rank) {
			return
		}
	}
	if !over {
		s.fail(&ExitError{max(s.restarts.lastCode, 1), stateLost + ", so nobody is left to admit those that wait to join"})
	} else {
		for _, rank := range slices.Sorted(slices.Values(waiting)) { // no replacement has made up for these failures
			s.exitCode = cmp.Or(s.exitCode, s.restarts.exitCodes[rank])
		}
		s.output.report(fmt.Sprintf("the job is over, so %s will not join it", ranklist.Format(slices.Sorted(maps.Keys(s.running)))))
	}
	s.restarts.dismissed = true
	s.send(syscall.SIGKILL)
}
