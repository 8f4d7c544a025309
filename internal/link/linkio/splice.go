package linkio

import (
	"context"
	"io"

	"github.com/tutti/tutti/transport"
)

const chunkBytes = 4 << 10

// Splice copies between a link and a connection until either of them or ctx ends, and closes both.
// What one has sent before its end is passed on. A link is for one goroutine, so this one does all that touches it.
func Splice(ctx context.Context, link transport.Link, conn io.ReadWriteCloser) {
	waiter := transport.NewWaiter()
	defer waiter.Close()
	defer func() { _ = link.Close(ctx) }() // the other end sees what has not arrived
	chunks := make(chan []byte, 1)
	go readChunks(conn, chunks, waiter)
	defer func() {
		_ = conn.Close()
		for range chunks { // until the reader has ended
		}
	}()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var unsent []byte
	for open := true; open && ctx.Err() == nil; {
		if len(unsent) == 0 {
			select {
			case unsent, open = <-chunks:
			default:
			}
		}
		sent := write(link, unsent)
		unsent = unsent[sent:]
		switch received, err := link.Peek(chunkBytes); {
		case len(received) > 0:
			_, _ = conn.Write(received) // a failure shows in its reader
			link.Discard(len(received))
		case err != nil:
			return
		case sent == 0 && open:
			link.Watch(waiter, len(unsent) > 0)
			waiter.Wait(ctx)
		}
	}
}

// write drops what a link refuses, since what the peer wrote before it went is still to be read.
func write(link transport.Link, data []byte) int {
	if len(data) > 0 {
		if n, err := link.Write(nil, data); err == nil {
			return n
		}
	}
	return len(data)
}

func readChunks(r io.Reader, chunks chan<- []byte, waiter *transport.Waiter) {
	defer waiter.Wake()
	defer close(chunks)
	buf := make([]byte, chunkBytes)
	for {
		n, err := r.Read(buf)
		if n > 0 {
			chunks <- append([]byte(nil), buf[:n]...)
			waiter.Wake()
		}
		if err != nil {
			return
		}
	}
}
