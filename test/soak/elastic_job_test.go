//go:build linux

package soak

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// hangAfter is how long an elastic job may take to be whole again.
const hangAfter = 90 * time.Second

// An elasticJob starts the processes of one, and replaces those that end. One goroutine uses it.
type elasticJob struct {
	network      network
	hosts        int
	env          []string
	closeService func()
	joinAddress  bool // or else newcomers wait at a service, which a partition would hide from some

	slots   []*worker
	all     []*worker
	events  chan event
	history history
	ending  bool // nothing is replaced any more
	beaten  bool // a process has ended for lack of a quorum, or of the state
	wrong   error
}

// A worker is one process.
type worker struct {
	*exec.Cmd
	slot   int
	stderr bytes.Buffer
	last   commit
	killed bool
	ended  bool
}

// An event is a worker's commit, or else its end.
type event struct {
	*worker
	commit *commit
}

// startElastic has ranks wait at a join address unless they have a service. Only a job on two hosts needs root.
func startElastic(size, hosts int, withService bool) (j *elasticJob, err error) {
	j = &elasticJob{network: newNetwork(), hosts: hosts, joinAddress: !withService, slots: make([]*worker, size), events: make(chan event), history: history{}}
	first := &job{plan: plan{SelfHosted: !withService}, network: j.network}
	if hosts > 1 {
		first.Remote = []int{1}
		if err := j.network.separate(); err != nil {
			return j, err
		}
	}
	if j.env, j.closeService, err = first.discovery(); err != nil {
		return j, err
	}
	if !withService {
		address := hostAddrs[0] + "," + hostAddrs[1] + ":7001"
		if hosts == 1 {
			if address, err = freeAddress(); err != nil {
				return j, err
			}
		}
		j.env = append(j.env, jobenv.JoinAddr+"="+address)
	}
	for slot := range size {
		j.start(slot)
	}
	return j, j.wrong
}

func (j *elasticJob) start(slot int) {
	w := &worker{Cmd: exec.Command("/proc/self/exe"), slot: slot}
	w.Env = append([]string{
		elasticVariable + "=1", "GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0", jobenv.Silence + "=2s", jobenv.Log + "=debug",
		fmt.Sprint(jobenv.Rank, "=", slot), fmt.Sprint(jobenv.Size, "=", len(j.slots)), fmt.Sprint(jobenv.Join, "=", j.slots[slot] != nil),
	}, j.env...)
	w.Stderr, w.SysProcAttr = &w.stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := w.StdoutPipe()
	if err == nil {
		err = j.network[slot%j.hosts].do(w.Start)
	}
	if err != nil {
		j.wrong = errors.Join(j.wrong, err)
		return
	}
	j.slots[slot], j.all = w, append(j.all, w)
	go func() {
		for lines, c := json.NewDecoder(stdout), new(commit); lines.Decode(c) == nil; c = new(commit) {
			j.events <- event{w, c}
		}
		_ = w.Wait() // the state says it
		j.events <- event{w, nil}
	}()
}

func (w *worker) signal(sig syscall.Signal) {
	w.killed = w.killed || sig == syscall.SIGKILL
	_ = w.Process.Signal(sig) // it may have ended
}

// follow handles events until enough is true, something is wrong or the time is over, and reports whether it was the first.
func (j *elasticJob) follow(within time.Duration, enough func() bool) bool {
	for over := time.After(within); !enough(); {
		select {
		case e := <-j.events:
			j.handle(e)
		case <-over:
			return false
		}
		if j.wrong != nil && !j.ending {
			return false
		}
	}
	return true
}

func (j *elasticJob) wait(d time.Duration) { j.follow(d, func() bool { return false }) }

func (j *elasticJob) handle(e event) {
	if e.commit != nil {
		j.wrong, e.last = errors.Join(j.wrong, j.history.add(*e.commit, e.last.Step)), *e.commit
		return
	}
	e.ended = true
	switch code := e.ProcessState.ExitCode(); {
	case code == exitNoQuorum || code == exitNoState:
		j.beaten = true
	case !e.killed && code != exitGaveUp && (code != 0 || !j.ending):
		j.wrong = errors.Join(j.wrong, fmt.Errorf("process %d has ended with %v", e.Process.Pid, e.ProcessState))
	}
	if !j.ending {
		j.start(e.slot)
	}
}

// awaitWhole returns once every process has committed a step of all ranks that began after this call, or none is left that has committed any.
func (j *elasticJob) awaitWhole() (whole bool) {
	from := len(j.history) + 2
	behind := func(w *worker) bool { return w.killed || w.last.Step < from || w.last.Size < len(j.slots) }
	over := func() bool {
		return j.beaten && !slices.ContainsFunc(j.slots, func(w *worker) bool { return w.last.Step > 0 })
	}
	if !j.follow(hangAfter, func() bool { whole = !slices.ContainsFunc(j.slots, behind); return whole || over() }) && j.wrong == nil {
		j.wrong = fmt.Errorf("%w: the job is not whole after %v", errHang, hangAfter)
	}
	return whole
}

// end has a job that is whole finish, and kills whatever is left.
func (j *elasticJob) end(whole bool) error {
	j.ending = true
	running := func(w *worker) bool { return !w.ended }
	if whole && j.wrong == nil {
		for _, w := range j.slots {
			w.signal(finish)
		}
		// A rank that has just been evicted waits for a job that has ended.
		finished := func() bool {
			last := j.history[len(j.history)]
			return !slices.ContainsFunc(j.slots, func(w *worker) bool { return !w.ended && w.last == last })
		}
		if !j.follow(hangAfter, finished) {
			j.wrong = fmt.Errorf("%w: the job has not finished after %v", errHang, hangAfter)
		}
	}
	for _, sig := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGKILL} {
		if sig == syscall.SIGKILL || errors.Is(j.wrong, errHang) {
			for _, w := range j.all {
				w.killed = w.killed || !w.ended
				w.signal(sig)
			}
			j.follow(5*time.Second, func() bool { return !slices.ContainsFunc(j.all, running) })
		}
	}
	j.follow(hangAfter, func() bool { return !slices.ContainsFunc(j.all, running) })
	if j.closeService != nil {
		j.closeService()
	}
	j.network.close()
	return errors.Join(j.wrong, j.history.checkWhole())
}

// transcript is the end of what the latest processes said, and any that failed.
func (j *elasticJob) transcript() (text string) {
	for i, w := range j.all {
		if i < len(j.all)-2*len(j.slots) && w.ProcessState.ExitCode() != 1 && j.slots[w.slot] != w {
			continue
		}
		said := w.stderr.String()
		text += fmt.Sprintf("--- process %d, as rank %d: %v, at %+v\n%s", w.Process.Pid, w.slot, w.ProcessState, w.last, said[max(0, len(said)-40_000):])
	}
	return text
}
