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

// A connection starts with the token of the endpoint that it is for. That one then shakes hands, and learns the
// dialer's token from the hello.

const (
	// handshakeWithin is how long a silent stranger may hold a connection.
	handshakeWithin = 30 * time.Second
	acceptPause     = 10 * time.Millisecond
)

// serve gives each connection to greet, whose context bounds what a stranger can hold.
func serve[C net.Conn](e *endpoint, accept func() (C, error), greet func(context.Context, C)) {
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
			greet(ctx, conn)
		})
	}
}

// route takes a connection from the door.
func (e *endpoint) route(ctx context.Context, conn *net.TCPConn) {
	var callee token
	err := secure.During(ctx, conn, func() error {
		_, err := io.ReadFull(conn, callee[:])
		return err
	})
	switch {
	case err != nil:
	case callee == e.address.token:
		e.admit(ctx, conn)
	default:
		handOver(ctx, conn, hatchName(e.key.Secret, callee))
		_ = conn.Close()
	}
}

// takeOver takes a connection from the hatch.
func (e *endpoint) takeOver(ctx context.Context, neighbour *net.UnixConn) {
	var conn net.Conn
	_ = secure.During(ctx, neighbour, func() (err error) {
		if err = sys.CheckUser(neighbour); err == nil {
			conn, err = receive(neighbour, net.FileConn)
		}
		return err
	})
	_ = neighbour.Close()
	if conn != nil {
		e.admit(ctx, conn)
	}
}

func (e *endpoint) admit(ctx context.Context, conn net.Conn) {
	var secured net.Conn
	var hello []byte
	err := secure.During(ctx, conn, func() (err error) {
		secured, hello, err = secure.Server(conn, func(hello []byte) (secure.Key, bool) { return e.key, len(hello) == len(token{}) })
		return err
	})
	if err == nil {
		e.add(secured, token(hello), false)
	}
}

func (e *endpoint) acceptRelayed() {
	for conn, err := e.relay.Accept(); err == nil; conn, err = e.relay.Accept() {
		offer(e, e.relayed, conn)
	}
}
