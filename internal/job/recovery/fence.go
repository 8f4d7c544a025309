package recovery

import (
	"context"
	"crypto/hmac"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
)

// No partition divides a host, but a stopped rank may resume after the others have finished, and must not go on alone.
// So before a rank joins a job, it fences each rank on its host that the job excludes: it leaves a connection in that
// rank's accept queue. Then it drains its own queue. Of two ranks that exclude each other, at least one thus learns it in time.
//
// A stopped rank cannot take part in a handshake, so a fence is only a hello that is a MAC of the rank's number.
// A replay does no harm: it names one rank of one job, and stays true.

// These bound the wait for the hellos of accepted connections. That of a fence has arrived already,
// so only a connection from some other program takes the whole wait.
const (
	helloWaits = 200
	helloWait  = 5 * time.Millisecond
)

func (e *Endpoint) fenceHello(rank int) []byte {
	return auth.Derive(e.key.Secret, "fence", []byte(strconv.Itoa(rank)))
}

func (e *Endpoint) isFence(hello []byte) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return hmac.Equal(hello, e.fenceHello(e.rank))
}

// fenceAll fences the gone ranks of this host, and then applies any fence against this rank.
func (a *agreement) fenceAll(gone []int) error {
	fenced := false
	for _, rank := range gone {
		if a.hosts[rank] != a.hosts[a.rank] || !contains(a.members, rank) {
			continue
		}
		fenced = true
		switch err := a.fence(a.ctx, rank); {
		case err == nil, showsAbsence(err), a.Minority:
		case isOwnFault(err):
			return fmt.Errorf("cannot look for the other ranks: %w", err)
		default:
			return a.noQuorum([]int{rank})
		}
	}
	if !fenced {
		return nil
	}
	if err := a.drainAcceptQueue(a.ctx); err != nil && !a.Minority {
		return fmt.Errorf("cannot reach this rank's own port: %w", err)
	}
	return nil
}

func (e *Endpoint) fence(ctx context.Context, rank int) error {
	ctx, stop := new(heartbeat.Listener).WithLimit(ctx, suspectSilence)
	defer stop()
	conn, err := e.dial(ctx, "tcp", e.addrs[rank])
	for sys.Errno(err) == syscall.ECONNRESET { // another rank's fence is closing the port
		conn, err = e.dial(ctx, "tcp", e.addrs[rank])
	}
	if err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Now()) // the handshake ends once the hello is out
	_, _ = secure.Client(conn, e.key, e.fenceHello(rank))
	_ = conn.Close()
	return nil
}

// drainAcceptQueue returns once every fence that has arrived has had its effect.
func (e *Endpoint) drainAcceptQueue(ctx context.Context) error {
	ctx, stop := new(heartbeat.Listener).WithLimit(ctx, handshakeTimeout)
	defer stop()
	e.listener.order.Lock()
	defer e.listener.order.Unlock()
	// Connections are accepted in order, so an answer to this one shows that all before it have been.
	answered := false
	err := e.watch(ctx, e.rank, watcher{Rank: e.rank}, new(heartbeat.Listener), func(status) {
		answered = true
		stop()
	})
	if !answered {
		return err
	}
	for i := 0; i < helloWaits && e.listener.pendingHellos.Load() > 0; i++ {
		time.Sleep(helloWait)
	}
	return nil
}
