package regroup

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/auth"
	"github.com/tutti/tutti/internal/pulse"
	"github.com/tutti/tutti/internal/secure"
)

const (
	// suspectSilence is how long a rank that is already reported lost has to show that it is not.
	suspectSilence = time.Second
	// A connection may break with both ranks alive, as when a crowd is at the gate. These tries take about a second.
	maxRedials       = 8
	firstRedialDelay = 4 * time.Millisecond
)

var errSilent = errors.New("it is silent")

// watch delivers a rank's statuses until it is gone or ctx ends, and returns why.
func (s *Standby) watch(ctx context.Context, rank int, suspect bool, deliver func(status)) error {
	var timers sync.WaitGroup
	defer timers.Wait()
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	unanswered, answered := context.WithCancel(watching)
	defer answered()

	var signs pulse.Listener
	timers.Go(func() {
		if signs.AwaitSilence(s.silence, watching.Done()) {
			stop(errSilent)
		}
	})
	if suspect {
		timers.Go(func() {
			if new(pulse.Listener).AwaitSilence(suspectSilence, unanswered.Done()) {
				stop(errSilent)
			}
		})
	}

	for redials := 0; ; redials++ {
		err := s.listenTo(watching, rank, signs.Hear, func(st status) {
			redials = 0
			answered()
			deliver(st)
		})
		if watching.Err() != nil {
			if err = context.Cause(watching); errors.Is(err, errSilent) {
				s.dismiss(ctx, rank)
			}
			return err
		}
		if showsAbsence(err) || redials == maxRedials {
			return err
		}
		select {
		case <-time.After(firstRedialDelay << redials):
		case <-watching.Done():
		}
	}
}

// listenTo runs one connection to a rank's standby.
func (s *Standby) listenTo(ctx context.Context, rank int, hear func(), deliver func(status)) error {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", s.addrs[rank])
	if err != nil {
		if isOwnFault(err) {
			hear() // the rank has had no chance to speak
		}
		return err
	}
	defer func() { _ = raw.Close() }()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	hello, _ := binary.Append(nil, binary.BigEndian, watcher{uint32(s.rank), s.silence})
	conn, err := secure.Client(pulse.Conn{Conn: raw, Hear: hear}, s.key, hello) // on a loaded host, a whole handshake may outlast the limit
	if err != nil {
		return err
	}
	return readStatuses(conn, len(s.addrs), hear, deliver)
}

// showsAbsence reports whether the port is closed, or has passed to another job.
func showsAbsence(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, auth.ErrWrongKey) || errors.Is(err, auth.ErrUnknownHello)
}

// isOwnFault reports whether this host has run out of something, which says nothing about the peer.
func isOwnFault(err error) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) && (errno == syscall.EMFILE || errno == syscall.ENFILE ||
		errno == syscall.ENOBUFS || errno == syscall.ENOMEM || errno == syscall.EADDRNOTAVAIL)
}
