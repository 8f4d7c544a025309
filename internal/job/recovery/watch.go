package recovery

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
)

const (
	// suspectSilence is how long a rank that is already reported lost has to show that it is not.
	suspectSilence = time.Second
	// A connection may break with both ranks alive, as when many connect at once and some are evicted. These tries take about a second.
	maxRedials       = 8
	firstRedialDelay = 4 * time.Millisecond
)

var errSilent = errors.New("it is silent")

// watchUntilSilent is watch for a rank that counts as gone once it is silent.
func (e *Endpoint) watchUntilSilent(ctx context.Context, rank int, suspect bool, deliver func(status)) error {
	watching, stop := context.WithCancelCause(ctx)
	unanswered, answered := context.WithCancel(watching)
	var heartbeats heartbeat.Listener
	var timer sync.WaitGroup
	defer timer.Wait()
	defer stop(nil)
	defer answered()
	timer.Go(func() {
		if suspect && heartbeats.AwaitSilence(suspectSilence, unanswered.Done()) || heartbeats.AwaitSilence(e.silence, watching.Done()) {
			stop(errSilent)
		}
	})
	return e.watch(watching, rank, watcher{Rank: e.rank, Silence: e.silence}, &heartbeats, func(st status) {
		answered()
		deliver(st)
	})
}

// watch delivers a rank's statuses until it is gone or ctx ends, and returns why.
func (e *Endpoint) watch(ctx context.Context, rank int, as watcher, heartbeats *heartbeat.Listener, deliver func(status)) error {
	for redials := 0; ; redials = min(redials+1, maxRedials) {
		err := e.watchOnce(ctx, rank, as, heartbeats, func(st status) {
			redials = 0
			deliver(st)
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if showsAbsence(err) || errors.Is(err, ErrExcluded) || redials == maxRedials && !isSilence(err) {
			return err
		}
		timed.Wait(ctx.Done(), firstRedialDelay<<redials)
	}
}

// watchOnce runs one connection to a rank's endpoint.
func (e *Endpoint) watchOnce(ctx context.Context, rank int, as watcher, heartbeats *heartbeat.Listener, deliver func(status)) error {
	raw, err := e.dial(ctx, "tcp", e.addrs[rank])
	if err != nil {
		if isOwnFault(err) {
			heartbeats.Hear() // the silence is this host's fault
		}
		return err
	}
	defer func() { _ = raw.Close() }()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	// On a loaded host, a whole handshake may outlast the limit, so its bytes count as heartbeats.
	conn, err := secure.Client(&delayConn{Conn: heartbeat.Conn{Conn: raw, Hear: heartbeats.Hear}, hear: heartbeats.HearLag}, e.key, control.Encode(as))
	if err != nil {
		return err
	}
	answered, excluded := false, false
	err = readStatuses(conn, len(e.addrs), heartbeats.HearLag, func(st status) {
		if !answered {
			e.recordExit(rank, false)
		}
		answered, excluded = true, contains(st.Gone, e.rank)
		if !excluded {
			deliver(st)
		} else if own, _ := e.statusFor(e.rank); !contains(own.Gone, rank) {
			e.withdraw(ErrExcluded)
		}
	})
	if excluded {
		return ErrExcluded
	}
	if answered && errors.Is(err, io.EOF) {
		e.recordExit(rank, true)
	}
	return err
}

// showsAbsence reports whether the port is closed, or has passed to another job.
func showsAbsence(err error) bool {
	return sys.Errno(err) == syscall.ECONNREFUSED || errors.Is(err, auth.ErrWrongKey) || errors.Is(err, auth.ErrUnknownHello)
}

// isSilence reports whether the kernel has given up on a host that does not answer. Only the silence limit may decide that it is gone.
func isSilence(err error) bool {
	return slices.Contains([]syscall.Errno{syscall.ETIMEDOUT, syscall.EHOSTUNREACH, syscall.ENETUNREACH}, sys.Errno(err))
}

// isOwnFault reports whether this host has run out of something, which says nothing about the peer.
func isOwnFault(err error) bool {
	return slices.Contains([]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.EADDRNOTAVAIL}, sys.Errno(err))
}
