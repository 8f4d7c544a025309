package transport

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// fdWatcher is a private epoll set, itself watched by Go's poller, so that a sleeping rank holds no thread.
// Descriptors are in the set only during a sleep: otherwise every packet would wake the Go runtime.
type fdWatcher struct {
	file    *os.File // nil until the first descriptor is watched
	epoll   int
	watched []int
	stopped chan struct{}
}

// WatchFD makes the next Wait return when fd is readable or, if write is set, writable. It exists on Linux only.
func (w *Waiter) WatchFD(fd int, write bool) {
	if w.fds.add(fd, write, w) != nil {
		// Out of descriptors or watches. Polling is slower, but it is not a hang.
		time.AfterFunc(time.Millisecond, w.Wake)
	}
}

func (f *fdWatcher) add(fd int, write bool, w *Waiter) error {
	if f.file == nil {
		if err := f.open(w); err != nil {
			return err
		}
	}
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT}
	if write {
		event.Events |= unix.EPOLLOUT
	}
	if err := unix.EpollCtl(f.epoll, unix.EPOLL_CTL_ADD, fd, &event); err != nil {
		return err
	}
	f.watched = append(f.watched, fd)
	return nil
}

func (f *fdWatcher) open(w *Waiter) error {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	// os.NewFile hands only nonblocking descriptors to Go's poller.
	if err := unix.SetNonblock(epoll, true); err != nil {
		_ = unix.Close(epoll)
		return err
	}
	file := os.NewFile(uintptr(epoll), "epoll")
	raw, err := file.SyscallConn()
	if err == nil {
		err = file.SetReadDeadline(time.Time{}) // fails if the poller refused the descriptor
	}
	if err != nil {
		_ = file.Close()
		return err
	}
	f.file, f.epoll, f.stopped = file, epoll, make(chan struct{})
	go func() {
		defer close(f.stopped)
		var events [8]unix.EpollEvent
		// Read runs the function each time the set is ready, until the file is closed.
		_ = raw.Read(func(uintptr) bool {
			if n, _ := unix.EpollWait(epoll, events[:], 0); n != 0 {
				w.Wake()
			}
			return false
		})
	}()
	return nil
}

func (f *fdWatcher) forget() {
	for _, fd := range f.watched {
		_ = unix.EpollCtl(f.epoll, unix.EPOLL_CTL_DEL, fd, nil) // a closed descriptor is already out of the set
	}
	f.watched = f.watched[:0]
}

func (f *fdWatcher) close() {
	if f.file != nil {
		_ = f.file.Close()
		<-f.stopped
		f.file, f.watched = nil, nil
	}
}
