package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/tutti/tutti/internal/auth"
	"github.com/tutti/tutti/internal/secure"
)

// sharedDialTimeout bounds connecting, and then the handshake, for a shared ID, whose address may be anybody's.
const sharedDialTimeout = 10 * time.Second

// Dial connects to the service of id. The context governs only the connecting.
func Dial(ctx context.Context, id ID) (*Session, error) {
	if id == (ID{}) {
		return nil, errZeroID
	}
	s, err := secure.Redial(ctx, func() (*Session, error) { return dial(ctx, id) })
	if err != nil {
		return nil, fmt.Errorf("bootstrap: service at %s: %w", id.address(), explainDial(ctx, id, err))
	}
	return s, nil
}

func dial(ctx context.Context, id ID) (*Session, error) {
	var dialer net.Dialer
	if id.shared() {
		dialer.Timeout = sharedDialTimeout
	}
	conn, err := dialer.DialContext(ctx, "tcp", id.address())
	if err != nil {
		return nil, err
	}
	if id.shared() {
		_ = conn.SetDeadline(time.Now().Add(sharedDialTimeout))
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	s, err := openSession(conn, id)
	if !stop() {
		if err == nil {
			s.hangUp()
		}
		err = fmt.Errorf("%s: %w", noAnswer, ctx.Err())
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return s, nil
}

func openSession(conn net.Conn, id ID) (*Session, error) {
	conn, err := secure.Client(conn, id.sessionKey(), id.hello())
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(conn, []byte{welcome}); err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return newSession(conn, id)
}

const noAnswer = "it took the connection but has not answered, so it is stopped or is not tutti"

func explainDial(ctx context.Context, id ID, err error) error {
	op, ok := errors.AsType[*net.OpError](err)
	unreachable := ok && op.Op == "dial"
	switch {
	case secure.OutOfDescriptors(err):
		return fmt.Errorf("this process is %w", secure.ShortBy(1))
	case errors.Is(err, auth.ErrForeign):
		return &Refusal{NoSuchJob, noRank, "something other than tutti answers there; check the address, or choose another port"}
	case errors.Is(err, secure.ErrTLSMismatch):
		return &Refusal{Conflict, noRank, err.Error() + "; turn TLS on for all ranks or for none"}
	case errors.Is(err, auth.ErrWrongKey) && id.shared():
		return &Refusal{NoSuchJob, noRank, "wrong secret; give every rank the same secret, and each running job its own port"}
	case errors.Is(err, auth.ErrWrongKey):
		return &Refusal{NoSuchJob, noRank, "wrong secret; give every rank the same ID, unchanged"}
	case errors.Is(err, auth.ErrUnknownHello) && id.shared():
		return &Refusal{Unavailable, noRank, "it serves no job with a shared ID"}
	case errors.Is(err, auth.ErrUnknownHello):
		return &Refusal{NoSuchJob, noRank, "unknown or ended job; get a new ID from the running service"}
	case ctx.Err() != nil:
		return err
	case unreachable && !id.shared():
		return fmt.Errorf("cannot reach the service: %w; check that it is still running", err)
	case !id.shared():
		return err
	case unreachable:
		return &Refusal{Unavailable, noRank, err.Error()}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &Refusal{Unavailable, noRank, noAnswer}
	case secure.HungUp(err):
		return &Refusal{Unavailable, noRank, "it hung up without answering, so it is closing or is not tutti"}
	}
	return err
}
