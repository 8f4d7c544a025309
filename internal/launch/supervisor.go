package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
)

// A site is where some of a job's ranks run: localRanks or a remoteHost.
type site interface {
	signal(ranks []int, sig syscall.Signal)
	restart(rank int) error
}

// pollInterval is how often the supervisor looks at what sends it no event. It is below the shortest silence limit.
const pollInterval = 200 * time.Millisecond

// A supervisor follows the ranks of one job, wherever they run, and decides how the job ends.
// One goroutine runs all its methods.
type supervisor struct {
	service *control.Service
	id      control.ID
	output  *output
	local   *localRanks
	hosts   *hosts

	running    map[int]site // by rank
	succeeded  map[int]bool // ranks that have exited with 0
	terminated map[int]bool // ranks that have been sent SIGTERM or SIGKILL

	stopped  stoppedRanks
	restarts restarts

	keepGoing  bool // failures are tolerated, and the next two decide the exit code
	exitCode   int  // of the first rank that exited with an error
	killedCode int  // of the first that was killed, or lost with its host

	failure  error // the one that the job will end with
	suspect  int   // the rank that may have caused the first failure, or -1
	shutdown shutdown
}

// execute does the whole job in this process, and treats all of the process's children as the job's.
func (p jobSpec) execute(ctx context.Context, take func(json.RawMessage), signals <-chan os.Signal) error {
	defer func() { _ = os.RemoveAll(string(p.BuildDir)) }()
	groups, err := newProcessGroups()
	if err != nil {
		return err
	}
	defer groups.killAll()

	hosts, err := sortHosts(ctx, p.Ranks, p.Hosts)
	if err != nil {
		return err
	}
	defer hosts.disconnect()
	var prog program
	err = unlessSignalled(ctx, signals, func(ctx context.Context) (err error) {
		if prog, err = findProgram(ctx, string(p.Path), convert[string](p.Args), string(p.BuildDir), len(hosts.local) > 0); err != nil {
			return err
		}
		return hosts.connect(ctx, p, prog)
	})
	if err != nil {
		return err
	}
	return supervise(ctx, p, prog, hosts, groups, take, signals)
}

// unlessSignalled runs prepare, and cancels it if a signal asks the job to end. It does not return while the job is suspended.
func unlessSignalled(ctx context.Context, signals <-chan os.Signal, prepare func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error)
	go func() { done <- prepare(ctx) }()
	for prepared := done; ; {
		select {
		case err := <-prepared:
			return err
		case <-ctx.Done():
			return cmp.Or(<-done, ctx.Err())
		case sig := <-signals:
			switch {
			case asksToEnd(sig):
				cancel()
				<-done
				return signalled(sig, "before any rank started")
			case suspends(sig):
				prepared = nil
			case resumes(sig):
				prepared = done
			}
		}
	}
}

func supervise(ctx context.Context, p jobSpec, prog program, hosts *hosts, groups *processGroups, take func(json.RawMessage), signals <-chan os.Signal) error {
	runtime.LockOSThread() // see localRanks
	defer runtime.UnlockOSThread()

	tls, err := jobenv.Env(p.Env.get).TLS()
	if err != nil {
		return err
	}
	service, err := control.Listen("", control.ServiceConfig{TLS: tls})
	if err != nil {
		return err
	}
	defer func() { _ = service.Close() }()
	id, err := service.NewID()
	if err != nil {
		return err
	}
	service.Repeat(id)
	writeProfile, err := p.collectProfile(ctx, id)
	if err != nil {
		return err
	}
	stopResults, err := p.collectResults(ctx, id, take)
	if err != nil {
		return err
	}
	defer stopResults()
	output := newOutput(os.Stdout, os.Stderr, p.Tag)
	s := &supervisor{
		service: service, id: id, output: output, local: newLocalRanks(groups, os.Stdin, output.forwardPipe), hosts: hosts,
		running: map[int]site{}, succeeded: map[int]bool{}, terminated: map[int]bool{}, suspect: -1,
		stopped: stoppedRanks{limit: p.Env.silenceLimit(), ranks: map[int]time.Duration{}}, keepGoing: p.KeepGoing,
		restarts: restarts{limit: p.MaxRestarts, exitCodes: map[int]int{}},
	}
	defer s.local.claims.release()
	s.failure = s.startRanks(ctx, p, prog)
	if s.failure == nil {
		s.watch(ctx, signals)
	}
	hosts.finish()
	groups.killAll(hosts.sshPIDs()...)
	s.drainOutput(ctx, signals)
	if err := writeProfile(); err != nil && !s.fail(err) {
		fmt.Fprintln(os.Stderr, "tutti:", err)
	}
	return cmp.Or(s.outcome(), ctx.Err())
}

func (s *supervisor) startRanks(ctx context.Context, p jobSpec, prog program) error {
	assign := func(to site, ranks []int, address netip.Addr) assignment {
		for _, rank := range ranks {
			s.running[rank] = to
		}
		return assignment{
			Ranks: ranks, Args: convert[control.RawString](prog.args), Bind: p.Bind, MergeOutput: s.output.stdout == s.output.stderr,
			Env:       p.Env.with(jobenv.Size, strconv.Itoa(p.Ranks)).with(jobenv.ID, s.id.Text()),
			Inherited: p.Inherited, AmongHosts: len(ranks) < p.Ranks, Address: address,
		}
	}
	if len(s.hosts.local) > 0 {
		if err := s.local.start(ctx, prog, assign(s.local, s.hosts.local, s.hosts.localAddress)); err != nil {
			return err
		}
	}
	for _, h := range s.hosts.remote {
		h.start(assign(h, h.Ranks, h.Address), s.service.Addr(), s.output)
	}
	return nil
}

// watch returns when every rank has ended, or ctx has.
func (s *supervisor) watch(ctx context.Context, signals <-chan os.Signal) {
	for polls := time.Tick(pollInterval); len(s.running) > 0; {
		select {
		case <-polls:
			if s.suspended() {
				s.service.Excuse()
			}
			s.dismissWaiting()
		case <-s.local.groups.changed:
			s.note(s.local.reap())
		case event := <-s.hosts.events:
			s.note(event.currentChanges())
			if event.end != nil {
				s.hostEnded(event.host, event.end)
			}
		case sig := <-signals:
			s.forwardSignal(sig)
		case err := <-s.output.failed:
			if s.fail(outputFailure(err)) {
				s.shutdownStep()
			}
		case <-s.stopped.tick:
			s.timeStopped()
		case <-s.shutdown.next:
			s.shutdownStep()
		case <-ctx.Done():
			return
		}
	}
}

func (s *supervisor) note(changes []change) {
	before := len(s.running)
	for _, c := range changes {
		switch {
		case ended(c.Status):
			s.exited(c.Rank, c.Status)
		case s.running[c.Rank] != nil:
			s.stopped.note(c.Rank, stopped(c.Status))
		}
	}
	s.killLeftBehind(len(s.running) < before)
}

func (s *supervisor) exited(rank int, status syscall.WaitStatus) {
	failure := rankFailure(rank, status)
	if failure != nil {
		failure.Message += s.onHost(rank)
	}
	at := s.running[rank]
	s.forget(rank)
	switch {
	case s.restarts.dismissed:
	case failure == nil:
		s.succeeded[rank] = true
	case s.replaces():
		if !status.Signaled() {
			s.restarts.exitCodes[rank] = failure.Code
		}
		s.replace([]int{rank}, at, failure)
	case s.tolerates():
		s.tolerate(failure, status.Signaled())
	case s.fail(failure):
		// Ranks that fail because of another often end before it does.
		if culprit, ok := s.service.Culprit(s.id); ok {
			s.suspect = culprit
		}
	case rank == s.suspect && !s.terminated[rank]:
		s.failure = failure
	}
}

// onHost returns words for an error that name a running rank's host, if it is remote.
func (s *supervisor) onHost(rank int) string {
	if h, isRemote := s.running[rank].(*remoteHost); isRemote {
		return " on host " + h.Name
	}
	return ""
}

func (s *supervisor) forget(rank int) {
	delete(s.running, rank)
	delete(s.stopped.ranks, rank)
	delete(s.restarts.exitCodes, rank)
	s.service.Exited(s.id, rank)
}

// hostEnded deals with a host that is lost, or could not start its ranks.
func (s *supervisor) hostEnded(h *remoteHost, end error) {
	ranks := slices.DeleteFunc(slices.Sorted(maps.Keys(s.running)), func(rank int) bool { return s.running[rank] != h })
	if len(ranks) == 0 {
		return
	}
	for _, rank := range ranks {
		s.forget(rank)
	}
	h.reported = true
	if refusal, refused := errors.AsType[agentError](end); refused {
		if s.fail(fmt.Errorf("host %s: %w", h.Name, refusal)) {
			s.shutdownStep()
		}
		return
	}
	failure := hostFailure(h.Name, ranklist.Format(ranks), end)
	switch {
	case s.restarts.dismissed:
	case s.replaces():
		s.replace(ranks, nil, failure)
	case s.tolerates():
		s.tolerate(failure, true)
		s.killLeftBehind(true)
	case s.fail(failure):
	case slices.Contains(ranks, s.suspect):
		s.failure = failure
	default:
		s.output.report(failure.Message)
	}
}
