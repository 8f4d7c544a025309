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

// An agent runs the ranks of one remote host. It decides nothing: it does as the keeper says, and reports what happens.
type agent struct {
	link       *link
	dir        string
	family     *family
	crew       *crew
	executable string
	jobOver    chan struct{}
}

// serveHost is the agent's main function. The end of the link, for whatever reason, kills the host's part of the job.
func serveHost(silenceText string) error {
	runtime.LockOSThread() // for the crew
	dir, err := copyDir()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	silence, err := time.ParseDuration(silenceText)
	if err != nil {
		return err
	}
	a := &agent{dir: dir, jobOver: make(chan struct{})}
	if a.family, err = newFamily(); err != nil {
		return err
	}
	defer a.family.killAll()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	in, out := interruptible(inboundFD), interruptible(outboundFD)
	fmt.Fprint(out, "\n"+stageMark+stageReady+"\n")
	if a.link, err = newLink(&pipePair{in: in, out: out, buffered: in}, false, silence); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = a.link.Close() })
	a.serve(ctx)
	return context.Cause(ctx)
}

func interruptible(fd int) *os.File {
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "ssh")
}

func (a *agent) serve(ctx context.Context) {
	orders := make(chan message)
	go func() {
		defer close(orders)
		for m, err := a.link.receive(); err == nil; m, err = a.link.receive() {
			orders <- m
		}
	}()
	a.crew = newCrew(a.family, nil, nil)
	for {
		select {
		case <-a.family.changed:
			if changes := a.crew.reap(); len(changes) > 0 {
				a.link.send(message{Changes: changes})
			}
		case m, open := <-orders:
			if !open {
				return
			}
			if err := a.obey(ctx, m); err != nil {
				a.link.send(message{Failure: agentError(err.Error())}) // the keeper then hangs up
			}
		}
	}
}

func (a *agent) obey(ctx context.Context, m message) error {
	switch {
	case m.Setup != nil:
		return a.setUp(ctx, *m.Setup)
	case m.Start != nil:
		return a.start(ctx, *m.Start)
	case m.Signal != nil:
		a.crew.signal(m.Signal.Ranks, m.Signal.Signal)
	case m.Finish:
		a.family.killAll()
		close(a.jobOver)
	}
	return nil
}

func (a *agent) start(ctx context.Context, work assignment) error {
	if work.hasStdin() {
		stream, err := a.link.AcceptStream()
		if err != nil {
			return err
		}
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer closeFiles(r)
		go copyAndClose(w, &outputReader{stream: stream, onCut: func() {}})
		a.crew.stdin = r
	}
	streams := map[outlet]*yamux.Stream{}
	for _, rank := range work.Ranks {
		for _, out := range work.outlets(rank) {
			var err error
			if streams[out], err = a.link.AcceptStream(); err != nil {
				return err
			}
		}
	}
	a.crew.carry = func(out outlet, pipe *os.File) { go sendOutput(streams[out], readPipe(pipe, a.jobOver)) }

	id, err := a.openTunnel(work.Env.get(jobenv.ID))
	if err != nil {
		return fmt.Errorf("cannot listen on loopback for the ranks: %w", err)
	}
	work.Env = work.Env.with(jobenv.ID, id.Text())
	return a.crew.start(ctx, a.executable, work)
}

// openTunnel returns an ID that leads through the link to the keeper's bootstrap service.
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
				a.link.send(message{Failure: agentError(fmt.Sprintf("cannot take a rank's connection: %v%s", err, startAdvice(err)))})
				return
			}
			stream, err := a.link.OpenStream()
			if err != nil {
				return
			}
			go splice(conn, stream)
		}
	}()
	return id.Via(listener.Addr().String())
}
