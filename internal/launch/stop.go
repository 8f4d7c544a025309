package launch

import (
	"context"
	"os"
	"syscall"
	"time"
)

const (
	// After a failure, one step is taken each stopInterval: SIGTERM to all but the suspect, then to it, then SIGKILL.
	stopInterval = time.Second
	// Once a signal has asked the job to end, a reader that takes no output can delay the end by only this long.
	signalledOutputWait = 5 * time.Second
	// Ranks that a signal has asked to end may be saving their work, so for this long a failure does not stop them.
	signalGrace = 30 * time.Second
	// A second SIGINT this soon is an echo of the first: timeout(1) signals its child and then the child's group.
	interruptEcho = 100 * time.Millisecond
)

// fail begins to stop the job, and reports whether this is its first failure.
func (s *supervisor) fail(failure error) bool {
	if s.failure != nil {
		return false
	}
	s.failure, s.nextStop = failure, time.After(max(stopInterval, time.Until(s.graceEnd)))
	return true
}

func (s *supervisor) stopStep() {
	s.stopSteps++
	if s.stopSteps > 2 {
		s.send(syscall.SIGKILL)
		return
	}
	s.sendTo(syscall.SIGTERM, func(rank int) bool { return !s.termed[rank] && (rank != s.suspect || s.stopSteps == 2) })
	s.nextStop = time.After(stopInterval)
}

func (s *supervisor) forward(sig os.Signal) {
	if asksToEnd(sig) {
		s.endSignal, s.graceEnd = sig, time.Now().Add(signalGrace)
	}
	s.stopped.noteSignal(sig)
	switch {
	case sig != os.Interrupt:
	case s.interrupted.IsZero():
		s.interrupted = time.Now()
	case time.Since(s.interrupted) < interruptEcho:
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
			s.termed[rank] = s.termed[rank] || sig == syscall.SIGTERM || sig == syscall.SIGKILL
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
	if s.endSignal != nil {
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
			s.endSignal = sig
		case <-giveUp:
		case <-ctx.Done():
			return
		}
		s.fail(signalled(s.endSignal, "with output still unwritten"))
		return
	}
}
