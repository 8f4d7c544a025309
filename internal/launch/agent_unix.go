//go:build unix

package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/net/netaddr"
)

const agentName = "rank-agent"

// An agent runs the ranks of one remote host. It decides nothing: it does as the supervisor says, and reports what happens.
type agent struct {
	conn       *agentConn
	dir        string
	groups     *processGroups
	ranks      *localRanks
	executable string
	resumes    int // as in message
	jobOver    chan struct{}
}

// runAgent is the agent's main function. When the connection ends, for whatever reason, it kills the host's part of the job.
func runAgent(dir, silenceText string) error {
	runtime.LockOSThread() // see localRanks
	silence, err := time.ParseDuration(silenceText)
	if err != nil {
		return err
	}
	a := &agent{dir: dir, jobOver: make(chan struct{})}
	if a.groups, err = newProcessGroups(); err != nil {
		return err
	}
	defer a.groups.killAll()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	in, out := interruptible(inboundFD), interruptible(outboundFD)
	fmt.Fprint(out, "\n"+stageMark+stageReady+"\n")
	if a.conn, err = newAgentConn(&pipePair{in: in, out: out, buffered: in}, false, silence); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = a.conn.Close() })
	a.serve(ctx)
	return context.Cause(ctx)
}

// interruptible returns a file whose Close interrupts a blocked Read or Write.
func interruptible(fd int) *os.File {
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "ssh")
}

func (a *agent) serve(ctx context.Context) {
	commands := make(chan message)
	go func() {
		defer close(commands)
		for m, err := a.conn.receive(); err == nil; m, err = a.conn.receive() {
			commands <- m
		}
	}()
	a.ranks = newLocalRanks(a.groups, nil, nil)
	for {
		select {
		case <-a.groups.changed:
			if changes := a.ranks.reap(); len(changes) > 0 {
				a.conn.send(message{Changes: changes, Resumes: a.resumes})
			}
		case m, open := <-commands:
			if !open {
				return
			}
			if err := a.handle(ctx, m); err != nil {
				a.conn.send(message{Failure: control.RawString(err.Error())}) // the supervisor then disconnects
			}
		}
	}
}

func (a *agent) handle(ctx context.Context, m message) error {
	switch {
	case m.Setup != nil:
		return a.setUp(ctx, *m.Setup)
	case m.Start != nil:
		return a.start(ctx, *m.Start)
	case m.Signal != nil:
		a.ranks.signal(m.Signal.Ranks, m.Signal.Signal)
		if resumes(m.Signal.Signal) {
			a.resumes++
		}
	case m.Finish:
		a.groups.killAll()
		close(a.jobOver)
	}
	return nil
}

func (a *agent) start(ctx context.Context, work assignment) error {
	if work.hasStdin() {
		stream, err := a.conn.AcceptStream()
		if err != nil {
			return err
		}
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer closeFiles(r)
		go copyAndClose(w, &outputReader{stream: stream, onCut: func() {}})
		a.ranks.stdin = r
	}
	streams := map[rankStream]*yamux.Stream{}
	for _, rank := range work.Ranks {
		for _, out := range work.streams(rank) {
			var err error
			if streams[out], err = a.conn.AcceptStream(); err != nil {
				return err
			}
		}
	}
	a.ranks.forward = func(out rankStream, pipe *os.File) { go sendOutput(streams[out], readPipe(pipe, a.jobOver)) }

	id, err := a.openTunnel(work.Env.get(jobenv.ID))
	if err != nil {
		return fmt.Errorf("cannot listen on loopback for the ranks: %w", err)
	}
	work.Env = work.Env.with(jobenv.ID, id.Text())
	return a.ranks.start(ctx, a.executable, work)
}

// openTunnel returns an ID that leads through the connection to the supervisor's bootstrap service.
func (a *agent) openTunnel(idText string) (control.ID, error) {
	id, err := control.ParseID(idText)
	if err != nil {
		return id, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return id, err
	}
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				a.conn.send(message{Failure: control.RawString(fmt.Sprintf("cannot take a rank's connection: %v%s", err, startAdvice(err)))})
				return
			}
			stream, err := a.conn.OpenStream()
			if err != nil {
				return
			}
			go splice(conn, stream)
		}
	}()
	return id.Via(listener.Addr().String())
}

// setUp makes the host ready to start its ranks, and tells the supervisor so.
func (a *agent) setUp(ctx context.Context, s setup) (err error) {
	for _, dir := range []string{string(s.Dir), os.Getenv("HOME")} {
		if os.Chdir(dir) == nil {
			_ = os.Setenv("PWD", dir)
			break
		}
	}
	if s.Source == onPath {
		if s.Path != "" {
			_ = os.Setenv("PATH", string(s.Path))
		}
		if a.executable, err = exec.LookPath(string(s.Program)); err != nil {
			return fmt.Errorf("cannot find %s on PATH (%s); install it there, pass a PATH with -x, "+
				"or give the program's path to have it copied", s.Program, os.Getenv("PATH"))
		}
	} else if err := a.install(s); err != nil {
		return fmt.Errorf("cannot copy the program to the temporary directory: %w; %s", err, tempDirAdvice)
	}

	self := thisMachine()
	ready := hostInfo{Machine: self.Identity, Interfaces: netaddr.OwnInterfaces()}
	if len(ready.Interfaces) > 0 && len(ready.Interfaces.Outward()) == len(ready.Interfaces) {
		return errors.New("its loopback interface is down; bring it up, as with ip link set lo up")
	}
	if self.Identity != s.Launcher.Identity {
		ready.Address = self.addressForPeers(ctx, os.Getenv("SSH_CONNECTION"), s.Name, s.Launcher)
	}
	a.conn.send(message{Ready: &ready})
	return nil
}

func (a *agent) install(s setup) error {
	a.executable = filepath.Join(a.dir, "bin", string(s.Program))
	if err := os.Mkdir(filepath.Dir(a.executable), 0o700); err != nil {
		return err
	}
	if s.Source == sameAsAgent {
		return os.Symlink(filepath.Join(a.dir, watchdogName), a.executable)
	}
	stream, err := a.conn.AcceptStream()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(a.executable, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, stream, s.Size)
	return errors.Join(err, file.Close(), stream.Close())
}
