//go:build unix

package launch

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel keeps a job in the background from reading its terminal, but only if the reader is in the terminal's session.
// Of a job's processes only the launcher is. So either the launcher does the reading, or it watches the rank that does.

const terminalInterval = 100 * time.Millisecond

// onTerminal reports whether stdin is this session's terminal.
func onTerminal() bool {
	_, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil
}

// inBackground reports whether it is, and another job has it now.
func inBackground() bool {
	group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && group != syscall.Getpgrp()
}

// relayTerminal copies to a pipe what is typed while the job is in the foreground, until over is closed.
func relayTerminal(to *os.File, over <-chan struct{}) {
	defer closeFiles(to)
	signal.Ignore(syscall.SIGTTIN) // a read in the background then fails, and does not stop a job that may want no input
	for {
		if _, err := io.Copy(to, struct{ io.Reader }{os.Stdin}); !errors.Is(err, syscall.EIO) {
			return
		}
		select {
		case <-over:
			return
		case <-time.After(terminalInterval):
		}
	}
}
