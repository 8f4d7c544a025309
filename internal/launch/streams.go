package launch

import (
	"io"
	"net"

	"github.com/hashicorp/yamux"
)

// splice joins a connection and a stream, passes on the end of each direction, and returns when both have ended.
func splice(conn *net.TCPConn, stream *yamux.Stream) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(stream, conn)
		_ = stream.Close() // only for writing
	}()
	if _, err := io.Copy(conn, stream); err != nil {
		_, _ = io.Copy(io.Discard, stream) // yamux has no other way to keep the writer from blocking
	}
	_ = conn.CloseWrite()
	<-sent
	_ = conn.Close()
}

// Output has a small window of its own, because yamux has one size for all streams, and a reader that pauses would
// make the launcher hold that much for every rank. Each byte that the launcher sends back is a receipt for receiptSize.
const (
	outputWindow = 128 << 10
	receiptSize  = 32 << 10
)

// sendOutput writes chunks to an outputReader.
func sendOutput(stream *yamux.Stream, chunks <-chan []byte) {
	defer func() { _ = stream.Close() }()
	var receipt [1]byte
	unreceipted := 0
	for chunk := range chunks {
		for unreceipted += len(chunk); unreceipted > outputWindow; unreceipted -= receiptSize {
			if _, err := stream.Read(receipt[:]); err != nil {
				return
			}
		}
		if _, err := stream.Write(chunk); err != nil {
			return
		}
	}
}

// An outputReader reads what sendOutput writes.
type outputReader struct {
	stream      *yamux.Stream
	unreceipted int
	onCut       func() // called if the link ends before the stream
}

func (r *outputReader) Read(p []byte) (int, error) {
	n, err := r.stream.Read(p)
	for r.unreceipted += n; r.unreceipted >= receiptSize; r.unreceipted -= receiptSize {
		_, _ = r.stream.Write([]byte{0})
	}
	if err != nil && r.stream.Session().IsClosed() {
		r.onCut()
	}
	return n, err
}
