package launch

import (
	"context"
	"os"
	"syscall"
	"time"
)

const (
	// After a failure, one step is taken each shutdownInterval: SIGTERM to all but the suspect, then to it, then SIGKILL.
	shutdownInterval = time.Second
	// Once a signal has asked the job to end, a reader that takes no output can delay the end by only this long.
	signalledOutputWait = 5 * time.Second
	// Ranks that a signal has asked to end may be saving their work, so for this long a failure does not end them.
	signalGrace = 30 * time.Second
	// A second SIGINT this soon is a duplicate of the first: timeout(1) signals its child and then the child's group.
	duplicateInterrupt = 100 * time.Millisecond
)

// A shutdown is how far the supervisor has got with ending a job early.
type shutdown struct {
	steps       int              // taken so far
	next        <-chan time.Time // nil until there is a failure
	signal      os.Signal        // the last signal that asked the job to end
	graceEnd    time.Time        // no step is scheduled before this
	interrupted time.Time        // when the first SIGINT came
}

// fail begins the shutdown, and reports whether this is its first failure.
func (s *supervisor) fail(failure error) bool {
	if s.failure != nil {
		return false
	}
	s.failure, s.shutdown.next = failure, time.After(max(shutdownInterval, time.Until(s.shutdown.graceEnd)))
	return true
}

func (s *supervisor) shutdownStep() {
	s.shutdown.steps++
	if s.shutdown.steps > 2 {
		s.send(syscall.SIGKILL)
		return
	}
	s.sendTo(syscall.SIGTERM, func(rank int) bool { return !s.terminated[rank] && (rank != s.suspect || s.shutdown.steps == 2) })
	s.shutdown.next = time.After(shutdownInterval)
}

func (s *supervisor) forwardSignal(sig os.Signal) {
	if suspends(sig) && s.stopped.suspended {
		return
	}
	if asksToEnd(sig) {
		s.shutdown.signal, s.shutdown.graceEnd = sig, time.Now().Add(signalGrace)
	}
	s.stopped.noteSignal(sig)
	switch {
	case sig != os.Interrupt:
	case s.shutdown.interrupted.IsZero():
		s.shutdown.interrupted = time.Now()
	case time.Since(s.shutdown.interrupted) < duplicateInterrupt:
		return
	default:
		s.fail(signalled(sig, "for the second time, and killed the ranks"))
		sig = syscall.SIGKILL
	}
	s.send(sig.(syscall.Signal))
}

func (s *supervisor) send(sig syscall.Signal) {
	s.sendTo(sig, func(int) bool { return true })
}

func (s *supervisor) sendTo(sig syscall.Signal, chosen func(rank int) bool) {
	ranksAt := map[site][]int{}
	for rank, at := range s.running {
		if chosen(rank) {
			s.terminated[rank] = s.terminated[rank] || sig == syscall.SIGTERM || sig == syscall.SIGKILL
			ranksAt[at] = append(ranksAt[at], rank)
		}
	}
	for at, ranks := range ranksAt {
		at.signal(ranks, sig)
	}
}

// drainOutput waits for the last of the ranks' output to be written.
func (s *supervisor) drainOutput(ctx context.Context, signals <-chan os.Signal) {
	done := s.output.finish(s.failure != nil)
	var giveUp <-chan time.Time
	if s.shutdown.signal != nil {
		giveUp = time.After(signalledOutputWait)
	}
	for {
		select {
		case <-done:
			select {
			case err := <-s.output.failed:
				s.fail(outputFailure(err))
			default:
			}
			if err := s.hosts.lostOutput(); err != nil {
				s.fail(err)
			}
			return
		case sig := <-signals:
			if !asksToEnd(sig) {
				continue
			}
			s.shutdown.signal = sig
		case <-giveUp:
		case <-ctx.Done():
			return
		}
		s.fail(signalled(s.shutdown.signal, "with output still unwritten"))
		return
	}
}
