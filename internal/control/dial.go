package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/secure"
)

// sharedDialTimeout bounds connecting, and then the handshake, for a shared ID, since any program may be listening at its address.
const sharedDialTimeout = 10 * time.Second

// Dial connects to the service of id. The context governs only the connecting.
func Dial(ctx context.Context, id ID) (*Session, error) {
	c, err := connect(ctx, id, message{Kind: kindSession})
	if err != nil {
		return nil, err
	}
	s, err := newSession(c, id)
	if err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("bootstrap: service at %s: %w", id.Address(), explainDial(ctx, id, err))
	}
	return s, nil
}

// Probe returns nil if the service of id answers. It joins nothing.
func Probe(ctx context.Context, id ID) error {
	session, err := Dial(ctx, id)
	if err != nil {
		return err
	}
	return session.Close()
}

// A connection is one that the service has welcomed.
type connection struct {
	net.Conn
	welcome message
}

// NetConn lets a relayed link that is closing ask the socket whether its data has been delivered.
func (c connection) NetConn() net.Conn { return c.Conn }

// connect opens a connection for the purpose that its first message gives.
func connect(ctx context.Context, id ID, purpose message) (connection, error) {
	if id == (ID{}) {
		return connection{}, errZeroID
	}
	c, err := secure.Redial(ctx, func() (connection, error) { return dial(ctx, id, purpose) })
	if err != nil {
		return c, fmt.Errorf("bootstrap: service at %s: %w", id.Address(), explainDial(ctx, id, err))
	}
	return c, nil
}

func dial(ctx context.Context, id ID, purpose message) (connection, error) {
	dialer := sys.Dialer()
	if id.shared() {
		dialer.Timeout = sharedDialTimeout
	}
	conn, err := dialer.DialContext(ctx, "tcp", id.Address())
	if err != nil {
		return connection{}, err
	}
	if id.shared() {
		_ = conn.SetDeadline(time.Now().Add(sharedDialTimeout))
	}
	c, err := secure.During(ctx, conn, func() (connection, error) { return greet(conn, id, purpose) })
	if err != nil {
		if errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%s: %w", noAnswer, err)
		}
		return connection{}, err
	}
	_ = conn.SetDeadline(time.Time{})
	return c, nil
}

func greet(conn net.Conn, id ID, purpose message) (connection, error) {
	conn, err := secure.Client(conn, id.sessionKey(), id.hello())
	if err != nil {
		return connection{}, err
	}
	if _, err := conn.Write(purpose.frame()); err != nil {
		return connection{}, err
	}
	welcome, err := readMessage(conn, maxFrame)
	return connection{conn, welcome}, err
}

const noAnswer = "it took the connection but has not answered, so it is stopped or is not tutti"

func explainDial(ctx context.Context, id ID, err error) error {
	op, ok := errors.AsType[*net.OpError](err)
	unreachable := ok && op.Op == "dial"
	switch {
	case secure.OutOfDescriptors(err):
		return fmt.Errorf("this process is %w", secure.ShortBy(1))
	case errors.Is(err, auth.ErrForeign) && id.named():
		return &Refusal{Unavailable, NoRank, "something other than tutti answers there"}
	case errors.Is(err, auth.ErrForeign):
		return &Refusal{NoSuchJob, NoRank, "something other than tutti answers there; check the address, or choose another port"}
	case errors.Is(err, auth.ErrWrongKey) && id.job == requestJob:
		return &Refusal{NoSuchJob, NoRank, "wrong secret; give the one that the service was started with"}
	case errors.Is(err, auth.ErrUnknownHello) && id.job == requestJob:
		return &Refusal{NoSuchJob, NoRank, "it takes no requests for IDs; give the address of a running tutti bootstrap"}
	case errors.Is(err, auth.ErrWrongKey) && id.shared():
		return &Refusal{NoSuchJob, NoRank, "wrong secret; give every rank the same secret, and each running job its own port"}
	case errors.Is(err, auth.ErrWrongKey):
		return &Refusal{NoSuchJob, NoRank, "wrong secret; give every rank the same ID, unchanged"}
	case errors.Is(err, auth.ErrUnknownHello) && id.shared():
		return &Refusal{Unavailable, NoRank, "it serves some other job"}
	case errors.Is(err, auth.ErrUnknownHello):
		return &Refusal{NoSuchJob, NoRank, "unknown or ended job; get a new ID from the running service"}
	case ctx.Err() != nil:
		return err
	case unreachable && !id.shared():
		return fmt.Errorf("cannot reach the service: %w; check that it is still running", err)
	case !id.shared():
		return err
	case unreachable:
		return &Refusal{Unavailable, NoRank, err.Error()}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &Refusal{Unavailable, NoRank, noAnswer}
	case secure.HungUp(err):
		return &Refusal{Unavailable, NoRank, "it hung up without answering, so it is closing or is not tutti"}
	}
	return err
}
