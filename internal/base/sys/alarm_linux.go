package sys

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Alarm is a timer in the kernel. Setting one of Go's timers wakes a thread, which costs more.
type Alarm struct {
	fd     int
	file   *os.File
	closed chan struct{}
}

// NewAlarm returns an alarm that calls ring on a goroutine of its own, or nil if there can be none.
func NewAlarm(ring func()) *Alarm {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil
	}
	a := &Alarm{fd: fd, file: os.NewFile(uintptr(fd), "alarm"), closed: make(chan struct{})}
	if a.file.SetReadDeadline(time.Time{}) != nil { // Go's poller has refused it
		_ = a.file.Close()
		return nil
	}
	go func() {
		defer close(a.closed)
		for expirations := make([]byte, 8); ; ring() {
			if _, err := a.file.Read(expirations); err != nil {
				return
			}
		}
	}()
	return a
}

// Set has the alarm ring once, after a time. Zero cancels it, unless it is ringing already.
func (a *Alarm) Set(after time.Duration) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(after))}
	// It is raw because it never blocks, and an ordinary system call may wake the runtime's monitor thread.
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(a.fd), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0) // its arguments are valid
}

// Close frees the alarm. Set must not follow.
func (a *Alarm) Close() {
	_ = a.file.Close() // it holds no data
	<-a.closed
}
