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
	"github.com/tutti/tutti/internal/engine/call"
)

// A localSocket is the store of a job on one Linux host. The kernel tells each end which user the other is,
// so the job needs no secret.
type localSocket struct {
	name     string
	listener *net.UnixListener
	serving  sync.WaitGroup
}

func newLocalSocket(job string) *localSocket {
	return &localSocket{name: fmt.Sprintf("tutti-job-%d-%.16x", os.Geteuid(), sha256.Sum256([]byte(job)))}
}

func (l *localSocket) post(_ context.Context, announcement string) (err error) {
	if l.listener, err = sys.ListenLocal(l.name); err != nil {
		return call.Invalid("rank 0 cannot announce itself: %v; if another job is starting with the same settings, give each its own %s", err, jobenv.Job)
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
				_, _ = io.WriteString(conn, announcement) // it fits the socket's buffer
			}
			_ = conn.Close()
		}
	})
	return nil
}

func (l *localSocket) read(ctx context.Context) (string, error) {
	conn, err := sys.DialLocal(ctx, l.name)
	if err != nil {
		return "", unavailable("%v", err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	announcement, err := io.ReadAll(io.LimitReader(conn, maxAnnouncement))
	if err != nil || len(announcement) == 0 {
		return "", unavailable("it hung up")
	}
	return string(announcement), nil
}

func (l *localSocket) cleanUp() {
	if l.listener != nil {
		_ = l.listener.Close()
		l.serving.Wait()
	}
}

func (*localSocket) describe() (awaited, advice string) {
	return "rank 0 on this host", fmt.Sprintf("if it is in another container, set %s, or %s and %s", jobenv.IDFile, jobenv.Addr, jobenv.Secret)
}
