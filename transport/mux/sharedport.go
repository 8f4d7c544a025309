package mux

import (
	"context"
	"encoding/hex"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// A sharedPort is a job's one listening socket on a host. Every rank there holds it and accepts from it, and passes a
// connection that is meant for another rank to that rank's handoff socket. So no rank's traffic depends on another's process.
type sharedPort struct {
	*net.TCPListener
	owner   *net.UnixListener // sends the listening socket to the other ranks; nil unless this rank opened it
	handoff *net.UnixListener // receives connections that other ranks have accepted; nil where sockets cannot be passed
}

const (
	// A rank that fails to get the socket tries again, since the owner may have found the port in use, and given up.
	openTries = 50
	// localTimeout bounds the wait for another process of this host.
	localTimeout = 10 * time.Second
)

// localName returns a name for a Unix socket that other jobs cannot guess.
func localName(key []byte, purpose string, detail []byte) string {
	return "tutti-mux-" + hex.EncodeToString(auth.Derive(key, purpose, detail)[:16])
}

func handoffName(key []byte, t token) string { return localName(key, "handoff", t[:]) }

func openSharedPort(ctx context.Context, addr netip.AddrPort, key []byte, own token) (p sharedPort, err error) {
	if p.handoff, err = sys.ListenLocal(handoffName(key, own)); errors.Is(err, errors.ErrUnsupported) {
		p.TCPListener, err = sys.ListenTCP(ctx, addr)
		return p, err
	} else if err != nil {
		return p, err
	}
	ownerName := localName(key, "listener", []byte(addr.String()))
	for range openTries {
		if p.owner, err = sys.ListenLocal(ownerName); !netaddr.InUse(err) {
			if err == nil {
				p.TCPListener, err = sys.ListenTCP(ctx, addr)
			}
			break
		}
		if p.TCPListener, err = receiveListener(ctx, ownerName); err == nil || ctx.Err() != nil {
			break
		}
		time.Sleep(time.Millisecond)
	}
	if err != nil {
		p.close()
	}
	return p, err
}

func receiveListener(ctx context.Context, ownerName string) (*net.TCPListener, error) {
	owner, err := sys.DialLocal(ctx, ownerName)
	if err != nil {
		return nil, err
	}
	defer func() { _ = owner.Close() }()
	defer context.AfterFunc(ctx, func() { _ = owner.Close() })()
	listener, err := receive(owner, net.FileListener)
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// receive takes a socket that another rank passes, and opens it with convert.
func receive[Socket any](from *net.UnixConn, convert func(*os.File) (Socket, error)) (socket Socket, err error) {
	_ = from.SetDeadline(time.Now().Add(localTimeout))
	fd, err := sys.ReceiveFD(from)
	if err != nil {
		return socket, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer func() { _ = file.Close() }()
	return convert(file)
}

// sendListener passes the listening socket to a rank that has connected to the owner.
func (p sharedPort) sendListener(_ context.Context, to *net.UnixConn) {
	defer func() { _ = to.Close() }()
	if sys.CheckUser(to) == nil {
		_ = sys.SendSocket(to, p.TCPListener) // after a failure the other rank tries again
	}
}

// handOver passes a connection to a rank's handoff socket. If that rank is gone, the dialer finds the connection closed.
func handOver(ctx context.Context, conn syscall.Conn, name string) {
	handoff, err := sys.DialLocal(ctx, name)
	if err == nil {
		_ = sys.SendSocket(handoff, conn)
		_ = handoff.Close()
	}
}

func (p sharedPort) close() {
	for _, l := range []*net.UnixListener{p.owner, p.handoff} {
		if l != nil {
			_ = l.Close()
		}
	}
	if p.TCPListener != nil {
		_ = p.Close()
	}
}
