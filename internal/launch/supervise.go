package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/jobenv"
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

// A supervisor runs the ranks of one job. One goroutine both reaps and signals them,
// so it never signals an ID that has passed to another process.
type supervisor struct {
	service *bootstrap.Service
	id      bootstrap.ID
	family  *family
	output  *output

	running   map[int]int  // rank by process ID
	succeeded map[int]bool // ranks that have exited with 0
	termed    map[int]bool // ranks that have been sent SIGTERM or SIGKILL

	casualties *casualties // nil unless the job keeps going

	failure     error
	suspect     int // the rank that the first failed rank may have followed, or -1
	stopSteps   int
	nextStop    <-chan time.Time
	interrupted time.Time // when the first SIGINT came
	endSignal   os.Signal // the last signal that asked the job to end
	graceEnd    time.Time
}

// A change is the end of a child process or, on Unix, its stopping or going on.
type change struct {
	pid    int
	status syscall.WaitStatus
}

func supervise(ctx context.Context, job Job, argv []string, family *family, signals <-chan os.Signal) error {
	// A child takes its affinity from the thread that starts it, and dies with that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var options []bootstrap.Option
	if job.TLS {
		options = append(options, bootstrap.WithTLS())
	}
	service, err := bootstrap.Listen("", options...)
	if err != nil {
		return err
	}
	defer func() { _ = service.Close() }()
	id, err := service.NewID()
	if err != nil {
		return err
	}
	s := &supervisor{
		service: service, id: id, family: family, output: newOutput(os.Stdout, os.Stderr),
		running: map[int]int{}, succeeded: map[int]bool{}, termed: map[int]bool{}, suspect: -1,
	}
	if job.KeepGoing {
		s.casualties = &casualties{stopped: map[int]bool{}}
	}
	if s.failure = s.startRanks(ctx, job, argv); s.failure == nil {
		s.watch(ctx, signals)
	}
	family.killAll()
	s.drainOutput(ctx, signals)
	if code := s.casualtyCode(); code != 0 {
		return &ExitError{Code: code} // it has been reported
	}
	if s.failure == nil {
		return ctx.Err()
	}
	if s.succeeded[s.suspect] {
		return withCause(s.failure, s.suspect)
	}
	return s.failure
}

func (s *supervisor) startRanks(ctx context.Context, job Job, argv []string) error {
	env := append(os.Environ(),
		jobenv.Size+"="+strconv.Itoa(job.Ranks), jobenv.ID+"="+s.id.Text(), jobenv.Transport+"="+job.Transport)
	procs := max(1, runtime.GOMAXPROCS(0)/job.Ranks)
	shares := make([][]int, job.Ranks)
	if !job.NoBind {
		shares = divideCPUs(usableCores(), job.Ranks)
	}
	if len(shares[0]) > 0 {
		procs = min(procs, len(shares[0]))
	}
	if os.Getenv("GOMAXPROCS") == "" {
		env = append(env, "GOMAXPROCS="+strconv.Itoa(procs))
	}
	if os.Getenv(jobenv.Log) == "" {
		env = append(env, jobenv.Log+"=warn") // shows stalls
	}

	for rank := 0; rank < job.Ranks && ctx.Err() == nil; rank++ {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env = append(slices.Clip(env), jobenv.Rank+"="+strconv.Itoa(rank), jobenv.LocalRank+"="+strconv.Itoa(rank))
		if err := s.startRank(cmd, rank, job.Tag, shares[rank]); err != nil {
			return fmt.Errorf("cannot start rank %d: %w%s", rank, err, startAdvice(err))
		}
	}
	return nil
}

func startAdvice(err error) string {
	switch {
	case errors.Is(err, syscall.EMFILE):
		return "; the launcher needs 3 descriptors a rank, so raise ulimit -n or start fewer ranks"
	case errors.Is(err, syscall.ENOEXEC):
		return "; give a program built for this machine, or a script that starts with #!"
	}
	return ""
}

func (s *supervisor) startRank(cmd *exec.Cmd, rank int, tagged bool, cpus []int) error {
	var tag string
	if tagged {
		tag = fmt.Sprintf("[%d] ", rank)
	}
	hasStdin := rank == 0
	if hasStdin {
		cmd.Stdin = os.Stdin
	}
	stdout, err := s.output.pipe(s.output.stdout, tag, hasStdin)
	if err != nil {
		return err
	}
	defer func() { _ = stdout.Close() }()
	stderr := stdout // one pipe keeps a rank's lines in order where they end up together
	if s.output.stderr != s.output.stdout {
		if stderr, err = s.output.pipe(s.output.stderr, tag, hasStdin); err != nil {
			return err
		}
		defer func() { _ = stderr.Close() }()
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, stderr, childAttributes()

	defer pinThread(cpus)()
	pid, err := s.family.start(cmd)
	if err == nil {
		s.running[pid] = rank
	}
	return err
}

// watch returns when every rank has ended, or ctx has.
func (s *supervisor) watch(ctx context.Context, signals <-chan os.Signal) {
	for len(s.running) > 0 {
		select {
		case <-s.family.changed:
			s.reap()
		case sig := <-signals:
			s.forward(sig)
		case err := <-s.output.failed:
			if s.fail(outputFailure(err)) {
				s.stopStep()
			}
		case <-s.nextStop:
			s.stopStep()
		case <-ctx.Done():
			return
		}
	}
}

func (s *supervisor) reap() {
	before := len(s.running)
	for _, c := range s.family.reap() {
		rank, isRank := s.running[c.pid]
		switch {
		case !isRank: // an adopted orphan
		case c.ended():
			s.exited(rank, c)
		case s.casualties != nil:
			s.casualties.stopped[c.pid] = c.stopped()
		}
	}
	if s.casualties != nil {
		s.killStragglers(len(s.running) < before)
	}
}

func (c change) ended() bool { return c.status.Exited() || c.status.Signaled() }

func (s *supervisor) exited(rank int, c change) {
	delete(s.running, c.pid)
	s.service.Exited(s.id, rank)
	failure := rankFailure(rank, c.status)
	switch {
	case failure == nil:
		s.succeeded[rank] = true
	case s.casualties != nil && s.failure == nil && s.endSignal == nil:
		s.tolerate(failure, c.status.Signaled())
	case s.fail(failure):
		// Ranks that fail because of another often end before it does.
		if culprit, ok := s.service.Culprit(s.id); ok {
			s.suspect = culprit
		}
	case rank == s.suspect && !s.termed[rank]:
		s.failure = failure
	}
}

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
	for pid, rank := range s.running {
		if !s.termed[rank] && (rank != s.suspect || s.stopSteps == 2) {
			s.termed[rank] = true
			s.family.signal(pid, syscall.SIGTERM)
		}
	}
	s.nextStop = time.After(stopInterval)
}

func (s *supervisor) forward(sig os.Signal) {
	if asksToEnd(sig) {
		s.endSignal, s.graceEnd = sig, time.Now().Add(signalGrace)
	}
	if s.casualties != nil {
		s.casualties.noteSignal(sig)
	}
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
	for pid, rank := range s.running {
		s.termed[rank] = s.termed[rank] || sig == syscall.SIGTERM || sig == syscall.SIGKILL
		s.family.signal(pid, sig)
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
