package launch

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// openPipes opens n pipes, or none.
func openPipes(n int) (readers, writers []*os.File, err error) {
	for range n {
		r, w, err := os.Pipe()
		if err != nil {
			closeFiles(append(readers, writers...)...)
			return nil, nil, err
		}
		readers, writers = append(readers, r), append(writers, w)
	}
	return readers, writers, nil
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func copyAndClose(to io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

// splice joins a connection and a stream, passes on the end of each direction, and returns when both have ended.
func splice(conn *net.TCPConn, stream *yamux.Stream) {
	var sending sync.WaitGroup
	sending.Go(func() { copyAndClose(stream, conn) }) // yamux closes only for writing
	if _, err := io.Copy(conn, stream); err != nil {
		_, _ = io.Copy(io.Discard, stream) // yamux has no other way to keep the writer from blocking
	}
	_ = conn.CloseWrite()
	sending.Wait()
	_ = conn.Close()
}

// Output has a small window of its own, because yamux has one size for all streams, and a reader that pauses would
// make the launcher hold that much for every rank. Each byte that the reader sends back acknowledges ackSize bytes.
const (
	outputWindow = 128 << 10
	ackSize      = 32 << 10
)

// sendOutput writes chunks to an outputReader. It carries rank 0's stdin too.
func sendOutput(stream *yamux.Stream, chunks <-chan []byte) {
	defer func() { _ = stream.Close() }()
	var ack [1]byte
	unacked := 0
	for chunk := range chunks {
		for unacked += len(chunk); unacked > outputWindow; unacked -= ackSize {
			if _, err := stream.Read(ack[:]); err != nil {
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
	stream  *yamux.Stream
	unacked int
	onCut   func() // called if the connection ends before the stream
}

func (r *outputReader) Read(p []byte) (int, error) {
	n, err := r.stream.Read(p)
	for r.unacked += n; r.unacked >= ackSize; r.unacked -= ackSize {
		_, _ = r.stream.Write([]byte{0})
	}
	if err != nil && r.stream.Session().IsClosed() {
		r.onCut()
	}
	return n, err
}

const (
	readSize = 32 << 10
	// How long, in all, to wait on a pipe that something outside the job still holds open after it.
	strayWriterWait = time.Second
)

// readChunks passes on what it reads, up to the end of from or until stop is closed.
func readChunks(from io.Reader, stop <-chan struct{}) <-chan []byte {
	chunks := make(chan []byte)
	go func() {
		defer close(chunks)
		buf := make([]byte, readSize)
		for {
			n, err := from.Read(buf)
			select {
			case chunks <- bytes.Clone(buf[:n]):
			case <-stop:
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return chunks
}

// readPipe is readChunks for a rank's pipe, which it closes. Once jobOver is closed, it does not wait long for the end.
func readPipe(pipe io.ReadCloser, jobOver <-chan struct{}) <-chan []byte {
	chunks := make(chan []byte)
	go func() {
		stop := make(chan struct{})
		defer func() {
			close(stop)
			close(chunks)
			_ = pipe.Close()
		}()
		var giveUp <-chan time.Time
		for read, waitLeft := readChunks(pipe, stop), strayWriterWait; ; {
			waitStart := time.Now()
			if jobOver == nil {
				giveUp = time.After(waitLeft) // time spent writing to a slow reader does not count
			}
			select {
			case chunk, ok := <-read:
				if !ok {
					return
				}
				if jobOver == nil {
					waitLeft -= time.Since(waitStart)
				}
				chunks <- chunk
			case <-jobOver:
				jobOver = nil
			case <-giveUp:
				return
			}
		}
	}()
	return chunks
}
