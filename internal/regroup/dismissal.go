package regroup

import (
	"context"
	"crypto/hmac"
	"encoding/binary"
	"net"
	"time"

	"github.com/tutti/tutti/internal/auth"
	"github.com/tutti/tutti/internal/secure"
)

// A stopped rank may resume when the others have finished, and would take itself for the only survivor. So whoever
// gives up on it leaves word in its listener's queue. Nobody will be there for a handshake, so the word is a hello
// that proves itself. A replay does no harm: it names one rank of one job, and stays true.

const dismissalTimeout = 250 * time.Millisecond // what an unreachable host costs

func (s *Standby) dismissal(rank int) []byte {
	return auth.Derive(s.key.Secret, "dismissal", binary.BigEndian.AppendUint32(nil, uint32(rank)))
}

func (s *Standby) isDismissal(hello []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return hmac.Equal(hello, s.dismissal(s.rank))
}

func (s *Standby) dismiss(ctx context.Context, rank int) {
	dialer := net.Dialer{Timeout: dismissalTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", s.addrs[rank])
	if err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Now()) // the handshake ends once the hello is out
	_, _ = secure.Client(conn, s.key, s.dismissal(rank))
	_ = conn.Close()
}
