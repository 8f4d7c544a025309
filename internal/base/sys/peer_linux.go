package sys

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// CheckUser fails unless the process at the other end belongs to this user.
func CheckUser(conn *net.UnixConn) error {
	socket, err := SocketOf(conn)
	if err != nil {
		return err
	}
	peer, err := unix.GetsockoptUcred(int(socket), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return err
	}
	if int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("the peer runs as user %d, not %d", peer.Uid, os.Geteuid())
	}
	return nil
}

// ListenLocal listens on an abstract name, which needs no file and ends with the process.
func ListenLocal(name string) (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: "@" + name})
}

// DialLocal connects to a process of this user that has called ListenLocal.
func DialLocal(ctx context.Context, name string) (*net.UnixConn, error) {
	conn, err := new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: "@" + name, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := CheckUser(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// SendFD passes a descriptor to the other end.
func SendFD(conn *net.UnixConn, fd int) error {
	_, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(fd), nil)
	return err
}

// SendSocket passes a connection or listener to the other end, and leaves it open at this one.
func SendSocket(conn *net.UnixConn, socket syscall.Conn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { sendErr = SendFD(conn, int(fd)) })
	return errors.Join(err, sendErr)
}

// ReceiveFD returns the descriptor that the other end passes.
func ReceiveFD(conn *net.UnixConn) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, flags, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return -1, err
	}
	var fds []int
	if messages, err := unix.ParseSocketControlMessage(control[:n]); err == nil && len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) == 1 {
		return fds[0], nil
	}
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
	if len(fds) == 0 && flags&unix.MSG_CTRUNC != 0 {
		// The kernel gives no reason. If there is room for a descriptor, it was a security policy.
		probe, err := unix.MemfdCreate("tutti", unix.MFD_CLOEXEC)
		if err != nil {
			return -1, err
		}
		_ = unix.Close(probe)
	}
	return -1, errors.New("no descriptor arrived")
}
