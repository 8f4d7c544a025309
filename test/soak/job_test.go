//go:build linux

package soak

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control/jobenv"
)

// A process is a rank as its parent sees it. Its reports and stderr may be read once it has ended.
type process struct {
	*exec.Cmd
	finish  io.Closer
	stderr  bytes.Buffer
	reports []report
	joined  chan struct{} // closed once it has, or has ended
	ended   chan struct{}
}

// A job is the processes of one plan.
type job struct {
	plan
	dir       string // the ranks' working and temporary directory
	network   network
	processes []*process
	troubled  chan struct{} // closed at the first error, or when a rank ends
	trouble   func()
	overdue   <-chan time.Time
	faultAt   time.Time
	paused    time.Duration // in fact
}

var errHang = errors.New("a hang")

// runJob runs a plan in an empty directory, and returns the job with all its processes ended.
func runJob(p plan, dir string) (*job, error) {
	j := &job{plan: p, dir: dir, troubled: make(chan struct{}), overdue: time.After(p.Timeout)}
	j.trouble = sync.OnceFunc(func() { close(j.troubled) })
	j.network = newNetwork()
	defer j.network.close()
	if p.Remote != nil {
		if err := j.network.separate(); err != nil {
			return j, err
		}
	}
	if p.Throttled {
		if err := j.network.throttle(); err != nil {
			return j, err
		}
	}
	env, closeService, err := j.discovery()
	if err != nil {
		return j, err
	}
	defer closeService()
	for rank := 0; rank < p.Ranks && err == nil; rank++ {
		err = j.start(rank, env)
	}
	if err == nil {
		err = j.direct()
	}
	j.end(errors.Is(err, errHang))
	return j, errors.Join(err, j.leftovers())
}

var addresses atomic.Uint32

// freeAddress is on a loopback address of its own, so that nobody takes the port before a rank does.
func freeAddress() (string, error) {
	pid := os.Getpid()
	l, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+pid>>8%250, pid%256, 1+addresses.Add(1)%250))
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// discovery returns the variables by which the ranks find each other.
func (j *job) discovery() (env []string, closeService func(), err error) {
	shared := func(addr string) []string {
		env := []string{jobenv.Addr + "=" + addr, jobenv.Secret + "=" + rand.Text()}
		if j.TLS || j.Seed%3 == 1 { // else the default holds
			env = append(env, fmt.Sprint(jobenv.TLS, "=", j.TLS))
		}
		return env
	}
	var addr string
	if j.Remote != nil {
		addr = hostAddrs[j.host(0)] + ":7000"
	}
	if j.SelfHosted && addr != "" {
		return shared(addr), func() {}, nil
	}
	if j.SelfHosted {
		addr, err := freeAddress()
		return shared(addr), func() {}, err
	}
	var options []bootstrap.Option
	if j.TLS {
		options = append(options, bootstrap.WithTLS())
	}
	var service *bootstrap.Service
	err = j.network[j.host(0)].do(func() (err error) {
		service, err = bootstrap.Listen(addr, options...)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	id, err := service.NewID()
	if err != nil {
		return nil, nil, errors.Join(err, service.Close())
	}
	return []string{jobenv.ID + "=" + id.Text()}, func() { _ = service.Close() }, nil
}

func (j *job) start(rank int, discovery []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(j.plan)
	if err != nil {
		return err
	}
	p := &process{Cmd: exec.Command(self), joined: make(chan struct{}), ended: make(chan struct{})}
	p.Env = append([]string{
		planVariable + "=" + string(encoded), "TMPDIR=" + j.dir, fmt.Sprint("GOMAXPROCS=", j.Threads), "GORACE=atexit_sleep_ms=0",
		fmt.Sprint(jobenv.Rank, "=", rank), fmt.Sprint(jobenv.Size, "=", j.Ranks),
		jobenv.Transport + "=" + j.Transport, jobenv.Silence + "=" + j.Silence.String(), jobenv.Log + "=debug",
		fmt.Sprint(jobenv.Compress, "=", j.Compresses),
	}, discovery...)
	p.Dir, p.Stderr, p.SysProcAttr = j.dir, &p.stderr, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if p.finish, err = p.StdinPipe(); err != nil {
		return err
	}
	stdout, err := p.StdoutPipe()
	if err != nil {
		return err
	}
	if err := j.network[j.host(rank)].do(p.Start); err != nil {
		return err
	}
	j.processes = append(j.processes, p)
	go j.follow(p, json.NewDecoder(stdout))
	return nil
}

func (j *job) follow(p *process, lines *json.Decoder) {
	joined := sync.OnceFunc(func() { close(p.joined) })
	for line := (report{}); lines.Decode(&line) == nil; line = (report{}) {
		p.reports = append(p.reports, line)
		if line.Joined {
			joined()
		}
		if line.Failure != nil {
			j.trouble()
		}
	}
	_ = p.Wait() // the verdict reads the state
	joined()
	j.trouble()
	close(p.ended)
}

func (j *job) await(event <-chan struct{}, format string, args ...any) error {
	select {
	case <-event:
		return nil
	case <-j.overdue:
		return fmt.Errorf("%w: after %v, %s", errHang, j.Timeout, fmt.Sprintf(format, args...))
	}
}

// signal ignores a process that has ended, since the verdict finds that.
func (p *process) signal(sig syscall.Signal) { _ = p.Process.Signal(sig) }

// direct brings the faults about, and waits for the ranks that are to end by themselves.
func (j *job) direct() error {
	for rank, p := range j.processes {
		if err := j.await(p.joined, "rank %d has not joined", rank); err != nil {
			return err
		}
	}
	if err := j.injectFault(); err != nil {
		return err
	}
	if j.Fault != pause {
		if err := j.await(j.troubled, "no rank has had an error"); err != nil {
			return err
		}
	}
	if j.Second != nobody {
		time.Sleep(j.SecondAfter)
		j.processes[j.Second].signal(syscall.SIGKILL)
	}
	// The others never vote to finish, so no communicator that has one of them can.
	winners := j.finishers()
	for _, rank := range winners {
		_ = j.processes[rank].finish.Close()
	}
	if j.Heals {
		if err := errors.Join(j.awaitEnd(winners...), j.network.set(j.Blockage, false)); err != nil {
			return err
		}
	}
	for rank, p := range j.processes {
		if j.loses(rank) {
			_ = p.finish.Close() // so that a side which goes on when it should not says so
		}
	}
	for rank := range j.processes {
		if err := j.awaitEnd(rank); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) awaitEnd(ranks ...int) error {
	for _, rank := range ranks {
		if j.dies(rank) {
			continue
		}
		if err := j.await(j.processes[rank].ended, "rank %d has not ended", rank); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) injectFault() error {
	if j.endsContext() {
		return nil // the victim does that itself
	}
	time.Sleep(j.After)
	j.faultAt = time.Now()
	switch j.Fault {
	case partition:
		return j.network.set(j.Blockage, true)
	case kill:
		j.processes[j.Victim].signal(syscall.SIGKILL)
	default:
		j.processes[j.Victim].signal(syscall.SIGSTOP)
	}
	if j.Fault == pause {
		time.Sleep(j.Paused)
		j.processes[j.Victim].signal(syscall.SIGCONT)
		j.paused = time.Since(j.faultAt)
		time.Sleep(j.After)
	}
	return nil
}

// end kills what is still running. After a hang it first has the ranks print their stacks.
func (j *job) end(hung bool) {
	for _, p := range j.processes {
		if hung {
			p.signal(syscall.SIGQUIT)
		}
	}
	for rank, p := range j.processes {
		if hung && !j.dies(rank) {
			select {
			case <-p.ended:
			case <-time.After(5 * time.Second):
			}
		}
		p.signal(syscall.SIGKILL)
		<-p.ended
	}
}

func (j *job) leftovers() (err error) {
	for rank, p := range j.processes {
		if group := -p.Process.Pid; syscall.Kill(group, 0) == nil {
			err = errors.Join(err, fmt.Errorf("rank %d left a process", rank), syscall.Kill(group, syscall.SIGKILL))
		}
	}
	files, readErr := os.ReadDir(j.dir)
	if len(files) > 0 {
		err = errors.Join(err, fmt.Errorf("left files: %v", files))
	}
	return errors.Join(err, readErr)
}

// transcript is all that the ranks said.
func (j *job) transcript() string {
	var text []byte
	for rank, p := range j.processes {
		text = fmt.Appendf(text, "--- rank %d: %v\n", rank, p.ProcessState)
		for _, f := range p.failures() {
			text = fmt.Appendln(text, f.At.Format(time.StampMilli), f.Text)
		}
		text = slices.Concat(text, p.stderr.Bytes())
	}
	return string(text)
}

func (p *process) failures() (failures []*failure) {
	for _, line := range p.reports {
		if line.Failure != nil {
			failures = append(failures, line.Failure)
		}
	}
	return failures
}
