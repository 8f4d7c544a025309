package recovery

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
)

const (
	// suspectSilence is how long a rank that is already reported lost has to show that it is not.
	suspectSilence = time.Second
	// A connection may break with both ranks alive, as when a crowd is at the gate. These tries take about a second.
	maxRedials       = 8
	firstRedialDelay = 4 * time.Millisecond
)

var errSilent = errors.New("it is silent")

// watchUntilSilent is watch for a rank that counts as gone once it is silent.
func (s *Standby) watchUntilSilent(ctx context.Context, rank int, suspect bool, deliver func(status)) error {
	watching, stop := context.WithCancelCause(ctx)
	unanswered, answered := context.WithCancel(watching)
	var signs heartbeat.Listener
	var timer sync.WaitGroup
	defer timer.Wait()
	defer stop(nil)
	defer answered()
	timer.Go(func() {
		if suspect && signs.AwaitSilence(suspectSilence, unanswered.Done()) || signs.AwaitSilence(s.silence, watching.Done()) {
			stop(errSilent)
		}
	})
	return s.watch(watching, rank, watcher{Rank: uint32(s.rank), Silence: s.silence}, &signs, func(st status) {
		answered()
		deliver(st)
	})
}

// watch delivers a rank's statuses until it is gone or ctx ends, and returns why.
func (s *Standby) watch(ctx context.Context, rank int, as watcher, signs *heartbeat.Listener, deliver func(status)) error {
	for redials := 0; ; redials = min(redials+1, maxRedials) {
		err := s.listenTo(ctx, rank, as, signs, func(st status) {
			redials = 0
			deliver(st)
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if showsAbsence(err) || errors.Is(err, ErrExcluded) || redials == maxRedials && !isSilence(err) {
			return err
		}
		select {
		case <-time.After(firstRedialDelay << redials):
		case <-ctx.Done():
		}
	}
}

// listenTo runs one connection to a rank's standby.
func (s *Standby) listenTo(ctx context.Context, rank int, as watcher, signs *heartbeat.Listener, deliver func(status)) error {
	raw, err := s.dial(ctx, "tcp", s.addrs[rank])
	if err != nil {
		if isOwnFault(err) {
			signs.Hear() // the rank has had no chance to speak
		}
		return err
	}
	defer func() { _ = raw.Close() }()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	hello, _ := binary.Append(nil, binary.BigEndian, as)
	// On a loaded host, a whole handshake may outlast the limit.
	conn, err := secure.Client(&welcomedConn{Conn: heartbeat.Conn{Conn: raw, Hear: signs.Hear}, hear: signs.HearLag}, s.key, hello)
	if err != nil {
		return err
	}
	answered, excluded := false, false
	err = readStatuses(conn, len(s.addrs), signs.HearLag, func(st status) {
		if !answered {
			s.noteExit(rank, false)
		}
		answered, excluded = true, contains(st.Gone, s.rank)
		if !excluded {
			deliver(st)
		} else if own, _ := s.statusFor(s.rank); !contains(own.Gone, rank) {
			s.retire(ErrExcluded)
		}
	})
	if excluded {
		return ErrExcluded
	}
	if answered && errors.Is(err, io.EOF) {
		s.noteExit(rank, true)
	}
	return err
}

// windowsRefused is WSAECONNREFUSED, which package syscall does not name.
const windowsRefused = syscall.Errno(10061)

// showsAbsence reports whether the port is closed, or has passed to another job.
func showsAbsence(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, windowsRefused) ||
		errors.Is(err, auth.ErrWrongKey) || errors.Is(err, auth.ErrUnknownHello)
}

// isSilence reports whether the kernel has tired of a host that does not answer. That is for the silence limit to judge.
func isSilence(err error) bool {
	return errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}

// isOwnFault reports whether this host has run out of something, which says nothing about the peer.
func isOwnFault(err error) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) && (errno == syscall.EMFILE || errno == syscall.ENFILE ||
		errno == syscall.ENOBUFS || errno == syscall.ENOMEM || errno == syscall.EADDRNOTAVAIL)
}
