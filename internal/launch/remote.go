package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/launch/hostlist"
)

// lastWordsWait is how long a link may outlive its ssh, for what is still in the pipe.
const lastWordsWait = 200 * time.Millisecond

// A remoteHost is the keeper's end of a host that an agent looks after.
type remoteHost struct {
	hostlist.Share
	tell func(hostNews)

	ssh  *sshProcess
	link *link
	readiness

	outputCut atomic.Bool
	reported  bool // the user has been told of its end
}

// connect starts the host's agent, and gives it the program.
func (h *remoteHost) connect(ctx context.Context, p plan, parcel *parcel, loggedIn func()) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if h.ssh, err = startSSH(p.SSH, h.Host); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, h.ssh.hangUp)()
	if err := startAgent(h.ssh, h.Host, parcel.agent, p.Passed, loggedIn); err != nil {
		return err
	}
	if h.link, err = newLink(h.ssh.pipes, true, p.Passed.silenceLimit()); err != nil {
		return h.setupFailure(err)
	}
	go h.endWithSSH()

	setup := parcel.setup
	setup.Name = h.Name
	h.link.send(message{Setup: &setup})
	if setup.Source == copied {
		go h.sendStream(parcel.program.reader())
	}
	answer, err := h.link.receive()
	if err != nil {
		return h.setupFailure(err)
	}
	h.readiness = *answer.Ready
	return nil
}

func (h *remoteHost) setupFailure(cause error) error {
	if refusal, refused := errors.AsType[agentError](cause); refused {
		return fmt.Errorf("host %s: %w", h.Name, refusal)
	}
	h.ssh.kill()
	return fmt.Errorf("lost host %s before any rank started: %w%s", h.Name, cause, h.ssh.said.quote())
}

// endWithSSH matters where some other process holds ssh's pipes open.
func (h *remoteHost) endWithSSH() {
	<-h.ssh.exited
	time.Sleep(lastWordsWait)
	_ = h.link.end(errLinkEnded)
}

func (h *remoteHost) sendStream(from io.Reader) {
	if stream, err := h.link.OpenStream(); err == nil {
		copyAndClose(stream, from)
	}
}

func copyAndClose(to io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

// start has the host start its ranks, and does not wait. Whatever happens then comes as news.
func (h *remoteHost) start(a assignment, service netip.AddrPort, out *output) {
	h.link.send(message{Start: &a})
	out.copying.Go(func() {
		if h.openStreams(a, out) != nil {
			h.outputCut.Store(true)
		}
	})
	go h.tunnel(service)
	go h.follow()
}

func (h *remoteHost) openStreams(a assignment, out *output) error {
	if a.hasStdin() {
		stream, err := h.link.OpenStream()
		if err != nil {
			return err
		}
		go sendOutput(stream, readChunks(os.Stdin, h.link.CloseChan())) // whose small window keeps signals from queueing behind it
	}
	for _, rank := range a.Ranks {
		for _, outlet := range a.outlets(rank) {
			stream, err := h.link.OpenStream()
			if err != nil {
				return err
			}
			out.carry(outlet, readChunks(&outputReader{stream: stream, onCut: func() { h.outputCut.Store(true) }}, nil))
		}
	}
	return nil
}

// tunnel takes the connections of the host's ranks to the bootstrap service.
func (h *remoteHost) tunnel(service netip.AddrPort) {
	for {
		stream, err := h.link.AcceptStream()
		if err != nil {
			return
		}
		conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(service))
		switch {
		case errors.Is(err, syscall.EMFILE):
			_ = h.link.end(fmt.Errorf("the launcher cannot take its ranks' connections: %w; raise ulimit -n", err))
		case err != nil: // the job is over
			_ = stream.Close()
		default:
			go splice(conn, stream)
		}
	}
}

func (h *remoteHost) follow() {
	for {
		m, err := h.link.receive()
		if err == nil {
			h.tell(hostNews{host: h, changes: m.Changes})
			continue
		}
		if _, refused := errors.AsType[agentError](err); !refused && !h.ssh.hungUp.Load() {
			h.ssh.kill()
			err = fmt.Errorf("%w%s", err, h.ssh.said.quote())
		}
		h.tell(hostNews{host: h, end: err})
		return
	}
}

func (h *remoteHost) signal(ranks []int, sig syscall.Signal) {
	h.link.send(message{Signal: &signalOrder{ranks, sig}})
	if sig == syscall.SIGKILL {
		h.link.hurry()
	}
}
