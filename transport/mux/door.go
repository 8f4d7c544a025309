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

// A door is the one listening socket of a job on a host. Every rank there holds it and accepts from it, and hands
// connections that are meant for another to that one's hatch. So no rank's traffic depends on another's process.
type door struct {
	*net.TCPListener
	keeper *net.UnixListener // gives the socket to the other ranks, if this one opened it
	hatch  *net.UnixListener // nil where sockets cannot be shared
}

const (
	// A rank that fails to get the socket tries again, since the keeper may have found its port in use, and gone.
	doorTries = 50
	// neighbourPatience bounds the wait for another process of this host.
	neighbourPatience = 10 * time.Second
)

// localName is unknown to other jobs.
func localName(key []byte, purpose string, detail []byte) string {
	return "tutti-mux-" + hex.EncodeToString(auth.Derive(key, purpose, detail)[:16])
}

func hatchName(key []byte, t token) string { return localName(key, "hatch", t[:]) }

func openDoor(ctx context.Context, addr netip.AddrPort, key []byte, own token) (d door, err error) {
	if d.hatch, err = sys.ListenLocal(hatchName(key, own)); errors.Is(err, errors.ErrUnsupported) {
		d.TCPListener, err = sys.ListenTCP(ctx, addr)
		return d, err
	} else if err != nil {
		return d, err
	}
	keeperName := localName(key, "door", []byte(addr.String()))
	for range doorTries {
		if d.keeper, err = sys.ListenLocal(keeperName); !netaddr.InUse(err) {
			if err == nil {
				d.TCPListener, err = sys.ListenTCP(ctx, addr)
			}
			break
		}
		if d.TCPListener, err = borrowDoor(ctx, keeperName); err == nil || ctx.Err() != nil {
			break
		}
		time.Sleep(time.Millisecond)
	}
	if err != nil {
		d.close()
	}
	return d, err
}

func borrowDoor(ctx context.Context, keeperName string) (*net.TCPListener, error) {
	keeper, err := sys.DialLocal(ctx, keeperName)
	if err != nil {
		return nil, err
	}
	defer func() { _ = keeper.Close() }()
	defer context.AfterFunc(ctx, func() { _ = keeper.Close() })()
	listener, err := receive(keeper, net.FileListener)
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// receive takes a socket that another rank passes, and opens it with convert.
func receive[Socket any](from *net.UnixConn, convert func(*os.File) (Socket, error)) (socket Socket, err error) {
	_ = from.SetDeadline(time.Now().Add(neighbourPatience))
	fd, err := sys.ReceiveFD(from)
	if err != nil {
		return socket, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer func() { _ = file.Close() }()
	return convert(file)
}

// lend gives the socket to a rank that has connected to the keeper.
func (d door) lend(_ context.Context, to *net.UnixConn) {
	defer func() { _ = to.Close() }()
	if sys.CheckUser(to) == nil {
		_ = sys.SendSocket(to, d.TCPListener) // the rank tries again
	}
}

// handOver passes a connection to the rank with a hatch. If that is gone, the dialer finds the connection closed.
func handOver(ctx context.Context, conn syscall.Conn, hatchName string) {
	hatch, err := sys.DialLocal(ctx, hatchName)
	if err == nil {
		_ = sys.SendSocket(hatch, conn)
		_ = hatch.Close()
	}
}

func (d door) close() {
	for _, l := range []*net.UnixListener{d.keeper, d.hatch} {
		if l != nil {
			_ = l.Close()
		}
	}
	if d.TCPListener != nil {
		_ = d.Close()
	}
}
