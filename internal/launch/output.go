package launch

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
)

const (
	readSize = 32 << 10
	// An unfinished line is held back until it is this long; the rest of it is streamed while others wait.
	maxHeld = 64 << 10
	// The rank that has stdin gets an unfinished line shown after this long, since it may be a prompt.
	promptDelay = 300 * time.Millisecond
	// How long, in all, to wait on a pipe that something outside the job still holds open after it.
	strayWriterWait = time.Second
)

// An output carries what the ranks write to the launcher's stdout and stderr, in whole lines.
type output struct {
	stdout, stderr *sink
	failed         chan error    // receives a failed write's error
	jobOver        chan struct{} // closed by finish
	copying        sync.WaitGroup
	said           chan struct{} // closed once the launcher's last message is out; nil if it has had none
}

func newOutput(stdout, stderr *os.File) *output {
	o := &output{failed: make(chan error, 2), jobOver: make(chan struct{})}
	o.stdout, o.stderr = newSink(stdout, o.failed), newSink(stderr, o.failed)
	outInfo, outErr := stdout.Stat()
	errInfo, errErr := stderr.Stat()
	if outErr == nil && errErr == nil && os.SameFile(outInfo, errInfo) {
		o.stderr = o.stdout
	}
	return o
}

// pipe returns a file for a rank to write to. The caller closes it once the rank has started.
func (o *output) pipe(to *sink, tag string, mayPrompt bool) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.copying.Go(func() {
		o.copyLines(&source{sink: to, tag: tag}, r, mayPrompt)
		_ = r.Close()
	})
	return w, nil
}

// say writes a message of the launcher's own, in turn, without making the caller wait for a slow reader.
func (o *output) say(message string) {
	previous, done := o.said, make(chan struct{})
	o.said = done
	o.copying.Go(func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		(&source{sink: o.stderr}).write([]byte("tutti: " + message + "\n"))
	})
}

// finish is called when the job's processes are gone. The channel is closed once their output has been written.
// If the launcher has a message of its own to add, stderr is left at the start of a line.
func (o *output) finish(messageFollows bool) <-chan struct{} {
	close(o.jobOver)
	done := make(chan struct{})
	go func() {
		defer close(done)
		o.copying.Wait()
		if messageFollows {
			o.stderr.endLine()
		}
	}()
	return done
}

func (o *output) copyLines(to *source, from io.Reader, mayPrompt bool) {
	chunks, stop := make(chan []byte), make(chan struct{})
	defer close(stop)
	go readChunks(from, chunks, stop)

	var held []byte
	defer func() {
		to.write(held)
		to.close()
	}()
	var showPrompt, giveUp <-chan time.Time
	jobOver, waitLeft := o.jobOver, strayWriterWait
	for {
		waitStart := time.Now()
		if jobOver == nil {
			giveUp = time.After(waitLeft) // time spent writing to a slow reader does not count
		}
		ready := 0
		select {
		case chunk, ok := <-chunks:
			if !ok {
				return
			}
			if jobOver == nil {
				waitLeft -= time.Since(waitStart)
			}
			held = append(held, chunk...)
			if ready = bytes.LastIndexByte(held, '\n') + 1; ready == 0 && len(held) >= maxHeld {
				ready = len(held)
			}
		case <-showPrompt:
			ready = len(held)
		case <-jobOver:
			jobOver = nil
		case <-giveUp:
			return
		}
		if ready > 0 {
			to.write(held[:ready])
			held, showPrompt = append(held[:0], held[ready:]...), nil
		}
		if mayPrompt && len(held) > 0 && showPrompt == nil {
			showPrompt = time.After(promptDelay)
		}
	}
}

func readChunks(from io.Reader, chunks chan<- []byte, stop <-chan struct{}) {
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
}
