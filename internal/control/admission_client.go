package control

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"
	"unique"

	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

// admissionSilence is how long a service at which newcomers wait may be silent.
const admissionSilence = 10 * admissionBeat

// Next returns the ID of a job that grows out of id's, at the same service. Only holders of id can work out its secret.
func (id ID) Next(nonce []byte) ID {
	id.job = binary.BigEndian.Uint64(auth.Derive(id.secretBytes(), "next job", nonce)) | notShared
	id.secret = unique.Make([secretSize]byte(auth.Derive(id.secretBytes(), "next secret", nonce)))
	return id
}

// ErrTurnedAway means that a newcomer has lost touch with the service before it was invited, and may try again.
var ErrTurnedAway = errors.New("the connection to the service has ended")

// An Invitation gives a newcomer its place in a job that is forming.
type Invitation struct {
	ID         ID
	Rank, Size int
	conn       net.Conn
}

// Close ends the newcomer's wait. If it has not joined by then, the job fails to form.
func (i Invitation) Close() { _ = i.conn.Close() }

// Apply waits at the service of id until a job admits this process. launched is the rank that its launcher gave it, or NoRank.
func Apply(ctx context.Context, id ID, launched int) (Invitation, error) {
	c, err := connect(ctx, id, message{Kind: kindApply, Rank: launched})
	if err != nil {
		return Invitation{}, err
	}
	var invite message
	err = follow(ctx, c, func(m message) bool {
		invite = m
		return m.Kind != kindInvite || m.Entry.check() != nil
	})
	if err != nil {
		_ = c.Close()
		return Invitation{}, err
	}
	next := id.Next(invite.Body)
	next.name, next.addr = "", addrPortOf(c.RemoteAddr()) // a name may stand for several hosts
	return Invitation{next, invite.Entry.Rank, invite.Entry.Size, c}, nil
}

// WatchNewcomers reports how many are waiting under id, at once and whenever that changes, until ctx or the connection ends.
func WatchNewcomers(ctx context.Context, id ID, report func(waiting int)) error {
	c, err := connect(ctx, id, message{Kind: kindWatch})
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	return follow(ctx, c, func(m message) bool {
		if m.Kind == kindWaiting {
			report(m.Rank)
		}
		return true
	})
}

// follow gives take the service's messages for as long as that returns true.
func follow(ctx context.Context, c connection, take func(message) bool) error {
	var heartbeats heartbeat.Listener
	heard, cancel := heartbeats.WithLimit(ctx, admissionSilence)
	defer cancel()
	defer context.AfterFunc(heard, func() { _ = c.SetReadDeadline(time.Now()) })()
	for {
		m, err := readMessage(c, maxFrame)
		switch heartbeats.Hear(); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fmt.Errorf("%w: %w", ErrTurnedAway, err)
		case !take(m):
			return nil
		}
	}
}

// Admit invites the newcomers that are waiting under id to a job whose first ranks are so many others.
// It returns the nonce for [ID.Next], and the size of that job. If nobody was waiting, that is the same, and there is no job.
func Admit(ctx context.Context, id ID, ranks int) (nonce []byte, size int, err error) {
	c, err := connect(ctx, id, message{Kind: kindAdmit, Entry: &entry{Size: ranks}})
	if err != nil {
		return nil, 0, err
	}
	_ = c.Close()
	if err := c.welcome.Entry.check(); err != nil {
		return nil, 0, err
	}
	return c.welcome.Body, c.welcome.Entry.Size, nil
}
