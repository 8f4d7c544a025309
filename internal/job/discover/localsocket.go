package discover

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine"
)

// A localSocket is the board of a job on one Linux host. The kernel vouches for the user at each end, so the job
// needs no secret.
type localSocket struct {
	name     string
	listener *net.UnixListener
	serving  sync.WaitGroup
}

func newLocalSocket(job string) *localSocket {
	return &localSocket{name: fmt.Sprintf("tutti-job-%d-%.16x", os.Geteuid(), sha256.Sum256([]byte(job)))}
}

func (l *localSocket) post(_ context.Context, invitation string) (err error) {
	if l.listener, err = sys.ListenLocal(l.name); err != nil {
		return engine.Invalid("rank 0 cannot announce itself: %v; if another job is starting with the same settings, give each its own %s", err, jobenv.Job)
	}
	l.serving.Go(func() {
		for {
			conn, err := l.listener.AcceptUnix()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(firstRetryPause) // descriptors may come free
				continue
			case sys.CheckUser(conn) == nil:
				_, _ = io.WriteString(conn, invitation) // it fits the socket's buffer
			}
			_ = conn.Close()
		}
	})
	return nil
}

func (l *localSocket) read(ctx context.Context) (string, error) {
	conn, err := sys.DialLocal(ctx, l.name)
	if err != nil {
		return "", absent("%v", err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	invitation, err := io.ReadAll(io.LimitReader(conn, maxInvitation))
	if err != nil || len(invitation) == 0 {
		return "", absent("it hung up")
	}
	return string(invitation), nil
}

func (l *localSocket) tidy() {
	if l.listener != nil {
		_ = l.listener.Close()
		l.serving.Wait()
	}
}

func (*localSocket) describe() (awaited, advice string) {
	return "rank 0 on this host", fmt.Sprintf("if it is in another container, set %s, or %s and %s", jobenv.IDFile, jobenv.Addr, jobenv.Secret)
}
