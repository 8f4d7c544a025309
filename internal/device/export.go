package device

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/device/cuda"
)

// Exported memory must not be freed while a peer has it mapped, and neither closing nor failing is a collective.
// So a peer holds a lease: a local socket to the exporter, which it closes after unmapping, or by dying.

// An exportHandle is what a peer needs to map an export. The zero value is none.
type exportHandle struct {
	Handle  cuda.Handle
	Lease   [16]byte // names the socket
	Process process
	Pointer cuda.Pointer // for ranks in the same process, since CUDA cannot import its own handles
	Bytes   int64
}

type process struct{ Namespace, ID uint32 }

func thisProcess() process {
	namespace, _ := os.Readlink("/proc/self/ns/pid") // without it, all processes count as in one
	return process{crc32.ChecksumIEEE([]byte(namespace)), uint32(os.Getpid())}
}

func (h exportHandle) socket() string { return fmt.Sprintf("tutti-gpu-%x", h.Lease) }

// An export is an allocation that peers may map.
type export struct {
	handle   exportHandle
	memory   []byte
	listener *net.UnixListener
	retired  chan struct{}
}

// export lets peers map an allocation. On success the export owns it, and frees it once retired.
func (d *Device) export(memory []byte) (x *export, err error) {
	x = &export{memory: memory, retired: make(chan struct{})}
	x.handle = exportHandle{Process: thisProcess(), Pointer: pointerTo(memory), Bytes: int64(len(memory))}
	if x.handle.Handle, err = d.GPU.Export(x.handle.Pointer); err != nil {
		return nil, err
	}
	_, _ = rand.Read(x.handle.Lease[:]) // it never fails
	if x.listener, err = sys.ListenLocal(x.handle.socket()); err != nil {
		return nil, fmt.Errorf("cannot listen for peers: %w", err)
	}
	d.cleanups.Go(func() {
		x.grantLeases()
		_ = d.GPU.Free(x.handle.Pointer) // no call is left to return an error
	})
	return x, nil
}

// grantLeases returns when the export is retired and every lease has ended.
func (x *export) grantLeases() {
	var leases sync.WaitGroup
	defer leases.Wait()
	for {
		conn, err := x.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // descriptors may come free
		default:
			leases.Go(func() { x.grant(conn) })
		}
	}
}

func (x *export) grant(conn *net.UnixConn) {
	defer func() { _ = conn.Close() }()
	if sys.CheckUser(conn) != nil {
		return
	}
	if _, err := conn.Write([]byte{1}); err != nil {
		return
	}
	ended := watchClose(conn)
	select {
	case <-ended:
	case <-x.retired:
		_ = conn.CloseWrite() // asks the peer to unmap
		<-ended
	}
}

// watchClose returns a channel that is closed when the other end writes no more, or this one is closed.
func watchClose(conn net.Conn) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, conn)
	}()
	return ended
}

// retire frees the memory as soon as no peer has it mapped.
func (x *export) retire() {
	if x != nil {
		close(x.retired)
		_ = x.listener.Close()
	}
}
