package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/launch/hostlist"
)

// drainWait is how long a connection outlives its ssh, so that what is still in the pipe is read.
const drainWait = 200 * time.Millisecond

// A remoteHost is the supervisor's view of a host on which an agent runs ranks.
type remoteHost struct {
	hostlist.Share
	notify func(hostEvent)

	ssh  *sshProcess
	conn *agentConn
	hostInfo

	work   assignment
	output *output
	opened chan struct{} // closed once the streams of the latest start are open; nil before the first

	outputCut atomic.Bool // the connection ended before all output had come
	reported  bool        // the user has been told of its end
	resumes   int         // how many times it has been asked to send SIGCONT
}

// connect starts the host's agent, and gives it the program.
func (h *remoteHost) connect(ctx context.Context, p jobSpec, files *upload, loggedIn func()) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if h.ssh, err = startSSH(string(p.SSH), h.Host); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, h.ssh.disconnect)()
	if err := startAgent(h.ssh, h.Host, files.agent, p.Env, loggedIn); err != nil {
		return err
	}
	if h.conn, err = newAgentConn(h.ssh.pipes, true, p.Env.silenceLimit()); err != nil {
		return h.setupFailure(err)
	}
	go h.endWithSSH()

	setup := files.setup
	setup.Name = h.Name
	h.conn.send(message{Setup: &setup})
	answer, err := h.conn.receive()
	if answer.WantsProgram {
		go h.sendStream(files.program.reader())
		answer, err = h.conn.receive()
	}
	if err != nil {
		return h.setupFailure(err)
	}
	h.hostInfo = *answer.Ready
	return nil
}

func (h *remoteHost) setupFailure(cause error) error {
	if refusal, refused := errors.AsType[agentError](cause); refused {
		return fmt.Errorf("host %s: %w", h.Name, refusal)
	}
	h.ssh.kill()
	return fmt.Errorf("lost host %s before any rank started: %w%s", h.Name, cause, h.ssh.stderr.quote())
}

// endWithSSH ends the connection when ssh exits, even if some other process holds ssh's pipes open.
func (h *remoteHost) endWithSSH() {
	<-h.ssh.exited
	time.Sleep(drainWait)
	_ = h.conn.end(errConnEnded)
}

func (h *remoteHost) sendStream(from io.Reader) {
	if stream, err := h.conn.OpenStream(); err == nil {
		copyAndClose(stream, from)
	}
}

// start has the host start its ranks, and does not wait. Whatever happens then arrives as a hostEvent.
func (h *remoteHost) start(a assignment, service netip.AddrPort, out *output) {
	h.work, h.output = a, out
	h.conn.send(message{Start: &a})
	h.queueStreams(a.hasStdin(), a.Ranks)
	go h.tunnel(service)
	go h.readEvents()
}

func (h *remoteHost) restart(rank int) error {
	h.conn.send(message{Restart: &rank})
	h.queueStreams(false, []int{rank})
	return nil
}

// queueStreams opens streams after those of earlier starts, since the agent knows them by their order.
func (h *remoteHost) queueStreams(stdin bool, ranks []int) {
	previous, done := h.opened, make(chan struct{})
	h.opened = done
	h.output.copying.Go(func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		if h.openStreams(stdin, ranks) != nil {
			h.outputCut.Store(true)
		}
	})
}

func (h *remoteHost) openStreams(stdin bool, ranks []int) error {
	if stdin {
		stream, err := h.conn.OpenStream()
		if err != nil {
			return err
		}
		go sendOutput(stream, readChunks(os.Stdin, h.conn.CloseChan())) // its small window keeps signals from queueing behind it
	}
	for _, rank := range ranks {
		for _, from := range h.work.streams(rank) {
			stream, err := h.conn.OpenStream()
			if err != nil {
				return err
			}
			h.output.forward(from, readChunks(&outputReader{stream: stream, onCut: func() { h.outputCut.Store(true) }}, nil))
		}
	}
	return nil
}

// tunnel forwards the connections of the host's ranks to the bootstrap service.
func (h *remoteHost) tunnel(service netip.AddrPort) {
	for {
		stream, err := h.conn.AcceptStream()
		if err != nil {
			return
		}
		conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(service))
		switch {
		case errors.Is(err, syscall.EMFILE):
			_ = h.conn.end(fmt.Errorf("the launcher cannot take its ranks' connections: %w; raise ulimit -n", err))
		case err != nil: // the job is over
			_ = stream.Close()
		default:
			go splice(conn, stream)
		}
	}
}

func (h *remoteHost) readEvents() {
	m, err := h.conn.receive()
	for ; err == nil; m, err = h.conn.receive() {
		h.notify(hostEvent{host: h, message: m})
	}
	if _, refused := errors.AsType[agentError](err); !refused && !h.ssh.disconnected.Load() {
		h.ssh.kill()
		err = fmt.Errorf("%w%s", err, h.ssh.stderr.quote())
	}
	h.notify(hostEvent{host: h, end: err})
}

func (h *remoteHost) signal(ranks []int, sig syscall.Signal) {
	h.conn.send(message{Signal: &signalRequest{ranks, sig}})
	if resumes(sig) {
		h.resumes++
	}
	if sig == syscall.SIGKILL {
		h.conn.shortenSilence()
	}
}

// currentChanges leaves out the stops that crossed a SIGCONT on the network, since that has undone them.
func (e hostEvent) currentChanges() []change {
	return slices.DeleteFunc(e.Changes, func(c change) bool { return stopped(c.Status) && e.Resumes < e.host.resumes })
}
