//go:build unix

package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
)

const agentName = "rank-agent"

// An agent runs the ranks of one remote host. It decides nothing: it does as the supervisor says, and reports what happens.
type agent struct {
	conn     *agentConn
	dir      string
	groups   *processGroups
	ranks    *localRanks
	prog     program
	warnings []control.RawString
	streams  map[rankStream]*yamux.Stream // for the ranks that are about to start
	resumes  int                          // as in message
	jobOver  chan struct{}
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
	case m.Restart != nil:
		if err := a.acceptStreams(a.ranks.work, *m.Restart); err != nil {
			return err
		}
		return a.ranks.restart(*m.Restart)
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
	if err := a.acceptStreams(work, work.Ranks...); err != nil {
		return err
	}
	a.ranks.forward = func(out rankStream, pipe *os.File) { go sendOutput(a.streams[out], readPipe(pipe, a.jobOver)) }

	id, err := a.openTunnel(work.Env.get(jobenv.ID))
	if err != nil {
		return fmt.Errorf("cannot listen on loopback for the ranks: %w", err)
	}
	work.Env = work.Env.with(jobenv.ID, id.Text())
	return a.ranks.start(ctx, a.prog, work)
}

func (a *agent) acceptStreams(work assignment, ranks ...int) (err error) {
	a.streams = map[rankStream]*yamux.Stream{}
	for _, rank := range ranks {
		for _, out := range work.streams(rank) {
			if a.streams[out], err = a.conn.AcceptStream(); err != nil {
				return err
			}
		}
	}
	return nil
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
				a.conn.send(message{Failure: control.RawString(fmt.Sprintf("cannot take a rank's connection: %v%s", err, limitAdvice(err)))})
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
