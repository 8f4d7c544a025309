package mux

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/secure"
)

// A connection starts with the token of the endpoint that it is meant for. That endpoint then runs the handshake,
// and learns the dialer's token from the hello.

const (
	// handshakeWithin is how long an unauthenticated client may hold a connection.
	handshakeWithin = 30 * time.Second
	acceptPause     = 10 * time.Millisecond
)

// serve runs handle on each accepted connection. Its context ends if the handshake times out or is evicted.
func serve[C net.Conn](e *endpoint, accept func() (C, error), handle func(context.Context, C)) {
	for {
		conn, err := accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			e.gate.MakeRoom()
			time.Sleep(acceptPause) // descriptors may come free
			continue
		}
		ctx, cancel := context.WithTimeout(e.life, handshakeWithin)
		leaveGate := e.gate.Enter(cancel)
		e.workers.Go(func() {
			defer cancel()
			defer leaveGate()
			handle(ctx, conn)
		})
	}
}

// route reads which endpoint a connection to the shared port is meant for, and passes it on if that is another.
func (e *endpoint) route(ctx context.Context, conn *net.TCPConn) {
	callee, err := secure.During(ctx, conn, func() (callee token, err error) {
		_, err = io.ReadFull(conn, callee[:])
		return callee, err
	})
	switch {
	case err != nil:
	case callee == e.address.token:
		e.admit(ctx, conn)
	default:
		handOver(ctx, conn, handoffName(e.key.Secret, callee))
		_ = conn.Close()
	}
}

// takeOver receives a connection that another rank of this host has accepted.
func (e *endpoint) takeOver(ctx context.Context, sender *net.UnixConn) {
	conn, _ := secure.During(ctx, sender, func() (net.Conn, error) {
		if err := sys.CheckUser(sender); err != nil {
			return nil, err
		}
		return receive(sender, net.FileConn)
	})
	_ = sender.Close()
	if conn != nil {
		e.admit(ctx, conn)
	}
}

func (e *endpoint) admit(ctx context.Context, conn net.Conn) {
	var hello []byte
	secured, err := secure.During(ctx, conn, func() (secured net.Conn, err error) {
		secured, hello, err = secure.Server(conn, func(hello []byte) (secure.Key, bool) { return e.key, len(hello) == len(token{}) })
		return secured, err
	})
	if err == nil {
		e.add(secured, token(hello), false)
	}
}
