package recovery

import (
	"context"
	"crypto/hmac"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/secure"
)

// No partition divides a host, but a stopped rank may resume when the others have finished. So before a rank joins a
// job, it leaves word in the listener's queue of each rank on its host that the job leaves out, and then reads its own
// queue. Of two ranks that leave each other out, at least one thus learns it in time.
//
// Nobody may be there for a handshake, so the word is a hello that proves itself. A replay does no harm: it names one
// rank of one job, and stays true.

// The hello of a dismissal is there when it is accepted. Only a stranger takes all of these waits.
const (
	helloWaits = 200
	helloWait  = 5 * time.Millisecond
)

func (s *Standby) dismissal(rank int) []byte {
	return auth.Derive(s.key.Secret, "dismissal", binary.BigEndian.AppendUint32(nil, uint32(rank)))
}

func (s *Standby) isDismissal(hello []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return hmac.Equal(hello, s.dismissal(s.rank))
}

// dismissAll makes sure that none of the gone on this host goes on, unless this rank does not.
func (m *meeting) dismissAll(gone []int) error {
	some := false
	for _, rank := range gone {
		if m.hosts[rank] != m.hosts[m.rank] || !contains(m.members, rank) {
			continue
		}
		some = true
		switch err := m.dismiss(m.ctx, rank); {
		case err == nil, showsAbsence(err), m.Minority:
		case isOwnFault(err):
			return fmt.Errorf("cannot look for the other ranks: %w", err)
		default:
			return m.noQuorum([]int{rank})
		}
	}
	if !some {
		return nil
	}
	if err := m.readQueue(m.ctx); err != nil && !m.Minority {
		return fmt.Errorf("cannot reach this rank's own port: %w", err)
	}
	return nil
}

func (s *Standby) dismiss(ctx context.Context, rank int) error {
	ctx, stop := new(heartbeat.Listener).WithLimit(ctx, suspectSilence)
	defer stop()
	conn, err := s.dial(ctx, "tcp", s.addrs[rank])
	if err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Now()) // the handshake ends once the hello is out
	_, _ = secure.Client(conn, s.key, s.dismissal(rank))
	_ = conn.Close()
	return nil
}

// readQueue returns once every dismissal that has arrived has had its effect.
func (s *Standby) readQueue(ctx context.Context) error {
	ctx, stop := new(heartbeat.Listener).WithLimit(ctx, handshakeTimeout)
	defer stop()
	s.inOrder.Lock()
	defer s.inOrder.Unlock()
	// Connections are accepted in order, so an answer to this one shows that all before it have been.
	answered := false
	err := s.watch(ctx, s.rank, watcher{Rank: uint32(s.rank)}, new(heartbeat.Listener), func(status) {
		answered = true
		stop()
	})
	if !answered {
		return err
	}
	for i := 0; i < helloWaits && s.unheard.Load() > 0; i++ {
		time.Sleep(helloWait)
	}
	return nil
}
