package shm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/link/ring"
	"github.com/tutti/tutti/transport"
)

func (sharedMemory) Listen(_ context.Context, cfg transport.Config) (transport.Endpoint, error) {
	cfg.Declare(transport.Traits{SharedMemory: true})
	// An abstract name needs no file, and dialing it from another host or container fails at once.
	listener, err := sys.ListenLocal("tutti-" + rand.Text())
	if err != nil {
		return nil, err
	}
	return &endpoint{listener: listener, segmentSize: ring.Size(cfg.Size)}, nil
}

type endpoint struct {
	listener    *net.UnixListener
	segmentSize int
}

func (e *endpoint) Addr() string { return e.listener.Addr().String() }
func (e *endpoint) Close() error { return e.listener.Close() }

func (e *endpoint) Accept() (transport.Link, error) {
	conn, err := sys.Accept(e.listener, e.listener.AcceptUnix)
	if err != nil {
		return nil, err
	}
	return newLink(conn, 0, func() ([]byte, error) { return sendSegment(conn, e.segmentSize) })
}

func (*endpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	var dialer net.Dialer
	conn, err := dialer.DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: addr, Net: "unix"})
	if err != nil {
		return nil, err
	}
	return newLink(conn, 1, func() ([]byte, error) {
		stop := context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })
		mem, err := receiveSegment(conn)
		if !stop() && err == nil { // the expired deadline would break the doorbell
			return nil, errors.Join(ctx.Err(), unix.Munmap(mem))
		}
		return mem, err
	})
}

// sendSegment makes a segment, maps it, and passes it to the peer.
func sendSegment(conn *net.UnixConn, size int) ([]byte, error) {
	fd, err := sys.CreateShared("tutti", size)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	mem, err := mapSegment(fd)
	if err != nil {
		return nil, err
	}
	if err := sys.SendFD(conn, fd); err != nil {
		return nil, errors.Join(err, unix.Munmap(mem))
	}
	return mem, nil
}

// receiveSegment maps the segment that the peer passes.
func receiveSegment(conn *net.UnixConn) ([]byte, error) {
	fd, err := sys.ReceiveFD(conn)
	if err != nil {
		return nil, fmt.Errorf("no shared memory arrived: %w", err)
	}
	defer func() { _ = unix.Close(fd) }()
	return mapSegment(fd)
}

// mapSegment populates the pages, or the first pass through the ring would take a page fault for every 4 KiB.
func mapSegment(fd int) ([]byte, error) { return sys.MapShared(fd, ring.ValidSize, unix.MAP_POPULATE) }
