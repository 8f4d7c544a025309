package launch

import (
	"bytes"
	"io"
	"time"
)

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
